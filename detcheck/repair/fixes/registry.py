"""The decorators that tie a fix to its rule."""

from collections.abc import Callable

from detcheck.repair.editor import Editor
from detcheck.rules.registry import Hit

FixAll = Callable[[Editor, str, list[Hit]], None]
FixOne = Callable[[Editor, str, Hit], None]

FIXES: list[tuple[str, FixAll]] = []


def fixes_all(*rules: str) -> Callable[[FixAll], FixAll]:
    """A fix that weighs all the hits of a rule together."""

    def register(fix: FixAll) -> FixAll:
        FIXES.extend((rule, fix) for rule in rules)
        return fix

    return register


def fixes(*rules: str) -> Callable[[FixOne], FixOne]:
    """A fix for one hit. It is spared those that an earlier fix has made stale."""

    def register(fix: FixOne) -> FixOne:
        def each(editor: Editor, rule: str, hits: list[Hit]) -> None:
            for hit in hits:
                if (hit.entry < 0 or editor.is_open(hit.entry)) and hit.box not in editor.drops:
                    fix(editor, rule, hit)

        fixes_all(*rules)(each)
        return fix

    return register
