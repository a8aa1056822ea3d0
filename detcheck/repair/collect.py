"""Reading a repaired dataset into plain objects, for export."""

from dataclasses import replace

import numpy as np

from detcheck.formats import format_named
from detcheck.formats.document import Document
from detcheck.model import paths
from detcheck.model.shapes import ClassDefinition, Collection, Picture, Shape
from detcheck.model.splits import split_names
from detcheck.model.tables import BoxFlag
from detcheck.repair import geometry
from detcheck.repair.loop import Cleaned
from detcheck.rules.scene import Scene


def collect(cleaned: Cleaned) -> list[Collection]:
    """One for each dataset. Images are where the workspace has them, until its scratch goes."""
    collections, kin = [], 0
    for judgement in cleaned.judgements:
        scene = judgement.scene
        collections.append(_collect(cleaned, scene, kin))
        kin += len(scene.entries) + len(scene.dataset.images.paths)
    return collections


def _collect(cleaned: Cleaned, scene: Scene, first_kin: int) -> Collection:
    dataset, workspace = scene.dataset, cleaned.workspace
    kin = (_kin(scene) + first_kin).tolist()
    collection = Collection(scene.traits.name, [], [], dict(dataset.part.extras))
    class_extras: dict[str, ClassDefinition] = {}
    opened, document = -1, None
    for entry in np.flatnonzero(dataset.usable).tolist():
        image, file = dataset.image_path(entry), int(scene.entries.file[entry])
        if file >= 0 and file != opened:
            data = workspace.read(dataset.files[file])
            opened, document = (
                file,
                format_named(scene.traits.name).open(data, dataset.part.keypoint_shape),
            )
            collection.extras = document.file_extras() | collection.extras
            _note_classes(scene, entry, document, class_extras)
        if file < 0 and not scene.frames.readable[entry]:
            continue
        width, height = (int(side) if side > 0 else 0 for side in scene.frames.size[entry])
        picture = Picture(
            image or _supposed_path(scene, entry),
            workspace.locate(image) if image and scene.frames.readable[entry] else None,
            width,
            height,
            split_names(scene.links.splits[entry]),
            [],
            kin[entry],
            labelled=file >= 0,
        )
        if file >= 0 and document:
            picture.extras = document.entry_extras(dataset.entry_in_file(entry))
            rows = dataset.boxes_of(entry)
            for box in rows[scene.boxes.flags[rows] & BoxFlag.MALFORMED == 0].tolist():
                shape = _in_pixels(scene, document.shape(dataset.place(box)), width, height)
                picture.shapes.append(
                    replace(shape, label=scene.vocabulary.name_of_box(box) or "text")
                )
        collection.pictures.append(picture)
    collection.classes = _classes(scene, class_extras)
    return collection


def _note_classes(
    scene: Scene, entry: int, document: Document, found: dict[str, ClassDefinition]
) -> None:
    """Keyed by name, with a mark before that of a placeholder, which may repeat a real one."""
    listed = scene.dataset.class_lists[scene.links.source[entry]]
    first_of_source = entry == 0 or scene.links.source[entry - 1] != scene.links.source[entry]
    extras = document.class_extras()
    for item in listed.classes if listed and (first_of_source or not found) else ():
        numbered = scene.traits.numbered_classes and item.word.lstrip("-").isdigit()
        definition = ClassDefinition(
            item.name,
            int(item.word) if numbered else None,
            item.placeholder,
            extras.get(item.word, {}),
        )
        found.setdefault("\0" * item.placeholder + item.name, definition)


def _classes(scene: Scene, listed: dict[str, ClassDefinition]) -> list[ClassDefinition]:
    if scene.traits.text:
        return [ClassDefinition("text")]
    names = scene.vocabulary.classes
    if scene.traits.numbered_classes and not listed:
        return [ClassDefinition(str(n), n) for n in range(max(map(int, names), default=-1) + 1)]
    return [*listed.values(), *(ClassDefinition(name) for name in names if name not in listed)]


def _in_pixels(scene: Scene, shape: Shape, width: int, height: int) -> Shape:
    if scene.traits.normalised and width:
        return geometry.scaled(shape, (width, height))
    if scene.traits.one_based:
        left, top, right, bottom = shape.box
        return replace(shape, box=(max(left - 1, 0), max(top - 1, 0), right, bottom))
    return shape


def _supposed_path(scene: Scene, entry: int) -> str:
    """Of an image that was not looked for."""
    source = scene.dataset.part.sources[scene.links.source[entry]]
    written: str = scene.entries.name[entry].replace("\\", "/")
    if not scene.traits.file_per_image:
        return paths.join(source.folder, written)
    stem = source.stems[
        entry - int(np.searchsorted(scene.links.source[: entry + 1], scene.links.source[entry]))
    ]
    name = paths.name_of(written)
    return paths.join(
        source.image_folders[0], name if paths.stem_of(name) == stem else f"{stem}.jpg"
    )


def _kin(scene: Scene) -> "np.typing.NDArray[np.int64]":
    """Equal for entries whose pictures are the same or nearly so."""
    content = scene.sightings.content
    parents = list(range(len(content) + len(scene.dataset.images.paths)))

    def root(item: int) -> int:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for (one, other), _ in scene.sightings.near_pairs(across_splits=False):
        low, high = sorted((root(int(content[one])), root(int(content[other]))))
        parents[high] = low
    return np.array(list(map(root, content.tolist())), np.int64)
