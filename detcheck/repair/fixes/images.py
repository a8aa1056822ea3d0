"""Fixes that make an image and its label agree."""

from dataclasses import replace
from functools import partial
from math import isfinite

import numpy as np

from detcheck.formats.document import Document
from detcheck.images.formats import EXTENSION_FORMATS
from detcheck.model import paths
from detcheck.model.dataset import Place
from detcheck.model.findings import Change
from detcheck.model.shapes import Shape
from detcheck.repair import geometry
from detcheck.repair.editor import Editor
from detcheck.repair.fixes.registry import fixes, fixes_all
from detcheck.repair.lists import listed_name
from detcheck.repair.pictures import Rewrite
from detcheck.repair.size_evidence import decide_sizes
from detcheck.rules import conventions
from detcheck.rules.frames import size_text
from detcheck.rules.images import lost_share
from detcheck.rules.registry import Hit

_LITTLE = 0.01  # of an image's pixels


@fixes("image-truncated")
def complete_or_set_aside(editor: Editor, rule: str, hit: Hit) -> None:
    from detcheck.images.rewrite import completed

    scene = editor.scene
    users = np.flatnonzero(scene.links.image == scene.links.image[hit.entry]).tolist()
    harmless = lost_share(scene, hit.entry) < _LITTLE and not any(
        _loses_box(editor, e) for e in users
    )
    if harmless and (hit.file, rule) not in editor.pictures.tried:
        rewrite_image(editor, rule, hit, completed, "completed it, as no box is affected")
    else:
        for entry in users:
            editor.set_aside(entry, rule, hit.message)


@fixes("image-exif-rotated")
def settle_orientation(editor: Editor, rule: str, hit: Hit) -> None:
    from detcheck.images.rewrite import upright, without_orientation

    if editor.scene.frames.follows_stored[hit.entry]:
        rewrite_image(editor, rule, hit, without_orientation, "removed the tag")
    else:
        rewrite_image(editor, rule, hit, upright, "turned the pixels")


@fixes("image-format-mismatch")
def encode_as_named(editor: Editor, rule: str, hit: Hit) -> None:
    from detcheck.images.rewrite import encoded_as

    format = EXTENSION_FORMATS[paths.extension_of(hit.file or "")]
    rewrite_image(editor, rule, hit, partial(encoded_as, format=format), f"encoded it as {format}")


@fixes("image-mode")
def convert_to_rgb(editor: Editor, rule: str, hit: Hit) -> None:
    from detcheck.images.rewrite import as_rgb

    if "rgb" in editor.scene.policy.needs:
        rewrite_image(editor, rule, hit, as_rgb, "converted it to RGB")


@fixes("image-name-mismatch")
def write_real_name(editor: Editor, rule: str, hit: Hit) -> None:
    scene, entry = editor.scene, hit.entry
    if hit.listing >= 0:
        for row in scene.sightings.listings[entry]:
            if editor.dataset.listings.naming[row]:
                editor.rewrite_listing(row, listed_name(editor.dataset, row), rule, hit.message)
    elif scene.entries.name[entry]:
        set_name(editor, entry, rule, hit.message)
    elif not editor.options.in_place:
        path = editor.dataset.files[entry]
        renamed = paths.join(paths.parent(path), scene.links.remark[entry])
        editor.record(rule, path, "changed", hit.message, entry, path, renamed)
        editor.workspace.move(path, renamed)
        editor.held_entries.add(entry)


@fixes("image-size-missing")
def write_real_size(editor: Editor, rule: str, hit: Hit) -> None:
    if editor.scene.frames.known[hit.entry]:
        _set_size(editor, hit.entry, rule, hit.message)


@fixes_all("coords-convention")
def convert_coordinates(editor: Editor, rule: str, hits: list[Hit]) -> None:
    scene, dataset = editor.scene, editor.dataset
    for hit in hits:
        file, convention = hit.other, scene.conventions[hit.other]
        readings = convention.readings
        if editor.options.coords and len(readings) != 1:
            readings = (conventions.Reading(editor.options.coords, convention.normalised),)
        entries = [e for e in range(*dataset.first_entry[file : file + 2]) if e not in editor.aside]
        in_other_units = convention.normalised != scene.traits.normalised
        sized = [
            not in_other_units or scene.frames.size[e, 0] > 0
            for e in entries
            if dataset.box_counts[e]
        ]
        if file in editor.held_files or not all(sized):
            continue
        editor.held_files.add(file)
        for entry in filter(dataset.box_counts.__getitem__, entries):
            if len(readings) == 1:
                _convert(editor, entry, rule, readings[0])
            else:
                fit = " or ".join(map(str, readings)) or "no known convention"
                editor.set_aside(
                    entry, rule, f"{hit.message}; they fit {fit}, and --coords decides"
                )


@fixes_all("image-size-mismatch")
def reconcile_sizes(editor: Editor, rule: str, hits: list[Hit]) -> None:
    entries = [hit.entry for hit in hits if editor.is_open(hit.entry)]
    decisions = decide_sizes(editor.scene, entries, editor.options.size_mismatch)
    for hit in (hit for hit in hits if hit.entry in decisions):
        action, why = decisions[hit.entry]
        if action is None:
            editor.set_aside(hit.entry, rule, f"{hit.message}; {why}")
            continue
        if action == "rescale":
            _rescale(editor, hit.entry, rule, f"rescaled: {hit.message}, and {why}")
        verb = "rescaled the labels" if action == "rescale" else "kept the boxes"
        _set_size(editor, hit.entry, rule, f"{hit.message}; {verb}, since {why}")
        editor.held_entries.add(hit.entry)


def rewrite_image(editor: Editor, rule: str, hit: Hit, rewrite: Rewrite, done: str) -> None:
    if not editor.options.in_place and hit.file:
        path = editor.workspace.origin(hit.file)
        change = Change(rule, path, "changed", None, None, f"{hit.message}; {done}", image=path)
        editor.pictures.queue(hit.file, rewrite, change)


def set_name(editor: Editor, entry: int, rule: str, reason: str) -> None:
    index, name = editor.dataset.entry_in_file(entry), editor.scene.links.remark[entry]
    editor.edit_file(editor.file_of(entry), rule, reason, lambda d: d.set_name(index, name), entry)


def _set_size(editor: Editor, entry: int, rule: str, reason: str) -> None:
    index = editor.dataset.entry_in_file(entry)
    width, height = map(int, editor.scene.frames.real[entry])
    file = editor.file_of(entry)
    editor.edit_file(file, rule, reason, lambda d: d.set_size(index, width, height), entry)
    if editor.scene.frames.mismatch[entry]:
        _resize_masks(editor, entry, rule, reason)


def _resize_masks(editor: Editor, entry: int, rule: str, reason: str) -> None:
    """A run-length mask covers the whole image, so it must have the image's size."""
    frames = editor.scene.frames
    width, height = map(int, frames.real[entry])
    for box in editor.sound_boxes(entry):
        shape = editor.shape(box)
        if shape.mask and shape.mask["size"] == frames.declared[entry, ::-1].tolist():
            editor.update(
                box,
                rule,
                reason,
                replace(shape, mask=geometry.resized_mask(shape.mask, width, height)),
            )


def _rescale(editor: Editor, entry: int, rule: str, reason: str) -> None:
    frames, one_based = editor.scene.frames, editor.scene.traits.one_based
    x, y = (frames.real[entry] / frames.declared[entry]).tolist()

    def rescale(document: Document, place: Place) -> None:
        old = document.shape(place)
        if all(map(isfinite, old.box)):
            shape = geometry.scaled(old, (x, y))
            whole = one_based and all(float(value).is_integer() for value in old.box)
            document.update(place, _in_whole_pixels(shape) if whole else shape)
            document.scale_parts(place, (x, y))

    for box in editor.sound_boxes(entry):
        editor.edit(box, rule, reason, rescale)


def _convert(editor: Editor, entry: int, rule: str, reading: conventions.Reading) -> None:
    traits, size = editor.scene.traits, editor.scene.frames.size[entry]
    reason = f"converted from {reading}"
    x, y = 1.0, 1.0
    if reading.normalised != traits.normalised:
        x, y = (size if reading.normalised else 1 / size).tolist()
        reason += f" of a {size_text(size)} image"
    for box in editor.sound_boxes(entry):
        old = editor.shape(box)
        if not all(map(isfinite, old.box)):
            continue
        numbers = conventions.to_numbers(np.array(old.box), traits.layout)
        corners = tuple(conventions.to_corners(numbers, reading.layout).tolist())
        shape = geometry.scaled(replace(old, box=corners), (x, y))
        # A converter may have left polygons or keypoints in the format's own units.
        points = [point for polygon in old.polygons for point in polygon]
        if _are_fractions(points) != reading.normalised:
            shape = replace(shape, polygons=old.polygons)
        if _are_fractions([point[:2] for point in old.keypoints]) != reading.normalised:
            shape = replace(shape, keypoints=old.keypoints)
        if old.area is not None:
            shape = replace(shape, area=geometry.area_of(shape))
        editor.update(box, rule, reason, _in_whole_pixels(shape) if traits.one_based else shape)
    if reading.normalised and editor.scene.frames.mismatch[entry]:
        _set_size(editor, entry, rule, "fractions hold for the image's real size")


def _are_fractions(points: list[tuple[float, float]]) -> bool:
    return all(abs(value) <= 1.5 for point in points for value in point)


def _in_whole_pixels(shape: Shape) -> Shape:
    """As VOC writes them, from 1."""
    left, top, right, bottom = shape.box
    lifted = (1 if 0 <= left < 1 else left, 1 if 0 <= top < 1 else top)
    ends = (
        max(right, 1.1) if right > left else right,
        max(bottom, 1.1) if bottom > top else bottom,
    )
    return geometry.rounded(replace(shape, box=(*lifted, *ends)))


def _loses_box(editor: Editor, entry: int) -> bool:
    """Whether a box reaches the part of a truncated image that is lost."""
    scene, frames = editor.scene, editor.scene.frames
    boxes = scene.boxes.xyxy[editor.dataset.boxes_of(entry)]
    if not lost_share(scene, entry) or not len(boxes):
        return False
    if frames.mismatch[entry] or not scene.judged[entry]:
        return True
    if scene.traits.normalised:
        boxes = boxes * np.tile(frames.size[entry], 2)
    orientation = 1 if frames.follows_stored[entry] else int(frames.orientation[entry])
    low, high = np.fmin(boxes[:, :2], boxes[:, 2:]), np.fmax(boxes[:, :2], boxes[:, 2:])
    if orientation >= 5:
        low, high = low[:, ::-1], high[:, ::-1]
    mirrored = [orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7)]
    right, bottom = np.where(mirrored, frames.stored[entry] - low, high).T
    facts = editor.dataset.images.facts[scene.links.image[entry]]
    in_strip = (bottom > facts["lost_y"]) & (right > facts["lost_x"])
    below = bottom.clip(max=facts["height"]) > facts["lost_y"] + facts["lost_rows"]
    return bool((in_strip | below).any())
