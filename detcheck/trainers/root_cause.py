"""Choosing, of all that a log holds, the message to explain and the trainer that printed it."""

from collections.abc import Sequence

from detcheck.trainers.log_search import LogContents, Sighting
from detcheck.trainers.signatures import ANY_TRAINER, Signature

_CRASH_LINES = 200  # messages this close together belong to one crash


def root_causes(log: LogContents) -> list[Sighting]:
    """One error, or else the warnings, in order. None if the run died of something unknown."""
    seen = sorted(log.sightings.values(), key=lambda sighting: sighting.line)
    errors, symptoms, warnings = (
        [sighting for sighting in seen if sighting.signature.stage == stage]
        for stage in ("error", "symptom", "warning")
    )
    if errors:
        return [_root_error(errors, log.last_chain_line)]
    if symptoms:
        symptom = max(symptoms, key=lambda sighting: sighting.last_line)
        roots = [each for each in warnings if symptom.signature.id in each.signature.leads_to]
        return _most_telling(roots) or [symptom]
    raised = log.last_exception
    if raised and not any(raised.traceback_line <= each.last_line for each in warnings):
        return []
    return _most_telling(warnings)


def trainer_of(signature: Signature | None, marked: Sequence[str]) -> str | None:
    """`marked` holds the trainers that left marks in the log, the likeliest first."""
    if signature is None or signature.trainer == ANY_TRAINER:
        return next(iter(marked), None)
    printers = (signature.trainer, *signature.also_from)
    candidates = (name for name in marked if signature.general or name in printers)
    return next(candidates, signature.trainer)


def _root_error(errors: Sequence[Sighting], chain_line: int) -> Sighting:
    """The last crash, since a log may hold several runs; in a chain of exceptions, the first."""
    last = max(errors, key=lambda sighting: sighting.last_line)
    for error in errors:
        if last.last_line - _CRASH_LINES < error.last_line < chain_line < last.last_line:
            return error
    return last


def _most_telling(warnings: Sequence[Sighting]) -> list[Sighting]:
    about_data = [each for each in warnings if each.signature.verdict != "not-data"]
    specific = [each for each in about_data if not each.signature.fallback]
    return specific or about_data or list(warnings)
