"""Editing a COCO file."""

import json
import re
from collections import defaultdict
from functools import cached_property
from math import isfinite
from typing import Any

from detcheck.formats import jsontext
from detcheck.formats.coco.annotations import (
    compressed,
    id_key,
    id_word,
    is_flat_polygon,
    is_text_id,
)
from detcheck.formats.coco.outline import Outline
from detcheck.formats.document import BOM_BYTES, Document, Span, plain_number, same_number
from detcheck.formats.jsontext import to_number, to_numbers
from detcheck.model.dataset import Place
from detcheck.model.shapes import Polygon, Shape

_ANNOTATION_KEYS = "id image_id category_id bbox area iscrowd segmentation keypoints num_keypoints"
_IMAGE_KEYS = ("id", "file_name", "width", "height")
_FLAT_POLYGON = re.compile(rb'"segmentation"\s*:\s*\[\s*[^\s\[\]]')


class _Array:
    """The images, annotations or categories."""

    def __init__(self, data: bytes, spans: list[Span]) -> None:
        self._data, self.spans = data, spans
        self._edited: dict[int, str] = {}
        self.dropped: set[int] = set()

    def text(self, index: int) -> str:
        return self._edited.get(index) or self._data[slice(*self.spans[index])].decode()

    def __getitem__(self, index: int) -> dict[str, Any]:
        record = json.loads(self.text(index))
        return record if isinstance(record, dict) else {}

    def merge(self, index: int, fields: dict[str, Any]) -> None:
        if fields:
            self._edited[index] = jsontext.patch(self.text(index), self[index] | fields)

    def edits(self) -> dict[Span, str]:
        cuts = jsontext.removals(self.spans, self.dropped, sorted(self.dropped))
        kept = {self.spans[i]: text for i, text in self._edited.items() if i not in self.dropped}
        return kept | dict.fromkeys(cuts, "")


class CocoDocument(Document):
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._outline = outline = Outline(data)
        self._images = _Array(data, outline.spans(outline.top.images or []))
        self._annotations = _Array(data, outline.spans(outline.top.annotations or []))
        self._categories = _Array(data, outline.spans(outline.top.categories or []))
        self._other_edits: dict[Span, str] = {}
        self._new_ids = 0

    def shape(self, place: Place) -> Shape:
        record = self._annotations[place.record]
        x, y, width, height = to_numbers(record["bbox"]) or []
        segmentation = record.get("segmentation")
        points = to_numbers(record.get("keypoints")) or []
        return Shape(
            (x, y, x + width, y + height),
            id_word(record.get("category_id")),
            polygons=_polygons(segmentation),
            mask=compressed(segmentation) if isinstance(segmentation, dict) else None,
            keypoints=tuple(zip(points[::3], points[1::3], points[2::3], strict=False)),
            area=to_number(record["area"]) if "area" in record else None,
            crowd=_is_set(record.get("iscrowd")),
            extras={k: v for k, v in record.items() if k not in _ANNOTATION_KEYS.split()},
        )

    def record_text(self, place: Place) -> str:
        return self._annotations.text(place.record)

    def update(self, place: Place, shape: Shape) -> None:
        old, record = self.shape(place), self._annotations[place.record]
        left, top, right, bottom = shape.box
        fields: dict[str, Any] = {
            "bbox": _merged(record["bbox"], [left, top, right - left, bottom - top])
        }
        for axis in (0, 1):
            _keep_inside(fields["bbox"], axis, shape.box[axis + 2])
        if shape.label != old.label:
            fields["category_id"] = _id_value(shape.label)
        if shape.area is not None and not (old.area and same_number(shape.area, old.area)):
            fields["area"] = plain_number(shape.area)
        if shape.keypoints != old.keypoints:
            numbers = [value for point in shape.keypoints for value in point]
            fields["keypoints"] = _merged(record["keypoints"], numbers)
        if shape.mask != old.mask:
            fields["segmentation"] = _mask_like(record["segmentation"], shape.mask)
        elif shape.polygons != old.polygons or (record.get("segmentation") and _is_bare(shape)):
            fields["segmentation"] = _written(record["segmentation"], old.polygons, shape.polygons)
        self._annotations.merge(place.record, fields)

    def drop(self, place: Place) -> None:
        self._annotations.dropped.add(place.record)

    def tidy(self) -> None:
        if self._outline.marked:
            self._other_edits[0, len(BOM_BYTES)] = ""
        for index, span in enumerate(self._annotations.spans):
            if _FLAT_POLYGON.search(self._data, *span):
                segmentation = self._annotations[index].get("segmentation")
                if is_flat_polygon(segmentation):
                    self._annotations.merge(index, {"segmentation": [segmentation]})

    def complete(self, place: Place, rule: str) -> None:
        record = self._annotations[place.record]
        fields: dict[str, Any] = {}
        if rule == "value-type":
            fields = _as_numbers(record, ("id", "image_id", "category_id"))
            numeric = ("bbox", "area", "keypoints", "segmentation")
            fields |= {key: _unquoted(record[key]) for key in numeric if key in record}
            if isinstance(record.get("iscrowd"), str):
                fields["iscrowd"] = int(_is_set(record["iscrowd"]))
        elif rule == "field-missing" and record.get("iscrowd") is None:
            fields["iscrowd"] = 0
        if rule in ("id-zero", "id-duplicate") or is_text_id(id_key(record.get("id"))):
            self._new_ids += 1
            fields["id"] = self._highest_id + self._new_ids
        self._annotations.merge(place.record, fields)

    def complete_entry(self, entry: int, rule: str, image: str) -> None:
        if entry >= 0:
            self._images.merge(entry, _as_numbers(self._images[entry], ("id", "width", "height")))
        elif rule == "field-missing":
            start = self._data.index(b"{") + 1
            self._other_edits[start, start] = '"info": {}, '
        else:
            self._mend_categories(rule)

    def entry_text(self, entry: int) -> str:
        return self._images.text(entry)

    def drop_entry(self, entry: int) -> None:
        self._images.dropped.add(entry)

    def set_name(self, entry: int, name: str) -> None:
        self._images.merge(entry, {"file_name": name})

    def set_size(self, entry: int, width: int, height: int) -> None:
        self._images.merge(entry, {"width": width, "height": height})

    def rename_class(self, word: str, name: str) -> None:
        for index in range(len(self._categories.spans)):
            if id_word(self._categories[index].get("id")) == word:
                self._categories.merge(index, {"name": name})

    def entry_extras(self, entry: int) -> dict[str, Any]:
        return {k: v for k, v in self._images[entry].items() if k not in _IMAGE_KEYS}

    def class_extras(self) -> dict[str, dict[str, Any]]:
        records = (self._categories[index] for index in range(len(self._categories.spans)))
        return {
            id_word(record.get("id")): {k: v for k, v in record.items() if k not in ("id", "name")}
            for record in records
        }

    def file_extras(self) -> dict[str, Any]:
        top = self._outline.top
        found = {"info": top.info, "licenses": top.licenses}
        return {key: self._outline.value(item) for key, item in found.items() if len(item)}

    def dump(self) -> bytes:
        edits = self._other_edits.copy()
        for array in (self._images, self._annotations, self._categories):
            edits |= array.edits()
        pieces: list[bytes | memoryview] = []
        position, data = 0, memoryview(self._data)
        for (start, end), text in sorted(edits.items()):
            pieces += [data[position:start], text.encode(errors="backslashreplace")]
            position = end
        return b"".join([*pieces, data[position:]])

    @cached_property
    def _highest_id(self) -> int:
        """Of any "id" in the file, which is quicker to find than that of the annotations."""
        written = re.findall(rb'"id"\s*:\s*"?\s*([0-9]{1,18})', self._data)
        return max(map(int, written), default=0)

    def _mend_categories(self, rule: str) -> None:
        names: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for index in range(len(self._categories.spans)):
            record = self._categories[index]
            same_id = names[id_word(record.get("id"))]
            if rule == "value-type":
                self._categories.merge(index, _as_numbers(record, ("id",)))
            elif record.get("id") is None if rule == "record-malformed" else record in same_id:
                self._categories.dropped.add(index)
            same_id.append(record)


def _is_set(flag: object) -> bool:
    return flag not in (None, 0, "0", "", "false", "False")


def _is_bare(shape: Shape) -> bool:
    return not shape.polygons and not shape.mask


def _polygons(segmentation: object) -> tuple[Polygon, ...]:
    """One that is not pairs of numbers is read as having no points."""
    if not isinstance(segmentation, list):
        return ()
    lists = [segmentation] if is_flat_polygon(segmentation) else segmentation
    found = (to_numbers(polygon) or [] for polygon in lists)
    return tuple(tuple(zip(n[::2], n[1::2], strict=True)) if len(n) % 2 == 0 else () for n in found)


def _written(
    segmentation: Any, old: tuple[Polygon, ...], new: tuple[Polygon, ...]
) -> list[list[Any]]:
    lists = [segmentation] if is_flat_polygon(segmentation) else segmentation
    as_written = dict(zip(old, lists, strict=True)) if old else {}
    written = []
    for index, polygon in enumerate(new):
        numbers = [value for point in polygon for value in point]
        like = lists[index] if len(old) == len(new) and isinstance(lists[index], list) else []
        written.append(as_written.get(polygon) or _merged(like, numbers))
    return written


def _mask_like(written: dict[str, Any], mask: dict[str, Any] | None) -> Any:
    """With its counts as a list if they were one, since crowd masks are read that way."""
    if mask is None:
        return []
    if isinstance(written["counts"], str):
        return written | mask
    import numpy as np
    from pycocotools import mask as masks

    pixels = masks.decode(mask).ravel(order="F")
    edges = np.flatnonzero(np.diff(pixels, prepend=0))
    return written | {"size": mask["size"], "counts": np.diff([0, *edges, len(pixels)]).tolist()}


def _merged(written: list[Any], numbers: list[float]) -> list[Any]:
    """The new numbers, each as it was written if it has not changed."""
    olds = written if len(written) == len(numbers) else [None] * len(numbers)
    return [
        old if old is not None and abs((to_number(old) or 0.0) - new) < 1e-9 else plain_number(new)
        for old, new in zip(olds, numbers, strict=True)
    ]


def _keep_inside(bbox: list[Any], axis: int, end: float) -> None:
    """Rounding must not carry x + width past an edge that the box was clipped to."""
    start, side = to_number(bbox[axis]) or 0.0, to_number(bbox[axis + 2]) or 0.0
    if float(end).is_integer() and start + side > end:
        bbox[axis + 2] = plain_number(side - 1e-6)


def _id_value(word: str) -> int | str:
    return word if is_text_id(id_key(word)) else int(word)


def _as_numbers(record: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    words = {key: id_word(record[key]) for key in keys if isinstance(record.get(key), str)}
    return {key: _unquoted(_id_value(word)) for key, word in words.items()}


def _unquoted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unquoted, value))
    number = to_number(value) if isinstance(value, str) else None
    return value if number is None else plain_number(number, 15) if isfinite(number) else number
