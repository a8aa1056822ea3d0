"""The rules' own pages, for the terminal and for docs/rules.md."""

from typing import Any

from detcheck.model.findings import SEVERITIES
from detcheck.reports.terminal import Style
from detcheck.rules import RULES, Rule


def render_rule_list(style: Style) -> str:
    rows = [[rule.id, _level(rule), rule.summary] for rule in _in_order()]
    lines = style.table([["rule", "level", "when"], *rows], indent="")
    return "\n".join([*lines, "", "`detcheck rule ID` explains one."]) + "\n"


def render_rule(rule: Rule, style: Style) -> str:
    lines = [f"{style.paint(rule.id, 'bold')} ({_level(rule)}): {rule.summary}"]
    for heading, text in _sections(rule):
        lines += ["", style.paint(heading, "bold"), *style.wrap(text, "  ")]
    return "\n".join(lines) + "\n"


def rule_as_dict(rule: Rule) -> dict[str, Any]:
    fields = {"id": rule.id, "severity": rule.severity, "on_by_default": rule.on_by_default}
    return fields | {"summary": rule.summary, "fix": rule.fix, "manual": rule.manual}


def render_reference() -> str:
    lines = [
        "# Rules",
        "",
        "<!-- Written by scripts/write_rule_reference.py from the rules' docstrings. -->",
        "",
        "An **error** crashes a common trainer or teaches it something false. A **warning**",
        "probably does harm, or does in some trainers. An **info** is worth knowing. A rule that",
        "is **off** runs when a `--for` needs it, `--select` names it, or the configuration gives",
        "it a level.",
        "",
        "One fault gives one finding. A broken file or image does not also flag what depends on",
        "it, and a box gets at most one finding from these rules, the earliest that applies:",
        ", ".join(f"`{rule.id}`" for rule in RULES.values() if rule.exclusive) + ".",
        "A side is max minus min, in VOC too.",
        "",
        "| rule | level | when |",
        "| --- | --- | --- |",
        *(f"| [{r.id}](#{r.id}) | {_level(r)} | {r.summary} |" for r in _in_order()),
    ]
    for rule in _in_order():
        lines += ["", f"## {rule.id}", "", rule.summary]
        for heading, text in _sections(rule):
            lines += ["", f"**{heading}.** {text}"]
    return "\n".join(lines) + "\n"


def _in_order() -> list[Rule]:
    return sorted(
        RULES.values(), key=lambda r: (not r.on_by_default, SEVERITIES.index(r.severity), r.id)
    )


def _level(rule: Rule) -> str:
    return rule.severity if rule.on_by_default else "off"


def _sections(rule: Rule) -> list[tuple[str, str]]:
    parts = (section.partition("\n") for section in rule.manual.split("\n## ")[1:])
    return [(heading, " ".join(text.split())) for heading, _, text in parts]
