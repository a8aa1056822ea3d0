"""The command to type after a check."""

import os
from typing import Any

from detcheck.model.results import Report
from detcheck.model.text import shell_word

_EXPORT_MENDS = {"layout-unsupported", "class-list-mismatch", "class-zero"}
_SPLIT_MENDS = {"split-reused", "split-missing", "image-near-duplicate"}


def next_command(report: Report, shared: dict[str, Any]) -> str | None:
    serious = [finding for finding in report.findings if finding.severity != "info"]
    if not serious:
        return None
    rules = {finding.rule for finding in serious}
    path = report.paths[0]
    target = shell_word(os.path.join(".", path) if path.startswith("-") else path)
    if "images-not-fetched" in rules:
        return f"detcheck check {target} --images DIR"
    if len(report.paths) > 1 or os.environ.get("PRE_COMMIT"):
        fixable = any(finding.fix for finding in serious)
        named = "" if os.environ.get("PRE_COMMIT") else f" {target}"
        return f"detcheck fix{named} --in-place{_carried(shared)}" if fixable else None
    rest = f"{target} --out {shell_word(_free_name(report))}{_carried(shared)}"
    if any(finding.fix for finding in serious):
        return f"detcheck fix {rest}"
    if rules & _SPLIT_MENDS:
        return f"detcheck export {rest} --split train=0.8,val=0.2"
    return (
        f"detcheck export {rest}" if rules & _EXPORT_MENDS else f"detcheck rule {serious[0].rule}"
    )


def _free_name(report: Report) -> str:
    """Beside the dataset, or in the working folder if that is outside it."""
    folder = os.path.abspath(report.base)
    name = os.path.basename(folder).removesuffix(".zip").lstrip("-") or "dataset"
    inside = os.path.join(os.getcwd(), "").startswith(os.path.join(folder, ""))
    home = os.path.relpath(os.path.dirname(folder)) if inside else ""
    names = (os.path.join(home, f"{name}-clean{n if n > 1 else ''}") for n in range(1, 1000))
    return next((name for name in names if not os.path.lexists(name)), "DIR")


def _carried(shared: dict[str, Any]) -> str:
    """The options that the next command needs to see the same dataset."""
    words = [f"--for {shell_word(name)}" for name in shared["trainers"] or ()]
    words += [
        f"--{key} {shell_word(shared[key])}"
        for key in ("format", "images", "config")
        if shared[key]
    ]
    flags = ("labels_only", "images_optional", "no_config")
    words += ["--" + key.replace("_", "-") for key in flags if shared[key]]
    return "".join(f" {word}" for word in words)
