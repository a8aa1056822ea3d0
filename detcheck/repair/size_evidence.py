"""Was the image resized after labelling, or is its declared size wrong?"""

from collections import Counter, defaultdict

import numpy as np

from detcheck.model.options import SizeMismatch
from detcheck.rules.frames import size_text
from detcheck.rules.scene import Scene

Decision = tuple[SizeMismatch | None, str]  # None sets the image aside

_A_PIXEL_OR_TWO = 2
_SAME_SHAPE = 0.02
_MANY_BOXES = 20
_UNDECIDED = "it may be another picture; --size-mismatch rescale or keep-boxes decides"


def decide_sizes(
    scene: Scene, entries: list[int], forced: SizeMismatch | None
) -> dict[int, Decision]:
    frames = scene.frames
    declared, real = frames.declared, frames.real
    fits_declared, fits_real = frames.fits(declared), frames.fits(real)
    sizes = Counter(map(tuple, real[frames.known].tolist()))
    decisions: dict[int, Decision] = {}
    undecided = []
    votes: dict[tuple[object, ...], set[SizeMismatch]] = defaultdict(set)
    for entry in entries:
        shared = sizes[tuple(real[entry])] >= max(3, sizes.total() / 2)
        if np.abs(declared[entry] - real[entry]).max() <= _A_PIXEL_OR_TWO:
            decisions[entry] = "keep-boxes", "the size is off by a pixel or two"
        elif not scene.dataset.box_counts[entry]:
            decisions[entry] = "keep-boxes", "there are none to move"
        elif forced:
            decisions[entry] = forced, "--size-mismatch says so"
        elif fits_real[entry] and not fits_declared[entry]:
            decisions[entry] = "keep-boxes", "the boxes fit the real size and not the declared one"
            for key in _kinds(scene, entry):
                votes[key].add("keep-boxes")
        elif not (_same_shape(scene, entry) or (shared and not _swapped(scene, entry))):
            undecided.append((entry, False))
        elif fits_declared[entry] and not fits_real[entry]:
            sign = (
                "has the same shape"
                if _same_shape(scene, entry)
                else "has the dataset's usual size"
            )
            decisions[entry] = (
                "rescale",
                f"the boxes fit just the declared size, and the image {sign}",
            )
            for key in _kinds(scene, entry):
                votes[key].add("rescale")
        else:
            undecided.append((entry, True))
    _vote_on_enlargements(scene, [entry for entry, resized in undecided if resized], votes)
    for entry, looks_resized in undecided:
        verdicts = set().union(*(votes[key] for key in _kinds(scene, entry)))
        decisions[entry] = None, _UNDECIDED
        if verdicts == {"rescale"} and looks_resized and fits_declared[entry]:
            decisions[entry] = "rescale", "the dataset's images with the same sizes were resized"
        elif verdicts == {"keep-boxes"} and fits_real[entry]:
            size = size_text(declared[entry])
            decisions[entry] = "keep-boxes", f"other images show {size} to be wrongly declared"
    return decisions


def _kinds(scene: Scene, entry: int) -> list[tuple[object, ...]]:
    """Images are alike in their fault if they share the declared size, or the real one."""
    frames = scene.frames
    return [("declared", *frames.declared[entry]), ("real", *frames.real[entry])]


def _same_shape(scene: Scene, entry: int) -> bool:
    (width, height), real = scene.frames.declared[entry], scene.frames.real[entry]
    scale = real[0] / width
    return bool(abs(height * scale - real[1]) <= max(1.5, _SAME_SHAPE * real[1]))


def _swapped(scene: Scene, entry: int) -> bool:
    """A turned image, which no rescaling mends."""
    return bool((scene.frames.declared[entry] == scene.frames.real[entry, ::-1]).all())


def _vote_on_enlargements(
    scene: Scene, entries: list[int], votes: dict[tuple[object, ...], set[SizeMismatch]]
) -> None:
    """Boxes always fit an enlarged image, but so many do not crowd into its top-left by chance."""
    frames = scene.frames
    fits = frames.fits(frames.declared)
    groups = defaultdict(list)
    for entry in entries:
        if fits[entry] and frames.declared[entry].prod() <= 0.6 * frames.real[entry].prod():
            groups[_kinds(scene, entry)[1]].append(entry)
    for key, group in groups.items():
        if len(group) >= 3 and scene.dataset.box_counts[group].sum() >= _MANY_BOXES:
            votes[key].add("rescale")
