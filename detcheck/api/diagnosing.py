"""`detcheck diagnose`."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from detcheck.api.reporting import build_report
from detcheck.api.session import Session
from detcheck.api.settings import Options, PathLike, Settings, resolve, shortest
from detcheck.model.errors import CannotRun
from detcheck.model.options import Policy
from detcheck.model.results import Diagnosis
from detcheck.model.text import counted, quoted, shell_word
from detcheck.rules import RULES
from detcheck.trainers.blame import blamed, suspect_rules
from detcheck.trainers.log_search import LogContents, search_log
from detcheck.trainers.profiles import PROFILES, policy_for
from detcheck.trainers.root_cause import root_causes, trainer_of
from detcheck.trainers.signatures import Signature

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MENDED_BY_EXPORT = {"layout-unsupported", "split-missing", "class-zero", "class-list-mismatch"}
_OTHERWISE = (
    "The trainer probably read other data: a cache, an older copy or another folder. "
    "Check the paths in its configuration, and delete its label cache."
)


def diagnose(
    log: PathLike, path: PathLike | None = None, **options: "Unpack[Options]"
) -> Diagnosis:
    """Say whether the failure in a training log comes from the data.

    `log` is a file, or "-" for standard input. With `path`, the dataset there is searched for
    the records that cause the failure. Raises CannotRun if either cannot be read.
    """
    settings = resolve([] if path is None else [path], options)
    contents = _read(os.fspath(log))
    marked = sorted(contents.trainers, key=lambda name: (PROFILES[name].library, name))
    candidates = [*settings.trainers, *marked]
    sightings = root_causes(contents)
    if not sightings:
        return _unknown(contents, trainer_of(None, candidates), path)
    errors = [sighting.signature for sighting in sightings]
    diagnosis = Diagnosis(
        errors[0].verdict,
        trainer_of(errors[0], candidates),
        " ".join(error.cause for error in errors),
        list(dict.fromkeys(rule for error in errors for rule in error.rules)),
        error=sightings[0].text,
        log_line=sightings[0].line,
    )
    if not diagnosis.rules and not errors[0].also_check:
        return diagnosis
    if path is None:
        if diagnosis.rules:
            diagnosis.command = f"detcheck diagnose {shell_word(os.fspath(log))} DATASET"
        if diagnosis.verdict == "maybe-data":
            diagnosis.explanation += (
                f" The dataset would tell. If it is clean: {errors[0].otherwise}"
            )
        return diagnosis
    _search_dataset(diagnosis, errors, settings)
    return diagnosis


def _read(log: str) -> LogContents:
    marks = {name: profile.marks for name, profile in PROFILES.items()}
    try:
        with nullcontext(sys.stdin.buffer) if log == "-" else open(log, "rb") as file:
            return search_log(file, marks)
    except OSError as error:
        raise CannotRun(
            f"The log {quoted(log, 200)} cannot be read: {error.strerror}.",
            "Give the file that holds the trainer's output, or - to pipe it in.",
        ) from error


def _unknown(contents: LogContents, trainer: str | None, path: PathLike | None) -> Diagnosis:
    diagnosis = Diagnosis("unknown", trainer, "The log holds no error that detcheck knows.")
    if raised := contents.last_exception:
        diagnosis.error, diagnosis.log_line = raised.text, raised.line
        diagnosis.explanation = "The run ended with an error that detcheck does not know."
    if contents.sightings:
        first = min(contents.sightings.values(), key=lambda sighting: sighting.line)
        diagnosis.explanation += (
            f" Before it, line {first.line} has a warning. {first.signature.cause}"
        )
    dataset = "DATASET" if path is None else shell_word(os.fspath(path))
    diagnosis.command = f"detcheck check {dataset}" + (f" --for {trainer}" if trainer else "")
    return diagnosis


def _search_dataset(diagnosis: Diagnosis, errors: Sequence[Signature], settings: Settings) -> None:
    """Fill in the records that cause the errors, and the verdict that follows."""
    named = dict.fromkeys([diagnosis.trainer, errors[0].trainer])
    trainers = [name for name in named if name is not None and name in PROFILES]
    rules = suspect_rules(errors, trainers)
    # What a project has chosen to ignore can still be the cause.
    settings = replace(
        settings,
        trainers=trainers,
        policy=policy_for(trainers, Policy(select=(*rules, "images-not-fetched"))),
        per_path_ignores={},
        read=replace(settings.read, deep=settings.read.deep or "image-unreadable" in rules),
    )
    with Session(settings) as session:
        inspection = session.inspect(settings.paths[0])
        report, located = build_report([inspection], settings)
    diagnosis.base = report.base
    diagnosis.findings = [item.finding for item in blamed(errors, trainers, located)]
    unseen = settings.read.labels_only or any(
        f.rule == "images-not-fetched" for f in report.findings
    )
    found = counted(len(diagnosis.findings), "fault")
    if not diagnosis.rules:
        outcome = f"has {found} worth mending all the same" if diagnosis.findings else "is sound"
        diagnosis.explanation += f" The dataset's box geometry {outcome}."
    elif diagnosis.findings:
        diagnosis.verdict = "data"
        diagnosis.explanation += f" The dataset has {found} that can cause this."
    elif unseen and any(RULES[rule].requires == "images" for rule in rules):
        diagnosis.explanation += " The labels are clean of this, but the images were not checked."
    else:
        diagnosis.verdict = "not-data"
        likely = errors[0].otherwise or _OTHERWISE
        diagnosis.explanation += f" No record of this dataset can cause it. {likely}"
    if diagnosis.findings:
        diagnosis.command = _remedy(diagnosis, settings)


def _remedy(diagnosis: Diagnosis, settings: Settings) -> str | None:
    rules = {finding.rule for finding in diagnosis.findings}
    needs_export = bool(rules & _MENDED_BY_EXPORT)
    if not needs_export and not any(finding.fix for finding in diagnosis.findings):
        return None
    out = shortest(os.path.abspath(diagnosis.base).removesuffix(".zip") + "-clean")
    words = ["detcheck", "export" if needs_export else "fix", settings.paths[0], "--out", out]
    for name in settings.trainers:
        words += ["--for", name]
    for option, value in (("--format", settings.read.format), ("--images", settings.read.images)):
        words += [option, value] if value else []
    words += ["--labels-only"] * settings.read.labels_only
    return " ".join(map(shell_word, words))
