"""From clean collections to the files of another format."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from detcheck.conversion.merging import merge
from detcheck.conversion.splitting import (
    SplitPlan,
    assign_splits,
    keep_splits,
    with_test_as_val,
    with_validation,
)
from detcheck.formats.coco import write as coco
from detcheck.formats.icdar import write as icdar
from detcheck.formats.paddle import write as paddle
from detcheck.formats.voc import write as voc
from detcheck.formats.writing import Output, by_split
from detcheck.formats.yolo import write as yolo
from detcheck.model.errors import CannotRun
from detcheck.model.shapes import Collection, Picture, Shape
from detcheck.model.text import counted, did_you_mean, printable, quoted
from detcheck.repair.omissions import dropped_shape, false_background, omitted_picture

VALIDATION_SHARE = 0.2  # held out for a named trainer, if the source holds nothing out


class Target(NamedTuple):
    write: Callable[[Collection, str | None], Output]
    obstacle: Callable[[Picture, Shape, str | None], str | None] = lambda *_: None


TARGETS = {
    "voc": Target(voc.write, voc.obstacle),
    "yolo": Target(yolo.write, yolo.obstacle),
    "coco": Target(coco.write),
    "icdar": Target(icdar.write),
    "paddle": Target(paddle.write),
}


@dataclass(frozen=True)
class Conversion:
    output: Output
    collection: Collection  # as it was written
    notes: list[str]

    @property
    def boxes(self) -> int:
        return sum(len(picture.shapes) for picture in self.collection.pictures)

    @property
    def not_carried(self) -> dict[str, int]:
        """What concerns shapes comes before the other fields."""
        counts = self.output.not_carried.most_common()
        return dict(sorted(counts, key=lambda item: item[0].endswith(" fields")))

    @property
    def split_images(self) -> dict[str, int]:
        return {name: len(each) for name, each in by_split(self.collection.pictures).items()}

    @property
    def split_classes(self) -> dict[str, dict[str, int]]:
        """Boxes by split and class, with a 0 for a class that a split lacks."""
        names = [each.name for each in self.collection.classes if not each.placeholder]
        table = {}
        for split, pictures in by_split(self.collection.pictures).items():
            boxes = Counter(shape.label for picture in pictures for shape in picture.shapes)
            table[split] = {name: boxes[name] for name in names}
        return table


def convert(
    collections: Sequence[Collection],
    to: str,
    *,
    trainer: str | None = None,
    plan: SplitPlan | None = None,
    seed: int = 0,
) -> Conversion:
    """Merge, leave out what the target cannot hold, split, and write in memory."""
    require_target(to)
    for collection in collections:
        _require_sizes(collection, to)
    omitted = Output()
    collections = [_with_backgrounds(each, resplit=plan is not None) for each in collections]
    collection = merge(collections, omitted.changes)
    pictures = sorted(collection.pictures, key=lambda picture: picture.path)
    pictures = _writable(pictures, to, trainer, omitted)
    if not pictures:
        lost = ", ".join(f"{what}: {count:,}" for what, count in omitted.not_carried.items())
        raise CannotRun(
            f"No labelled image is left to write as {to} ({lost or 'cleaning left none'}).",
            hint="Run `detcheck check` on the source, or choose another format with --to.",
        )
    placed = assign_splits(pictures, plan) if plan else keep_splits(pictures)
    if trainer and not plan:
        placed = with_validation(placed, VALIDATION_SHARE, seed)
        if to == "coco":  # its trainers open val by name, where the others can be pointed at test
            placed = with_test_as_val(placed)
    collection = replace(collection, pictures=placed)

    output = TARGETS[to].write(collection, trainer)
    names = [each.name for each in collection.classes if not each.placeholder]
    output.lose("classes merged with another of the same name", len(names) - len(set(names)))
    output.not_carried.update(omitted.not_carried)
    output.changes[:0] = omitted.changes
    return Conversion(output, collection, [] if plan else _moves(pictures, placed))


def require_target(to: str) -> None:
    if to not in TARGETS:
        hint = did_you_mean(to, TARGETS) or f"The formats are {', '.join(TARGETS)}."
        raise CannotRun(f"--to names no format: {quoted(to)}.", hint=hint)


def _require_sizes(collection: Collection, to: str) -> None:
    """Sizes are needed to declare them, and to go between pixels and fractions."""
    if to in ("voc", "coco") or (to == "yolo") != (collection.format == "yolo"):
        for picture in collection.pictures:
            if picture.labelled and not (picture.width and picture.height):
                raise CannotRun(
                    f"Writing {to} needs the size of {printable(picture.path)}, which its"
                    f" {collection.format} label does not give.",
                    hint="Leave out --labels-only, and give --images if they lie elsewhere.",
                )


def _with_backgrounds(collection: Collection, resplit: bool) -> Collection:
    """YOLO trainers take an image with no label for a background, if it is in a split they read."""
    if collection.format != "yolo":
        return collection
    labelled = [picture for picture in collection.pictures if picture.labelled]
    splits = {split for picture in labelled for split in picture.splits or [None]}
    sources = {picture.source for picture in labelled if picture.shapes}

    def is_background(picture: Picture) -> bool:
        # A split with no labels at all is there for predictions, and must not reach train.
        stays = bool(picture.splits) and not resplit
        in_use = stays or not splits.isdisjoint(picture.splits or [None])
        return in_use and picture.source not in sources

    pictures = [
        replace(picture, labelled=True)
        if not picture.labelled and is_background(picture)
        else picture
        for picture in collection.pictures
    ]
    return replace(collection, pictures=pictures)


def _writable(
    pictures: Sequence[Picture], to: str, trainer: str | None, omitted: Output
) -> list[Picture]:
    """Leave out what the target cannot hold, and each image that would be a false background."""
    obstacle = TARGETS[to].obstacle
    kept = []
    for picture in pictures:
        shapes = []
        for shape in picture.shapes:
            if what := obstacle(picture, shape, trainer):
                omitted.lose(what)
                reason = f"{trainer or to} cannot hold {what}"
                omitted.changes.append(dropped_shape(picture, shape, reason))
            else:
                shapes.append(shape)
        if not picture.labelled:
            omitted.lose("images that were never labelled")
            omitted.changes.append(omitted_picture(picture, "it has no label to export"))
        elif picture.shapes and not shapes:
            omitted.lose("images left with no box")
            omitted.changes.append(false_background(picture))
        else:
            whole = len(shapes) == len(picture.shapes)
            kept.append(picture if whole else replace(picture, shapes=shapes))
    return kept


def _moves(before: Sequence[Picture], after: Sequence[Picture]) -> list[str]:
    """Where the source's splits could not be kept to the letter, in words."""
    moves = Counter(
        (" and ".join(old.splits) or "no split", new.splits[0])
        for old, new in zip(before, after, strict=True)
        if old.splits != new.splits
    )
    told = (f"{counted(count, 'image')} from {old} to {new}" for (old, new), count in moves.items())
    return [f"Moved {', '.join(told)}; --split chooses the shares."] if moves else []
