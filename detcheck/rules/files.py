"""Rules about whole label files and the layout around them."""

from collections.abc import Iterator

import numpy as np

from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Naming
from detcheck.model.tables import EntryFlag
from detcheck.rules.registry import Hit, noted, rule
from detcheck.rules.scene import Scene


def hits_in_tree(tree: Tree) -> Iterator[tuple[str, Hit]]:
    """What the walk met, by rule id."""
    focus = tree.focus or ""
    for note in tree.notes:
        if paths.is_within(note.path, focus):
            yield note.rule, Hit(note.message, file=note.path)
    for path, folder in tree.folders.items():
        for name in folder.strays if paths.is_within(path, focus) else ():
            yield (
                "stray-file",
                Hit("was left by a system or an editor", file=paths.join(path, name)),
            )


@noted("label-unreadable", "error", fix="set it and its image aside")
def label_unreadable() -> None:
    """A label file, a list or a class list cannot be parsed at all.

    ## Why it matters
    The loader stops with an error, or trains on the image as background.

    ## Example
    XML that is cut short, text that is not UTF-8, or a file past a size limit.

    ## Fix
    Sets the file and its image aside. Refuses to run if the file holds a whole split or the class
    list.
    """


@noted("label-syntax", "error", fix="rewrite it plainly")
def label_syntax() -> None:
    """A file can be read without doubt, but not by trainers.

    ## Why it matters
    Loaders stop with an error, or silently lose some of its boxes.

    ## Example
    A byte order mark in YOLO, COCO, PaddleOCR or a list; decimal commas; commas between YOLO
    fields, a literal `\\n` or a confidence column; a space for PaddleOCR's tab; two `<bndbox>` in
    one object; a COCO polygon without its outer list. CRLF, tabs and blank lines are normal.

    ## Fix
    Rewrites those parts plainly, and loses no box.
    """


@noted("shape-mixed", "error", fix="write the boxes as 4-point polygons")
def shape_mixed() -> None:
    """A YOLO file has both box rows and polygon rows.

    ## Why it matters
    Ultralytics skips the image, and older versions read the boxes as polygons.

    ## Example
    Roboflow exports this when some objects were drawn as boxes and some as polygons.

    ## Fix
    Writes each box as a polygon of four points.
    """


@rule("label-ambiguous", "error", fix="set the label and its images aside", requires="images")
def label_ambiguous(scene: Scene) -> Iterator[Hit]:
    """One label fits two images, and nothing says whose it is.

    ## Why it matters
    One of the images is trained with the other's boxes.

    ## Example
    `shelf.txt` beside `shelf.jpg` and `shelf.png`. A VOC `<filename>` or a list file settles it.

    ## Fix
    Sets the label and the images aside.
    """
    ambiguous = (scene.links.naming == Naming.AMBIGUOUS) & (scene.entries.file >= 0)
    for entry in np.flatnonzero(ambiguous).tolist():
        yield Hit(f"the label fits both {scene.links.remark[entry]}", entry)


@noted("stray-file", "info", fix="leave it out")
def stray_file() -> None:
    """A system or an editor left a file among the data.

    ## Why it matters
    Loaders that take every `*.xml` or `*.jpg` fail on it. detcheck never reads it as data.

    ## Example
    `._0001.xml`, `.DS_Store`, `__MACOSX`, `.ipynb_checkpoints`.

    ## Fix
    Leaves it out of the copy.
    """


@noted("link-broken", "warning", fix="leave it out")
def link_broken() -> None:
    """A symbolic link leads nowhere or in a loop, or a file is a FIFO or a device.

    ## Why it matters
    Data that was meant to be there is not, and a loader that walks the folder may never finish.

    ## Example
    `images -> /mnt/old-disk/images`. A label or an image with this fault is `label-unreadable` or
    `image-unreadable`.

    ## Fix
    Leaves it out of the copy.
    """


@noted("folder-unreadable", "error")
def folder_unreadable() -> None:
    """A folder cannot be listed, or is nested too deeply.

    ## Why it matters
    Whatever it holds was not checked, and a trainer cannot read it either.

    ## Example
    A folder that belongs to another user.

    ## Fix
    Refuses to run, since the copy would lack its files. Exclude it if it holds no data.
    """


@rule("label-missing", "info", requires="images")
def label_missing(scene: Scene) -> Iterator[Hit]:
    """An image has no label file or entry.

    ## Why it matters
    YOLO trainers learn it as background, and others never see it.

    ## Example
    `images/0042.jpg` with no `labels/0042.txt`.

    ## Fix
    Keeps it.
    """
    frames, dataset = scene.frames, scene.dataset
    unlabelled = (scene.entries.file < 0) & frames.readable & (scene.links.naming == Naming.EXACT)
    # An unreadable file that labels a whole split may well have named it.
    if scene.traits.file_per_image or all(
        n.rule != "label-unreadable" for n in dataset.labels.notes
    ):
        for entry in np.flatnonzero(unlabelled).tolist():
            yield Hit("the image has no label", entry)


@rule("image-no-boxes", "info")
def image_no_boxes(scene: Scene) -> Iterator[Hit]:
    """A label file or entry has no boxes.

    ## Why it matters
    The image is learned as background, or skipped.

    ## Example
    An empty `.txt` file, or a COCO image with no annotations.

    ## Fix
    Keeps it.
    """
    dataset = scene.dataset
    empty = (scene.entries.file >= 0) & dataset.usable & (dataset.box_counts == 0)
    for entry in np.flatnonzero(empty & (scene.entries.flags & EntryFlag.SHARED_ID == 0)).tolist():
        yield Hit("the image has no boxes", entry)


@noted("layout-unsupported", "warning")
def layout_unsupported() -> None:
    """The labels lie where the trainer will not look.

    ## Why it matters
    The trainer finds no labels, and learns every image as background or stops.

    ## Example
    A data.yaml whose labels lie inside `images/`; Ultralytics looks in `labels/`.

    ## Fix
    Keeps the layout. `detcheck export` lays the files out as trainers expect.
    """


@noted("split-missing", "info")
def split_missing() -> None:
    """A config names a training or validation split that is not there.

    ## Why it matters
    The trainer stops at its start, unless the split lives on another machine.

    ## Example
    `val: ../valid/images` in an export that has no validation images.

    ## Fix
    Keeps it. `detcheck export --split` makes the splits.
    """
