"""Reading a PaddleOCR label file into tables."""

import json
import re
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from detcheck.formats.base import Spread
from detcheck.formats.builder import BOM, Builder
from detcheck.formats.jsontext import to_numbers
from detcheck.model import limits
from detcheck.model.tables import BoxFlag, EntryFlag, Labels, Note
from detcheck.runtime.files import Unreadable, decode, read_bytes

TEXT = "text"

_SLICE_BYTES = 1 << 20
_BYTES_A_SECOND = 25e6
_PARTS = re.compile(r"(.*?)(\s+)(\[\s*(?:\{.*|\]\s*))", re.S)


class Entry(NamedTuple):
    """A line in its three parts."""

    name: str
    gap: str
    records: str


class _Ordinary(msgspec.Struct, gc=False):
    transcription: str
    points: list[tuple[float, float]]


_decode_ordinary = msgspec.json.Decoder(list[_Ordinary]).decode


def read_file(path: str, spread: Spread) -> Labels:
    try:
        return read_content(read_bytes(path, limits.SPLIT_LABEL_BYTES), spread)
    except Unreadable as error:
        builder = Builder()
        builder.start_file()
        builder.add_unreadable(error)
        return builder.finish()


def read_content(data: bytes, spread: Spread) -> Labels:
    if not data.isascii():
        decode(data)
    slices: list[tuple[bytes, int]] = []
    start, line = 0, 1
    while start < len(data) or not slices:
        end = data.find(b"\n", start + _SLICE_BYTES) + 1 or len(data)
        slices.append((data[start:end], line))
        line += data.count(b"\n", start, end) + data.count(b"\r", start, end)
        line -= data.count(b"\r\n", start, end)
        start = end
    seconds = len(data) / _BYTES_A_SECOND
    return _as_one_file(list(spread(read_slice, slices, title="labels", seconds=seconds)))


def read_slice(piece: tuple[bytes, int], fast: bool = True) -> Labels:
    data, first_line = piece
    builder = Builder(text=True)
    builder.start_file()
    for line, content in enumerate(data.splitlines(), first_line):
        text = content.decode()
        if text.startswith(BOM):
            text = text.lstrip(BOM)
            message = "starts with a byte order mark, which becomes part of the image's name"
            builder.note("label-syntax", message, line)
        if not text.strip():
            builder.note("label-syntax", "has a blank line", line, need="no-blank-lines")
        elif not (fast and _add_ordinary(builder, text, line)):
            _add_any(builder, text, line)
    return builder.finish()


def split_entry(text: str) -> Entry | None:
    name, tab, records = text.partition("\t")
    if tab and records[:1] != "\t":
        return Entry(name, tab, records)
    parts = _PARTS.fullmatch(text) if len(text) < limits.LINE_BYTES else None
    return Entry(*parts.groups()) if parts else None


def image_name(written: str) -> str:
    """A JSON list names several pictures with the same labels, of which training takes one."""
    if written.startswith('["'):
        try:
            return str(json.loads(written)[0])
        except (ValueError, RecursionError):
            pass
    return written


def points_of(record: object) -> list[float] | None:
    """x, y, x, y... of a record that has a list of pairs of numbers."""
    points = record.get("points") if isinstance(record, dict) else None
    if not isinstance(points, list) or not all(isinstance(p, list) and len(p) == 2 for p in points):
        return None
    return to_numbers(list(chain.from_iterable(points)))


def _add_ordinary(builder: Builder, text: str, line: int) -> bool:
    name, _, written = text.partition("\t")
    if written[:1] != "[" or name[:1] == "[" or len(text) > limits.LINE_BYTES:
        return False
    try:
        records = _decode_ordinary(written)
    except (msgspec.DecodeError, RecursionError):
        return False
    builder.add_entry(name, line=line)
    polygons = [record.points for record in records]
    numbers = list(chain.from_iterable(chain.from_iterable(polygons)))
    builder.add_polygons((line,) * len(records), TEXT, numbers, [2 * len(p) for p in polygons])
    return True


def _add_any(builder: Builder, text: str, line: int) -> None:
    entry = split_entry(text)
    try:
        records = _records(text, entry)
    except ValueError as error:
        name = entry.name if entry else text[:260].split()[0] if text[:260].strip() else ""
        builder.add_entry(image_name(name), line=line, flags=EntryFlag.MALFORMED)
        builder.note("record-malformed", str(error), line, about_entry=True)
        return
    assert entry
    builder.add_entry(image_name(entry.name), line=line)
    if entry.gap != "\t":
        message = "has no single tab between the image's path and its labels"
        builder.note("label-syntax", message, line, about_entry=True)
    for position, record in enumerate(records, start=1):
        numbers = points_of(record)
        if numbers is None:
            builder.add_malformed(line, f"record {position} has no `points` as [x, y] pairs", TEXT)
            continue
        flags = BoxFlag.NO_TRANSCRIPTION * ("transcription" not in record)
        if any(isinstance(value, str) for point in record["points"] for value in point):
            flags |= BoxFlag.STRING_NUMBER
        builder.add_polygon(line, TEXT, numbers, flags)


def _records(text: str, entry: Entry | None) -> list[Any]:
    if len(text) > limits.LINE_BYTES:
        raise ValueError(f"the line is over the limit of {limits.LINE_BYTES >> 20} MB")
    if entry is None:
        raise ValueError("expected an image's path, a tab and a JSON list")
    try:
        records = json.loads(entry.records)
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise ValueError(f"the labels are not valid JSON: {error}") from error
    if not isinstance(records, list):
        raise ValueError("the labels are not a JSON list")
    return records


def _as_one_file(slices: list[Labels]) -> Labels:
    notes: list[Note] = []
    entries = boxes = 0
    for part in slices:
        notes += [
            note._replace(
                entry=note.entry + entries * (note.entry >= 0),
                box=note.box + boxes * (note.box >= 0),
            )
            for note in part.notes
        ]
        entries, boxes = entries + len(part.entries), boxes + len(part.boxes)
    if not entries:
        raise Unreadable("holds no entry")
    labels = Labels.join(slices)
    labels.entries.file = np.zeros(entries, np.int32)
    syntax = sorted((n for n in notes if n.rule == "label-syntax"), key=lambda n: bool(n.need))
    labels.notes = [note for note in notes if note.rule != "label-syntax"] + syntax[:1]
    return labels
