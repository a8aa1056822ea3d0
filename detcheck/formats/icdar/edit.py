"""Editing an ICDAR file."""

import re

from detcheck.formats.document import Document, Lines, plain_number, respelled, splice
from detcheck.formats.icdar.read import TEXT, Record, parse_line, parse_lines
from detcheck.model.dataset import Place
from detcheck.model.shapes import Shape, bounds

_SCRIPT = re.compile(
    r"(Arabic|Bangla|Chinese|Hindi|Japanese|Korean|Latin|Symbols|Mixed|None|null),(.*)", re.S
)


class IcdarDocument(Document):
    def __init__(self, data: bytes) -> None:
        self._lines = Lines(data)
        records = parse_lines([text or "" for text in self._lines.texts])
        self._line_of = list(records)
        self._records = list(records.values())
        texts = [record.text or "" for record in self._records if record]
        self._names_scripts = all(map(_SCRIPT.fullmatch, texts))  # MLT

    def shape(self, place: Place) -> Shape:
        record = self._record(place)
        text, numbers = record.text or "", record.numbers
        extras = {}
        if self._names_scripts:
            extras["script"], _, text = text.partition(",")
        if len(numbers) == 4:
            box, polygons = (numbers[0], numbers[1], numbers[2], numbers[3]), []
            if re.fullmatch('".*"', text.strip(), re.S):
                text = text.strip()[1:-1].replace('\\"', '"')
        else:
            polygons = [tuple(zip(numbers[::2], numbers[1::2], strict=True))]
            box = bounds(polygons[0])
        illegible = text.strip() == "###"
        return Shape(box, TEXT, tuple(polygons), text=text, illegible=illegible, extras=extras)

    def record_text(self, place: Place) -> str:
        return self._lines.texts[self._line_of[place.record]] or ""

    def update(self, place: Place, shape: Shape) -> None:
        record, line = self._record(place), self.record_text(place)
        written = [line[slice(*span)] for span in record.spans]
        values = [v for point in shape.polygons[0] for v in point] if shape.polygons else shape.box
        numbers = respelled(record.numbers, written, values, lambda v: str(plain_number(v, 3)))
        if len(numbers) == len(record.spans):
            edits = dict(zip(record.spans, numbers, strict=True))
        else:
            gap = " " if record.spaced else ","
            edits = {(record.spans[0][0], record.spans[-1][1]): gap.join(numbers)}
        self._write(place.record, splice(line, edits))

    def drop(self, place: Place) -> None:
        self._lines.texts[self._line_of[place.record]] = None

    def tidy(self) -> None:
        for index, record in enumerate(self._records):
            line = self._lines.texts[self._line_of[index]]
            if record and record.spaced and line:
                numbers = [line[slice(*span)] for span in record.spans]
                self._write(index, ",".join([*numbers, record.text or ""]))

    def dump(self) -> bytes:
        return self._lines.dump()

    def _record(self, place: Place) -> Record:
        record = self._records[place.record]
        assert record, "malformed records have no shape"
        return record

    def _write(self, record: int, line: str) -> None:
        self._lines.texts[self._line_of[record]] = line
        self._records[record] = parse_line(line)
