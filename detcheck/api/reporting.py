"""From judged datasets to a Report."""

import os
from collections import Counter

import numpy as np

from detcheck.api.overlap import Overlap, assumed_images
from detcheck.api.session import Inspection
from detcheck.api.settings import Settings, shortest
from detcheck.model import paths
from detcheck.model.findings import Finding
from detcheck.model.results import DatasetSummary, Report, TrainerLoss
from detcheck.model.splits import SPLIT_NAMES
from detcheck.model.text import counted
from detcheck.rules.findings import Located, rebase
from detcheck.rules.scene import Scene


def build_report(inspections: list[Inspection], settings: Settings) -> tuple[Report, list[Located]]:
    """Also returns the rows behind each finding, before any baseline is applied."""
    several = len(inspections) > 1
    base = "." if several else inspections[0].shown_base
    summaries: list[DatasetSummary] = []
    depth = _depth(inspections, settings)
    report = Report([i.path for i in inspections], base, summaries, [], depth)
    report.fail_on, report.config = settings.fail_on, settings.config
    overlap = Overlap(inspections)
    losses: dict[str, Counter[str]] = {}
    everything: list[Located] = []
    for inspection in inspections:
        located = inspection.located()
        findings = [item.finding for item in located]
        if settings.trainers:
            from detcheck.trainers.profiles import explain

            lost = explain(settings.trainers, inspection.judgements, located, overlap.fresh)
            for name, counts in lost.items():
                losses.setdefault(name, Counter()).update(counts)
        rebase(findings, inspection.base)
        prefix = shortest(inspection.shown_base).replace(os.sep, "/") if several else ""
        for finding in findings if prefix else ():
            finding.file = finding.file and paths.resolve(prefix, finding.file)
            finding.image = finding.image and paths.resolve(prefix, finding.image)
        scenes = [judgement.scene for judgement in inspection.judgements]
        for scene in scenes:
            root = paths.relative(scene.dataset.part.root, inspection.base)
            summaries.append(_summary(scene, paths.resolve(prefix, root) or "."))
        report.not_checked += [
            n for n in _not_checked(inspection, scenes) if n not in report.not_checked
        ]
        if everything:  # one PATH may lie inside another
            told = {_identity(item.finding) for item in everything}
            located = [item for item in located if _identity(item.finding) not in told]
        everything += located
    report.findings = [item.finding for item in everything]
    report.shared_images, report.shared_boxes = overlap.images, overlap.boxes
    if settings.trainers:
        _add_losses(report, settings.trainers, losses, list(overlap.fresh))
    return report, everything


def apply_baseline(report: Report, located: list[Located], path: str | None) -> list[Located]:
    """Take known findings out of the report, and return the rows of the others."""
    if path is None:
        return located
    from detcheck.api.baseline import unknown

    new = unknown(path, report, located)
    report.findings, report.baselined = [item.finding for item in new], len(located) - len(new)
    return new


def _identity(finding: Finding) -> object:
    if finding.file is None:  # it is about its whole dataset
        return id(finding)
    return finding.rule, finding.file, finding.line, finding.annotation_id, finding.message


def _summary(scene: Scene, root: str) -> DatasetSummary:
    dataset, links = scene.dataset, scene.links
    assumed = assumed_images(scene)
    splits = {}
    for bit, name in SPLIT_NAMES.items():
        inside = links.splits & bit != 0
        found = np.count_nonzero(np.bincount(links.image[inside & (links.image >= 0)]))
        if count := int(found + (inside & assumed).sum()):
            splits[name] = count
    images = len(dataset.images.paths) + int(assumed.sum())
    classes = scene.vocabulary.classes
    return DatasetSummary(
        scene.traits.name, root, len(dataset.files), images, len(scene.boxes), classes, splits
    )


def _depth(inspections: list[Inspection], settings: Settings) -> str:
    datasets = [judgement.scene.dataset for one in inspections for judgement in one.judgements]
    if not any(((d.links.image >= 0) & ~d.unfetched).any() for d in datasets):
        return "labels"
    return "labels and every pixel" if settings.read.deep else "labels, image headers and endings"


def _not_checked(inspection: Inspection, scenes: list[Scene]) -> list[str]:
    notes = []
    datasets = [scene.dataset for scene in scenes]
    if datasets[0].labels_only:
        notes.append("images (--labels-only)")
    elif not datasets[0].decoded and any(scene.frames.readable.any() for scene in scenes):
        notes.append("pixels (--deep decodes every image)")
    if any(dataset.unfetched.any() for dataset in datasets):
        notes.append("images that were not fetched")
    if any(s.traits.normalised and None in s.dataset.class_lists for s in scenes):
        notes.append("class ids (no class list was found)")
    for path in filter(None, (dataset.ignored_class_list for dataset in datasets)):
        notes.append(f"class names ({path} lacks those of most boxes, so it was not used)")
    if unsized := sum(
        int((s.frames.readable & ~(s.frames.fact("width") > 0)).sum()) for s in scenes
    ):
        notes.append(f"{counted(unsized, 'image')} of a type that Pillow cannot open here")
    tree = inspection.tree
    on_disk = sum(len(tree[path].images) for path in tree.image_folders())
    used = len(datasets[0].images.paths)
    if len(datasets) > 1:
        used = len({path for dataset in datasets for path in dataset.images.paths})
    if on_disk > used and not tree.focus and not datasets[0].labels_only:
        notes.append(f"{counted(on_disk - used, 'image')} in folders that no labels refer to")
    return notes


def _add_losses(
    report: Report, trainers: list[str], losses: dict[str, Counter[str]], scenes: list[Scene]
) -> None:
    from detcheck.trainers.profiles import PROFILES

    seen = not any(s.dataset.labels_only or s.dataset.unfetched.any() for s in scenes)
    for name in trainers:
        profile = PROFILES[name]
        if name in losses:
            counts = (losses[name][key] for key in ("images", "boxes", "crashes", "risks"))
            images, boxes, crashes, risks = counts
            loss = TrainerLoss(name, profile.title, images, boxes, crashes, risks, seen)
            report.losses.append(loss)
        if unread := {s.traits.name for s in scenes}.difference(profile.formats):
            report.unread[profile.title] = sorted(unread)
