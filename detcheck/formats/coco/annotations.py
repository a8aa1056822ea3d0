"""Reading a run of COCO annotations into columns."""

import re
from dataclasses import dataclass
from itertools import chain
from math import inf, isfinite, nan
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import xxhash

from detcheck.formats.builder import NO_BOX
from detcheck.formats.coco.outline import item_starts, lines_at, loads, split_items
from detcheck.formats.jsontext import to_number, to_numbers
from detcheck.formats.polygons import measure
from detcheck.model.tables import Annotations, Boxes, BoxFlag, Floats, Note, Rows

Id = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

_COMPRESSED_COUNTS = re.compile(r"(?:[P-o]{0,6}[0-O])+")
_MOST_MASK_PIXELS = 2**32 - 1  # pycocotools counts in 32 bits


class _Annotation(msgspec.Struct, gc=False):
    id: Id
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    area: float = -inf  # which JSON cannot spell, so it marks an absent key
    iscrowd: Id = -1
    segmentation: list[list[float]] | dict[str, Any] | None = None


_decode_all = msgspec.json.Decoder(list[_Annotation]).decode
_decode_one = msgspec.json.Decoder(_Annotation).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass
class Run:
    boxes: Boxes  # with no entries yet, and lines counted from 0 at the start of the run
    words: list[str]
    annotations: Annotations
    image_ids: Rows
    notes: list[Note]
    newlines: int
    other_task: int = 0  # records that are captions or panoptic segments


def read_run(text: bytes, fast: bool = True) -> Run:
    """`text` is annotations with the commas between them."""
    array = b"[" + text + b"]"
    newlines = text.count(b"\n")
    try:
        if not fast:
            raise msgspec.DecodeError
        records = _decode_all(array)
        starts = item_starts(array, _decode_items(array), 1) if newlines else [0] * len(records)
        return _columns(records, lines_at(array * bool(newlines), starts, 0), {}, [], newlines)
    except msgspec.DecodeError:
        spans = split_items(array)
    lines = lines_at(array, [start for start, _ in spans], 0)
    records, flags, notes, other_task = [], {}, [], 0
    for index, (start, end) in enumerate(spans):
        try:
            if not fast:
                raise msgspec.DecodeError
            records.append(_decode_one(array[start:end]))
        except msgspec.DecodeError:
            value = loads(array[start:end])
            record, flags[index], problems = _convert(value)
            records.append(record)
            notes += [Note(rule, 0, text, int(lines[index]), box=index) for rule, text in problems]
            other_task += _is_other_task(value)
    run = _columns(records, lines, flags, notes, newlines)
    run.other_task = other_task
    return run


def id_word(value: object) -> str:
    """One spelling for 1, 1.0 and "1"."""
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", value):
        return str(int(value))
    number = to_number(value)
    if number is not None and isfinite(number) and number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    return "" if value is None else str(value)


def id_key(value: object) -> int:
    """An id as 64 bits. One that is no such number becomes a negative hash."""
    word = id_word(value)
    if re.fullmatch("-?[0-9]{1,19}", word) and abs(int(word)) < 2**63:
        return int(word)
    return -(2**62) - (xxhash.xxh3_64_intdigest(ascii(word).encode()) >> 2)


def is_text_id(key: int) -> bool:
    return key <= -(2**62)


def is_flat_polygon(segmentation: object) -> bool:
    return isinstance(segmentation, list) and bool(to_numbers(segmentation))


def compressed(mask: dict[str, Any]) -> dict[str, Any] | None:
    """A run-length mask as pycocotools takes it; None if damaged, as it trusts its input."""
    size, counts = mask.get("size"), mask.get("counts")
    if not isinstance(size, list) or [type(side) for side in size] != [int, int]:
        return None
    if min(size) <= 0 or size[0] * size[1] > _MOST_MASK_PIXELS:
        return None
    if isinstance(counts, str):
        return {"size": size, "counts": counts} if _COMPRESSED_COUNTS.fullmatch(counts) else None
    if not isinstance(counts, list) or not all(type(run) is int and run >= 0 for run in counts):
        return None
    if sum(counts) != size[0] * size[1]:
        return None
    from pycocotools import mask as masks

    packed: dict[str, Any] = masks.frPyObjects({"size": size, "counts": counts}, *size)
    return {"size": size, "counts": packed["counts"].decode()}


def mask_bounds(mask: dict[str, Any]) -> tuple[float, ...] | None:
    packed = compressed(mask)
    if packed is None:
        return None
    from pycocotools import mask as masks

    x, y, width, height = masks.toBbox(packed).tolist()
    return x, y, x + width, y + height


def _is_other_task(value: object) -> bool:
    keys = value.keys() if isinstance(value, dict) else set()
    return "bbox" not in keys and bool(keys & {"caption", "segments_info", "question", "answers"})


def _convert(value: object) -> tuple[_Annotation, int, list[tuple[str, str]]]:
    """Any JSON value as an annotation, with its flags and the rules that it breaks."""
    fields: dict[str, Any] = value if isinstance(value, dict) else {}
    problems = []
    box, segmentation = to_numbers(fields.get("bbox")), fields.get("segmentation")
    record = _Annotation(
        id_key(fields.get("id")),
        id_key(fields.get("image_id")),
        id_word(fields.get("category_id")),  # type: ignore[arg-type]
        (box[0], box[1], box[2], box[3]) if box and len(box) == 4 else NO_BOX,
    )
    flags = BoxFlag.NO_ID * is_text_id(record.id)
    if not box or len(box) != 4:
        reason = "`bbox` is not four numbers" if fields else "the annotation is not an object"
        return record, BoxFlag.MALFORMED | flags, [("record-malformed", reason)]
    if fields.get("id") is None:
        problems.append(("record-malformed", "the annotation has no `id`"))
    if fields.get("area") is not None:
        area = to_number(fields["area"])
        record.area = nan if area is None or area == -inf else area
    if fields.get("iscrowd") is not None:
        record.iscrowd = int(fields["iscrowd"] not in (0, "0", "", "false", "False"))
    if is_flat_polygon(segmentation):
        segmentation = [segmentation]
        problems.append(("label-syntax", "a polygon lacks its outer list: write [[x, y, ...]]"))
    spelled = [fields.get("area"), fields.get("iscrowd"), *fields["bbox"]]
    if isinstance(segmentation, list):
        polygons = [to_numbers(polygon) for polygon in segmentation]
        record.segmentation = [polygon or [] for polygon in polygons if polygon is not None]
        flags |= BoxFlag.BAD_MASK * (None in polygons)
        spelled += chain.from_iterable(p for p in segmentation if isinstance(p, list))
    elif isinstance(segmentation, dict):
        record.segmentation = segmentation
    elif segmentation:
        flags |= BoxFlag.BAD_MASK
    spelled += [fields.get(key) for key in ("image_id", "category_id")]
    numeric = any(isinstance(item, str) and to_number(item) is not None for item in spelled)
    if numeric or isinstance(fields.get("id"), str):
        flags |= BoxFlag.STRING_NUMBER
    return record, flags, problems


def _columns(
    records: list[_Annotation], lines: Rows, known: dict[int, int], notes: list[Note], newlines: int
) -> Run:
    count = len(records)

    def column(name: str, dtype: Any) -> Any:
        return np.fromiter(map(attrgetter(name), records), dtype, count)

    numbers = chain.from_iterable(map(attrgetter("bbox"), records))
    xyxy = np.fromiter(numbers, np.float64, 4 * count).reshape(-1, 4)
    with np.errstate(all="ignore"):
        xyxy[:, 2:] += xyxy[:, :2]
    area, crowd = column("area", np.float64), column("iscrowd", np.int64)
    outline, flags = _measure_masks(records)
    flags[area == -inf] |= BoxFlag.NO_AREA
    flags[crowd < 0] |= BoxFlag.NO_ISCROWD
    flags[crowd > 0] |= BoxFlag.CROWD
    for index, own in known.items():
        flags[index] |= own
    categories = [record.category_id for record in records]
    words = {category: index for index, category in enumerate(dict.fromkeys(categories))}
    label = np.fromiter(map(words.__getitem__, categories), np.int32, count)
    boxes = Boxes(np.zeros(count, np.int32), lines, xyxy, label, flags)
    annotations = Annotations(column("id", np.int64), area, outline)
    image_ids = column("image_id", np.int64)
    return Run(boxes, list(map(str, words)), annotations, image_ids, notes, newlines)


def _measure_masks(records: list[_Annotation]) -> tuple[Floats, Any]:
    outline = np.full((len(records), 4), nan)
    flags = np.zeros(len(records), np.uint32)
    owners: list[int] = []
    polygons: list[list[float]] = []
    for index, record in enumerate(records):
        segmentation = record.segmentation
        if not segmentation:
            continue
        if isinstance(segmentation, list):
            owners += [index] * len(segmentation)
            polygons += segmentation
        elif found := mask_bounds(segmentation):
            outline[index], flags[index] = found, BoxFlag.RUN_LENGTH
        else:
            flags[index] = BoxFlag.BAD_MASK
    if polygons:
        sizes = np.fromiter(map(len, polygons), np.int64, len(polygons))
        numbers = np.fromiter(chain.from_iterable(polygons), np.float64, int(sizes.sum()))
        bounds, faults = measure(numbers, sizes, text=False)
        bounds[faults & BoxFlag.BAD_POLYGON != 0] = nan
        rows, starts = np.unique(owners, return_index=True)
        flags[rows] = np.bitwise_or.reduceat(faults, starts)
        outline[rows, :2] = np.fmin.reduceat(bounds[:, :2], starts)
        outline[rows, 2:] = np.fmax.reduceat(bounds[:, 2:], starts)
    return outline, flags
