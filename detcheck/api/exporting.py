"""`detcheck export`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from detcheck.api.fixing import FixOptions, Job, repair_settings, require_destination, start_repair
from detcheck.api.reporting import apply_baseline, build_report
from detcheck.api.session import Inspection, Session
from detcheck.api.settings import PathLike
from detcheck.conversion.converting import Conversion, convert, require_target
from detcheck.conversion.publishing import write_output
from detcheck.conversion.splitting import plan_split
from detcheck.formats.tree import Tree
from detcheck.formats.walk import walk
from detcheck.model.errors import CannotRun
from detcheck.model.findings import Finding
from detcheck.model.options import ReadOptions, RepairOptions
from detcheck.model.results import BoxCount, ExportResult
from detcheck.model.shapes import Collection
from detcheck.model.text import counted
from detcheck.repair.collect import collect
from detcheck.repair.publish import write_record
from detcheck.storage.copy import staged
from detcheck.trainers.profiles import PROFILES, export_format

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NO_LAYOUT = ("albumentations", "pycocotools")


def export(
    path: PathLike | None,
    out: PathLike,
    *,
    to: str | None = None,
    split: str | Mapping[str, float] | None = None,
    seed: int = 0,
    group_by: str | None = None,
    **options: "Unpack[FixOptions]",
) -> ExportResult:
    """Clean the dataset at `path`, and write it to `out` in the layout that trainers load.

    `to` defaults to the format that `trainers` read, else to the source's. Without `split`,
    the existing splits are kept. Raises CannotRun, having written nothing, if it cannot be done.
    """
    out = os.fspath(out)
    settings, repair, link = repair_settings(path, options)
    plan = plan_split(split, seed, group_by)
    if to is not None:
        require_target(to)
    elif settings.trainers:
        to = export_format(settings.trainers)
    require_destination(settings, out, link)

    with Session(settings) as session, staged(out) as folder:
        job = _clean(session, repair, os.path.dirname(folder), keep_leaks=plan is not None)
        reader, workspace = job.inspection.reader, job.cleaned.workspace
        cleaning = job.result(job.cleaned.judgements, workspace.tree())
        collections, unusable = collect(job.cleaned, reader)
        to = to or _source_format(collections)
        trainer = _layout_trainer(settings.trainers, to)
        conversion = convert(collections, to, trainer=trainer, plan=plan, seed=seed)

        repaired = set(map(workspace.locate, workspace.written))
        reader.learn_copies(
            write_output(conversion.output, folder, link, repaired, session.workers)
        )
        remaining = _check_again(job, folder, to, conversion)
        own = job.rebased(unusable + conversion.output.changes)
        write_record(cleaning.changes + own, folder)
        job.snapshot.require_unchanged()

    return ExportResult(
        job.source,
        cleaning.changes + own,
        remaining,
        _count(cleaning.boxes, conversion.boxes),
        "copy",
        out=out,
        notes=cleaning.notes + conversion.notes,
        format=to,
        not_carried=conversion.not_carried,
        split_images=conversion.split_images,
        split_classes=conversion.split_classes,
    )


def _clean(session: Session, options: RepairOptions, scratch_in: str, keep_leaks: bool) -> Job:
    """A new split mends leaks without choosing between two labellings of an image."""
    settings = session.settings
    if keep_leaks:
        ignore = (*settings.policy.ignore, "split-leak")
        session.settings = replace(settings, policy=replace(settings.policy, ignore=ignore))
    job = start_repair(session, options, scratch_in)
    session.settings = settings
    source = job.inspection
    if keep_leaks and any(judgement.scene.sightings.leaks for judgement in source.judgements):
        # The report on the source still tells of them.
        source = replace(source, judgements=session.judge(source.tree, source.reader))
        job.source, located = build_report([source], settings)
        apply_baseline(job.source, located, settings.baseline)
    return job


def _source_format(collections: Sequence[Collection]) -> str:
    formats = sorted({collection.format for collection in collections})
    if not formats:
        raise CannotRun(
            "No label is left after cleaning, so nothing was written.",
            "Run `detcheck check` on the source to see why.",
        )
    if len(formats) > 1:
        raise CannotRun(
            f"The folder holds {' and '.join(formats)} labels, so the format to write is open.",
            "Name it with --to, or read just one with --format.",
        )
    return formats[0]


def _layout_trainer(trainers: Sequence[str], to: str) -> str | None:
    """The trainer whose layout to write. A library gives way to one that has its own."""
    readers = (name for name in trainers if to in PROFILES[name].formats and name not in _NO_LAYOUT)
    return min(readers, key=lambda name: PROFILES[name].library, default=None)


def _check_again(job: Job, folder: str, to: str, conversion: Conversion) -> list[Finding]:
    """Read the export as a stranger would: none of the source's paths or names apply."""
    session, read = job.session, job.session.settings.read
    session.settings = replace(
        session.settings,
        read=ReadOptions(to, None, read.labels_only, read.images_optional, read.deep),
        per_path_ignores={},
    )
    tree = Tree(folder)
    walk(tree)
    judgements = session.judge(tree, job.inspection.reader)
    found = sum(len(judgement.scene.boxes) for judgement in judgements)
    if found != conversion.boxes:
        raise CannotRun(
            f"The export should have {counted(conversion.boxes, 'box')}, but {found:,} were read"
            " back, so nothing was written.",
            "Please report this as a bug.",
        )
    return job.findings(Inspection(folder, tree, job.inspection.reader, judgements))


def _count(cleaned: BoxCount, written: int) -> BoxCount:
    """A repaired box that the target then could not hold is taken from the kept ones."""
    changed = min(cleaned.changed, written)
    return BoxCount(cleaned.source, written - changed, changed, cleaned.source - written)
