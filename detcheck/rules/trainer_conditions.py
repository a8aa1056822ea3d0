"""Rules about what some trainer needs and others do not. A `--for` turns them on."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from detcheck.formats.tree import Tree
from detcheck.formats.yolo.locate import label_folder
from detcheck.model import paths
from detcheck.model.tables import BoxFlag, Mask
from detcheck.model.text import counted
from detcheck.rules import files  # noqa: F401  (declares layout-unsupported)
from detcheck.rules.images import each_image
from detcheck.rules.registry import RULES, Hit, Marked, box_rule, rule
from detcheck.rules.scene import Block, Scene

_DARKNET_IMAGES = re.compile(r"(?:^|(?<=/))(?:JPEGImages|images(?=/(?:train|val)201[47](?:/|$)))")


@rule("cache-stale", "warning", fix="leave it out", on_by_default=False)
def cache_stale(scene: Scene) -> Iterator[Hit]:
    """A trainer's label cache is older than the labels.

    ## Why it matters
    The trainer may go on using the labels as they were. py-faster-rcnn never looks at them again,
    and Ultralytics misses an edit that keeps the files' total size.

    ## Example
    `labels/train.cache` beside a `labels/train/` that was edited since.

    ## Fix
    The copy leaves every such cache out. In place, delete it.
    """
    return iter(())  # caches belong to no dataset: see `stale_caches`


@rule("shape-mixed-files", "warning", on_by_default=False)
def shape_mixed_files(scene: Scene) -> Iterator[Hit]:
    """Some YOLO files of a split hold boxes, and others polygons.

    ## Why it matters
    Ultralytics reduces every polygon to its box, and refuses to train a segmentation model.

    ## Example
    One file of `0 0.5 0.5 0.2 0.2` rows among files of polygons.

    ## Fix
    None: it does no harm to a box detector. For segmentation, outline those objects.
    """
    boxes = scene.boxes
    if not scene.traits.normalised:
        return
    polygon, plain = (
        np.bincount(boxes.entry[mask], minlength=len(scene.links)) > 0
        for mask in (boxes.flags & BoxFlag.POLYGON != 0, _is_box_row(scene))
    )
    for split in np.unique(scene.links.splits).tolist():
        own = (scene.links.splits == split) & (polygon != plain)
        with_boxes, with_polygons = np.flatnonzero(own & plain), np.flatnonzero(own & polygon)
        if len(with_boxes) and len(with_polygons):
            message = f"{counted(len(with_boxes), 'file')} of boxes, and {len(with_polygons):,}"
            rarer = min(with_boxes, with_polygons, key=len)
            yield Hit(f"the split has {message} of polygons", int(rarer[0]))


@box_rule("keypoint-out-of-image", "error", fix="mark it as not labelled", on_by_default=False)
def keypoint_out_of_image(block: Block) -> Marked:
    """A keypoint of a YOLO pose row is more than 1% outside the image.

    ## Why it matters
    Ultralytics skips the whole image.

    ## Example
    `0 0.5 0.5 0.2 0.2 1.3 0.5 2`

    ## Fix
    Writes the keypoint as `0 0 0`, which means not labelled.
    """
    mask = block.has(BoxFlag.KEYPOINT_OUTSIDE) & block.judged
    return mask, lambda at: f"{block.subject(at)} has a keypoint outside the image"


@rule("image-not-jpeg", "error", fix="make it a .jpg", requires="images", on_by_default=False)
def image_not_jpeg(scene: Scene) -> Iterator[Hit]:
    """A VOC image is not the JPEG that the trainer looks for.

    ## Why it matters
    Most VOC loaders add `.jpg` to the label's name, and TensorFlow's refuses any other content.

    ## Example
    `JPEGImages/0041.png`

    ## Fix
    Renames it, encodes it as JPEG if it is not, and writes the new name into its label.
    """
    if scene.traits.name != "voc":
        return
    any_jpeg = "voc-jpg-name" not in scene.policy.needs
    for entry, path in each_image(scene, scene.frames.readable & (scene.entries.file >= 0)):
        if not (path.endswith(".jpg") or (any_jpeg and path.lower().endswith((".jpg", ".jpeg")))):
            yield Hit(f"the image is a .{path.rpartition('.')[2]}, not a .jpg", entry, file=path)


def unsupported_layouts(scene: Scene) -> Iterator[Hit]:
    """What a trainer adds to `layout-unsupported`."""
    needs, part = scene.policy.needs, scene.dataset.part
    export = "`detcheck export` with the same --for writes what it reads"
    anchor = next(iter([*part.configs, *scene.dataset.files]), None)
    if f"not-{scene.traits.name}" in needs:
        yield Hit(f"the trainer does not read {scene.traits.title} labels; {export}", file=anchor)
    if not scene.traits.normalised:
        return
    others = scene.boxes.flags & BoxFlag.POLYGON != 0
    if "box-rows" in needs and (others.any() or part.keypoint_shape):
        kind = "polygons" if others.any() else "poses"
        yield Hit(f"the rows are {kind}, but the trainer reads five fields; {export}", file=anchor)
    noted = any(note.rule == "layout-unsupported" and not note.need for note in part.notes)
    if "ultralytics-layout" in needs and not noted:
        for entry in np.flatnonzero(labels_elsewhere(scene, label_folder))[:1].tolist():
            yield Hit(_elsewhere(scene, entry, "Ultralytics", label_folder), file=anchor)
    if "darknet-layout" in needs:
        for entry in np.flatnonzero(labels_elsewhere(scene, darknet_label_folder))[:1].tolist():
            yield Hit(_elsewhere(scene, entry, "Darknet", darknet_label_folder), entry)


RULES["layout-unsupported"] = replace(RULES["layout-unsupported"], check=unsupported_layouts)


def darknet_label_folder(image_folder: str) -> str:
    return _DARKNET_IMAGES.sub("labels", image_folder)


def labels_elsewhere(scene: Scene, looks_in: Callable[[str], str]) -> Mask:
    """Entries whose label is not in the folder that a trainer derives from their image's."""
    dataset, links = scene.dataset, scene.links
    paired = np.flatnonzero((links.image >= 0) & (links.source >= 0))
    image_folders = [paths.parent(path) for path in dataset.images.paths]
    expected = {folder: looks_in(folder) for folder in set(image_folders)}
    pairs = zip(links.image[paired].tolist(), links.source[paired].tolist(), strict=True)
    elsewhere = np.zeros(len(links), bool)
    elsewhere[paired] = [
        expected[image_folders[image]] != dataset.part.sources[source].folder
        for image, source in pairs
    ]
    return elsewhere


def stale_caches(tree: Tree) -> Iterator[Hit]:
    """The hits of `cache-stale`."""
    for path in tree.files():
        if path.endswith(".cache"):
            folder = path.removesuffix(".cache")
            labels = [paths.join(folder, name) for name in tree[folder].texts]
        elif path.endswith(("_roidb.pkl", "annots.pkl")):
            labels = [paths.join(at, name) for at in tree.folders for name in tree[at].xmls]
        else:
            continue
        written = _modified(tree, path)
        if newer := next((label for label in labels if _modified(tree, label) > written), None):
            yield Hit(f"the cache is older than {newer}", file=path)


def _modified(tree: Tree, path: str) -> float:
    try:
        return os.path.getmtime(tree.locate(path))
    except OSError:  # a dangling link, which has a finding of its own
        return 0.0


def _is_box_row(scene: Scene) -> Mask:
    return np.asarray(scene.boxes.flags & (BoxFlag.POLYGON | BoxFlag.MALFORMED) == 0)


def _elsewhere(scene: Scene, entry: int, trainer: str, looks_in: Callable[[str], str]) -> str:
    dataset = scene.dataset
    real = dataset.part.sources[scene.links.source[entry]].folder
    expected = looks_in(paths.parent(dataset.image_path(entry) or ""))
    return f"the labels are in {real or '.'}/, but {trainer} looks for them in {expected or '.'}/"
