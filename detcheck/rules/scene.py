"""A dataset with the derived columns that several rules share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from detcheck.model.dataset import Dataset
from detcheck.model.options import Policy
from detcheck.model.tables import BoxFlag, EntryFlag, Floats, Mask, Rows
from detcheck.rules.conventions import Convention, find_conventions
from detcheck.rules.frames import Frames
from detcheck.rules.sightings import Sightings
from detcheck.rules.twins import twins
from detcheck.rules.vocabulary import Vocabulary

_BLOCK_BOXES = 1 << 16  # keeps temporaries small and in the processor's cache
# With no image to measure, a YOLO overhang is judged as on one this large: rounding to three
# decimals passes, and half a percent does not.
_NOMINAL_SIDE = 100.0
_FEWEST_FOR_OUTLIERS = 50


class Scene:
    def __init__(self, dataset: Dataset, policy: Policy) -> None:
        self.dataset, self.policy = dataset, policy
        self.traits = dataset.part.traits
        self.entries, self.boxes = dataset.labels.entries, dataset.labels.boxes
        self.links = dataset.links
        self.frames = Frames(dataset)
        self.vocabulary = Vocabulary(dataset)

    @cached_property
    def conventions(self) -> dict[int, Convention]:
        """The label files that are written in another convention."""
        return find_conventions(self.dataset, self.frames.largest)

    @cached_property
    def sightings(self) -> Sightings:
        return Sightings(self.dataset, self.frames.readable)

    @cached_property
    def judged(self) -> Mask:
        """Entries whose boxes can be judged by their numbers."""
        judged: Mask = self.entries.flags & EntryFlag.BROKEN == 0
        if self.conventions:
            judged &= ~np.isin(self.entries.file, list(self.conventions))
        return judged

    @cached_property
    def usual_sizes(self) -> tuple[Floats, Floats]:
        """For each class word, the median `log_size` and how far from it a box may be."""
        usual, allowed = np.zeros((2, len(self.dataset.labels.words)))
        allowed[:] = np.inf
        step = max(1, len(self.boxes) // _BLOCK_BOXES)  # a sample gives the same medians
        sample = Block(self, np.arange(0, len(self.boxes), step))
        known = sample.sound & np.isfinite(sample.log_size) & (not self.traits.text)
        label, sizes = self.boxes.label[sample.where][known], sample.log_size[known]
        counts = np.bincount(label, minlength=len(usual))
        groups = np.split(sizes[np.argsort(label, kind="stable")], np.cumsum(counts)[:-1])
        for word in np.flatnonzero(counts >= _FEWEST_FOR_OUTLIERS):
            low, usual[word], high = np.sort(groups[word])[counts[word] * np.arange(1, 4) // 4]
            allowed[word] = max(np.log2(6), 5 * (high - low) / 1.349)
        return usual, allowed

    def blocks(self) -> Iterator["Block"]:
        """All boxes, some thousands at a time, with those of one image together."""
        order = self.dataset.boxes_by_entry
        ends = np.cumsum(self.dataset.box_counts)
        start = 0
        while start < len(self.boxes):
            stop = int(ends[min(int(np.searchsorted(ends, start + _BLOCK_BOXES)), len(ends) - 1)])
            yield Block(self, slice(start, stop) if order is None else order[start:stop])
            start = stop


@dataclass(eq=False)
class Block:
    """Some boxes. Coordinates are (4, n): xmin, ymin, xmax, ymax, each contiguous."""

    scene: Scene
    where: Rows | slice

    def __post_init__(self) -> None:
        scene, boxes = self.scene, self.scene.boxes
        self.traits, self.limits = scene.traits, scene.policy.thresholds
        self.entry: Rows = boxes.entry[self.where].astype(np.intp)
        self.flags = boxes.flags[self.where]
        self.written: Floats = boxes.xyxy[self.where].T.copy()
        self.size: Floats = scene.frames.size.T.take(self.entry, axis=1)  # NaN if unknown
        self.measured: Mask = self.size[0] > 0 if self.traits.normalised else self.entry >= 0
        self.pixels = self.written
        if self.traits.normalised:
            self.size[:, ~self.measured] = _NOMINAL_SIDE
            self.pixels = self.written * np.concatenate([self.size, self.size])
        self.sides: Floats = self.pixels[2:] - self.pixels[:2]
        self.judged: Mask = scene.judged[self.entry] & ~self.has(BoxFlag.MALFORMED)
        self.claimed: Mask = ~self.judged  # the engine adds what exclusive rules find

    def has(self, flags: int) -> Mask:
        found: Mask = self.flags & flags != 0
        return found

    def rows(self, positions: Rows) -> Rows:
        """Of the dataset's boxes."""
        where = self.where
        return where.start + positions if isinstance(where, slice) else where[positions]

    def subject(self, position: int) -> str:
        """How a message starts: "dog box", or "polygon" where there are no classes."""
        name = self.scene.vocabulary.name_of_box(int(self.rows(np.array(position))))
        is_polygon = self.outline is None and self.flags[position] & BoxFlag.POLYGON
        shape = "polygon" if is_polygon else "box"
        if name is None:
            return shape
        return f"class {name} {shape}" if name.isdigit() else f"{name.strip()[:60]} {shape}"

    @cached_property
    def sound(self) -> Mask:
        """Boxes with a finite, positive area."""
        area = self.sides[0] * self.sides[1]
        sound: Mask = self.judged & (self.sides[0] > 0) & (area > 0) & (area < np.inf)
        return sound

    @cached_property
    def log_size(self) -> Floats:
        """log2 of the box's mean side, as a share of its image's."""
        share = self.sides[0] * self.sides[1] / (self.size[0] * self.size[1])
        return np.asarray(np.log2(share) / 2)

    @cached_property
    def overlaps(self) -> tuple[Rows, Rows]:
        """For each box, an earlier one in the same place of its own class, and of another."""
        label = self.scene.boxes.label[self.where]
        return twins(self.pixels, self.entry, label, self.sound, self.limits.duplicate_iou)

    @cached_property
    def outline(self) -> Floats | None:
        """The bounds of COCO's masks; NaN for a box with none."""
        annotations = self.scene.dataset.labels.annotations
        return annotations.outline[self.where].T if len(annotations) else None

    @cached_property
    def reach(self) -> Floats:
        """The box in pixels, grown to hold its polygons."""
        if self.outline is None:
            return self.pixels
        outline = np.where(self.has(BoxFlag.POLYGON), self.outline, np.nan)
        low, high = np.fmin(self.pixels[:2], outline[:2]), np.fmax(self.pixels[2:], outline[2:])
        return np.concatenate([low, high])

    @cached_property
    def overhang(self) -> Floats:
        """(4, n) pixels past the left, top, right and bottom edge; NaN if the size is unknown."""
        beyond = self.reach[2:] - self.size
        frames = self.scene.frames
        if frames.mismatch.any():
            # Where two sizes are in question, a box is judged by the one that it fits better.
            other = self.reach[2:] - frames.other.T.take(self.entry, axis=1)
            beyond = np.where(other.max(axis=0) < beyond.max(axis=0), other, beyond)
        return np.concatenate([-self.reach[:2], beyond])
