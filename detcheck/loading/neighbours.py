"""Telling another dataset's images from ours, where one folder holds several."""

import re
from collections.abc import Iterable

from detcheck.formats.folders import sample
from detcheck.model import paths
from detcheck.model.parts import Part
from detcheck.model.tables import Labels

_CONVERTED = re.compile(r"(?i)coco|paddle|ppocr|json|convert|export|output")


def foreign_roots(part: Part, labels: Labels, parts: Iterable[Part]) -> set[str]:
    """The folders whose images are not those that a COCO or PaddleOCR dataset names.

    Labels of another format may be for the same images. They are taken to be if one dataset lies
    in the other, if ours is named as a conversion, or if its names lead through the other's folder.
    """
    converted = _CONVERTED.search(paths.name_of(part.root))
    names = sample(labels.entries.name.tolist())
    mentioned = {folder for name in names for folder in re.split(r"[/\\]", name)[:-1]}

    def may_share(root: str) -> bool:
        return bool(
            converted or paths.is_within(root, part.root) or paths.name_of(root) in mentioned
        )

    return {
        other.root
        for other in parts
        if not paths.is_within(part.root, other.root)
        and (other.traits == part.traits or not may_share(other.root))
    }
