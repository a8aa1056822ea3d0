"""Telling that a whole file's numbers mean something other than its format says."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detcheck.model.dataset import Dataset
from detcheck.model.options import Layout
from detcheck.model.tables import BoxFlag, Floats, Mask, Rows

LAYOUTS: tuple[Layout, ...] = ("center", "corners", "top-left")

_TOLERANCE = 0.01  # of the image, for a box to fit a reading
_FAR = 0.05  # of the image, for a box to speak against its format's own reading
_FEWEST_WITNESSES = 3
_FEWEST_INVERTED = 10  # swapped corners are a fault of their own, and look alike


class Reading(NamedTuple):
    layout: Layout
    normalised: bool

    def __str__(self) -> str:
        words = {
            "center": "centre, width and height",
            "corners": "two corners",
            "top-left": "top-left corner, width and height",
        }
        return f"{words[self.layout]} in {'fractions' if self.normalised else 'pixels'}"


@dataclass(frozen=True)
class Convention:
    message: str
    readings: tuple[Reading, ...]  # those under which every box of the file is sound
    normalised: bool  # whether its numbers are fractions


def to_numbers(xyxy: Floats, layout: Layout) -> Floats:
    """The four numbers of each box as a format of this layout wrote them."""
    low, high = xyxy[..., :2], xyxy[..., 2:]
    if layout == "corners":
        return xyxy
    return np.concatenate([low if layout == "top-left" else (low + high) / 2, high - low], axis=-1)


def to_corners(numbers: Floats, layout: Layout) -> Floats:
    first, second = numbers[..., :2], numbers[..., 2:]
    if layout == "corners":
        return numbers
    low = first if layout == "top-left" else first - second / 2
    return np.concatenate([low, low + second], axis=-1)


def find_conventions(dataset: Dataset, size: Floats) -> dict[int, Convention]:
    """By label file. `size` is that of each entry's image."""
    if not len(dataset.labels.boxes):
        return {}
    other_units = _in_other_units(dataset, size)
    return _in_other_layout(dataset, size, other_units) | other_units


@dataclass
class _Sample:
    """The finite boxes of some files."""

    rows: Rows
    file: Rows
    xyxy: Floats
    size: Floats
    polygon: Mask

    @classmethod
    def of(cls, dataset: Dataset, size: Floats, files: Rows) -> "_Sample":
        boxes = dataset.labels.boxes
        wanted = np.zeros(len(dataset.files), bool)
        wanted[files] = True
        rows = np.flatnonzero(np.repeat(wanted, np.diff(dataset.first_box)))
        rows = rows[np.isfinite(boxes.xyxy[rows]).all(axis=1)]
        entry = boxes.entry[rows]
        polygon = (boxes.flags[rows] & BoxFlag.POLYGON != 0) & (not len(dataset.labels.annotations))
        return cls(rows, dataset.labels.entries.file[entry], boxes.xyxy[rows], size[entry], polygon)

    def overhang(self, written: Layout, reading: Reading) -> Floats:
        """How far outside each box is under a reading, as a share of its image; inf if inverted."""
        xyxy = to_corners(to_numbers(self.xyxy, written), reading.layout)
        xyxy = np.where(self.polygon[:, None], self.xyxy, xyxy)
        if not reading.normalised:
            xyxy = xyxy / np.tile(self.size, 2)
        outside = np.fmax(
            np.fmax.reduce(-xyxy[:, :2], axis=1), np.fmax.reduce(xyxy[:, 2:] - 1, axis=1)
        )
        inverted = (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1)
        return np.where(inverted, np.inf, np.nan_to_num(outside))

    def count(self, mask: Mask, files: int) -> Rows:
        return np.bincount(self.file[mask], minlength=files)


def _in_other_units(dataset: Dataset, size: Floats) -> dict[int, Convention]:
    """Pixels where fractions belong, or fractions where pixels do."""
    traits, boxes, files = dataset.part.traits, dataset.labels.boxes, len(dataset.files)
    # One box that looks right clears its file, and the first nearly always does.
    with_boxes = np.flatnonzero(np.diff(dataset.first_box))
    first = boxes.xyxy[dataset.first_box[with_boxes]]
    far = np.abs(first).max(axis=1)
    suspects = with_boxes[~(far <= 1.5) if traits.normalised else ~(far > 2.02)]
    sample = _Sample.of(dataset, size, suspects)
    numbers = np.where(sample.polygon[:, None], sample.xyxy, to_numbers(sample.xyxy, traits.layout))
    if traits.normalised:
        large = numbers > 1.5
        foreign = large[:, 2:].all(axis=1) & (large[:, :2] | (numbers[:, :2] % 1 == 0)).all(axis=1)
        telling = foreign
    else:
        foreign = (np.abs(numbers - 0.5) <= 0.5 + _TOLERANCE).all(axis=1)
        telling = foreign & (np.round(numbers, 9) % 1 != 0).any(axis=1)
    # A stray faulty box does not hide the convention of a large file.
    total = sample.count(np.ones(len(foreign), bool), files)
    flagged = (sample.count(~foreign, files) <= total // 50) & (sample.count(telling, files) > 0)

    layouts = LAYOUTS if traits.layout != "corners" else LAYOUTS[1:2]
    readings = [Reading(layout, not traits.normalised) for layout in layouts]
    fits = {
        reading: sample.count(sample.overhang(traits.layout, reading) > _TOLERANCE, files)
        <= total // 50
        for reading in readings
    }
    # One tool wrote all these files, so a reading that suits them all speaks for each.
    shared = [reading for reading in readings if fits[reading][flagged].all()]
    no_layout = sample.count(~sample.polygon, files) == 0
    found = {}
    for file in np.flatnonzero(flagged).tolist():
        own = shared or [reading for reading in readings if fits[reading][file]]
        example = numbers[np.searchsorted(sample.file, file)]
        wanted = "fractions of the image" if traits.normalised else "pixels"
        message = (
            f"coordinates are {'pixels' if traits.normalised else 'fractions of the image'} "
            f"({' '.join(f'{value:g}' for value in example)}), but {traits.title} needs {wanted}"
        )
        own = own[:1] if no_layout[file] else own
        found[file] = Convention(message, tuple(own), not traits.normalised)
    return found


def _in_other_layout(
    dataset: Dataset, size: Floats, skipped: dict[int, Convention]
) -> dict[int, Convention]:
    """Corners where a width and height belong, or the reverse."""
    traits, files = dataset.part.traits, len(dataset.files)
    if traits.text:
        return {}
    own = Reading(traits.layout, traits.normalised)
    other = Reading("top-left" if traits.layout == "corners" else "corners", traits.normalised)
    candidates = _without_counterexample(dataset, other.layout)
    candidates[list(skipped)] = False
    sample = _Sample.of(dataset, size, np.flatnonzero(candidates))
    as_written = sample.overhang(traits.layout, own)
    against = as_written == np.inf if traits.layout == "corners" else as_written > _FAR
    misfit = (sample.overhang(traits.layout, other) > _TOLERANCE) | sample.polygon
    weight = np.ones(len(against), int)
    if len(dataset.labels.annotations):
        # A mask shows which reading is right, wherever the box lies.
        outline = dataset.labels.annotations.outline[sample.rows]
        near_other = np.abs(outline - to_numbers(sample.xyxy, traits.layout)).max(axis=1)
        near_own = np.abs(outline - sample.xyxy).max(axis=1)
        decisive = (near_other <= 2) & (near_own > 4)
        against, misfit = against | decisive, misfit | (near_own < near_other)
        weight[decisive] = 2
    witnesses = np.bincount(sample.file, against * weight, files)
    total = sample.count(np.ones(len(against), bool), files)
    fitting = (total > 0) & (sample.count(misfit, files) <= total // 50)

    fewest = _FEWEST_INVERTED if traits.layout == "corners" else _FEWEST_WITNESSES
    if traits.layout == "corners" and np.isnan(sample.size).all():
        return {}
    share = 0.5 if traits.file_per_image else 0.1
    flagged = fitting & (witnesses >= np.maximum(fewest, share * total))
    # Files with few boxes cannot tell alone, but all those of a folder can together.
    source = dataset.links.source[dataset.first_entry[:-1]]
    everything = np.bincount(source, np.diff(dataset.first_box))
    suited = np.bincount(source, total * fitting)
    spoken = np.bincount(source, witnesses * fitting) >= np.maximum(fewest, 0.1 * everything)
    flagged |= fitting & (spoken & (suited >= 0.95 * everything))[source]
    message = f"boxes are written as {other}, but {traits.title} needs {own}"
    convention = Convention(message, (other,), traits.normalised)
    return dict.fromkeys(np.flatnonzero(flagged).tolist(), convention)


def _without_counterexample(dataset: Dataset, layout: Layout) -> Mask:
    """Files that may be in this layout, by a test that is cheap enough for every box."""
    xyxy, counts = dataset.labels.boxes.xyxy, np.diff(dataset.first_box)
    if layout == "top-left":
        return np.full(len(counts), (xyxy[:, 2:] < xyxy[:, :2]).sum() >= _FEWEST_INVERTED)
    # The second corner lies beyond the first: width > centre or width > left, and so in y.
    factor = 3 if dataset.part.traits.layout == "center" else 2
    wrong = (xyxy[:, 2] < factor * xyxy[:, 0]) | (xyxy[:, 3] < factor * xyxy[:, 1])
    some = counts > 0
    misfits = np.zeros(len(counts), int)
    misfits[some] = np.add.reduceat(wrong, dataset.first_box[:-1][some], dtype=np.int32)
    possible: Mask = some & (misfits <= counts // 50)
    return possible
