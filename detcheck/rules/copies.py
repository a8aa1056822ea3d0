"""Rules about the same image appearing twice, within a split or across splits."""

from collections.abc import Iterator

import numpy as np

from detcheck.model.splits import SPLIT_NAMES, split_names
from detcheck.model.text import counted
from detcheck.rules.registry import Hit, rule
from detcheck.rules.scene import Scene
from detcheck.rules.sightings import Sighting


@rule("image-duplicate", "warning", fix="keep one if their labels agree", requires="images")
def image_duplicate(scene: Scene) -> Iterator[Hit]:
    """The same image is in one split twice.

    ## Why it matters
    It counts double, and if the labels differ the model is taught both.

    ## Example
    `download (7).jpg` and `images (2).jpg` have the same bytes.

    ## Fix
    Keeps one if the labels agree, and otherwise both.
    """
    for copy, first in scene.sightings.repeats:
        same_file = scene.links.image[copy.entry] == scene.links.image[first.entry]
        if same_file:
            message = (
                f"the image is listed again; it is also on line {scene.entries.line[first.entry]}"
            )
        else:
            message = f"the image has the same bytes as {_name(scene, first.entry)}"
        file = None if same_file else scene.dataset.image_path(copy.entry)
        yield Hit(message, copy.entry, file=file, other=first.entry)


@rule("image-near-duplicate", "warning", requires="images")
def image_near_duplicate(scene: Scene) -> Iterator[Hit]:
    """Nearly the same picture is in two splits.

    ## Why it matters
    The model is scored on what it was trained on, so the score is too high.

    ## Example
    Roboflow's augmented copies of one source, which have the same name before `.rf.`. With
    `--deep`, also resized or re-encoded copies and neighbouring video frames.

    ## Fix
    Keeps them. `detcheck export --split` puts them on one side.
    """
    sightings = scene.sightings
    splits, told = sightings.splits, set()
    for pair, reason in sightings.near_pairs(across_splits=True):
        first, second = sorted(pair, key=lambda entry: splits[entry])
        apart = splits[first] and not splits[first] & splits[second]
        if apart and sightings.content[first] != sightings.content[second] and second not in told:
            told.add(second)
            where = " and ".join(split_names(splits[first]))
            message = f"the image {reason} {_name(scene, first)} in {where}"
            yield Hit(message, second, file=scene.dataset.image_path(second), other=first)


@rule("split-leak", "error", fix="keep it in test, else in val")
def split_leak(scene: Scene) -> Iterator[Hit]:
    """The same image is in two splits.

    ## Why it matters
    The model is scored on an image that it was trained on, so the score is too high.

    ## Example
    One id in both `train.txt` and `val.txt`, or the same bytes in two folders. `trainval` is a
    union, not a split.

    ## Fix
    Keeps it in test, else in val, and never empties a split.
    """
    for copy, kept in scene.sightings.leaks:
        own, other = SPLIT_NAMES[copy.split], SPLIT_NAMES[kept.split]
        twin = scene.links.image[copy.entry] != scene.links.image[kept.entry]
        message = f"the image is in {own} and in {other}"
        message += f", as {_name(scene, kept.entry)}" if twin else ""
        listing = _listing(scene, copy) if not twin else -1
        file = scene.dataset.image_path(copy.entry) if twin else None
        yield Hit(message, copy.entry, listing=listing, file=file, other=kept.entry)


@rule("split-reused", "warning")
def split_reused(scene: Scene) -> Iterator[Hit]:
    """Two splits are the same images.

    ## Why it matters
    Validation measures how well the model remembers, not how well it detects.

    ## Example
    `val: images/train`, or `train` and `valid` naming one list.

    ## Fix
    Keeps them. `detcheck export --split train=0.8,val=0.2` makes real splits.
    """
    part = scene.dataset.part
    for splits in scene.sightings.reused:
        count = int((scene.links.splits & splits == splits).sum())
        images = f"the same {counted(count, 'image')}" if count else "the same images"
        files = [*part.configs, *(listed.path for listed in part.lists if listed.splits & splits)]
        file = (
            files[0] if files else None if scene.traits.file_per_image else scene.dataset.files[-1]
        )
        yield Hit(f"{' and '.join(split_names(splits))} are {images}", file=file)


def _name(scene: Scene, entry: int) -> str:
    return scene.dataset.image_path(entry) or ""


def _listing(scene: Scene, sighting: Sighting) -> int:
    rows = scene.sightings.listings_of(sighting)
    return int(np.min(rows)) if rows else -1
