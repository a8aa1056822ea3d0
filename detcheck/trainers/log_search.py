"""Finding the known messages, the trainers' marks and the last exception in a log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from detcheck.trainers.log_text import Block, read_blocks, sketch, squeeze
from detcheck.trainers.signatures import Signature, signatures

# Both in squeezed characters.
_GAP = 300  # what `...` may stand for
_NEAR = 1500

_EXCEPTION = re.compile(rb"\n(?:\w+\.)*\w*(?:Error|Exception)(?::|[ \t\r]*\n)")
_TRACEBACK = b"Traceback (most recent call last)"
_CHAINED = re.compile(rb"\n(?:During handling of the above|The above exception was the direct)")


@dataclass
class Sighting:
    """A known message in the log."""

    signature: Signature
    text: str  # as first seen
    line: int
    last_line: int


@dataclass(frozen=True)
class Raised:
    """A Python exception in the log, known or not."""

    text: str
    line: int
    traceback_line: int


@dataclass
class LogContents:
    sightings: dict[str, Sighting] = field(default_factory=dict)  # by signature id
    trainers: set[str] = field(default_factory=set)
    last_exception: Raised | None = None
    last_chain_line: int = 0  # where Python last said that one exception led to another


def search_log(log: BinaryIO, marks: Mapping[str, Sequence[str]]) -> LogContents:
    """Read the log once. `marks` holds, for each trainer, texts that give it away."""
    matchers = [_Matcher(signature) for signature in signatures().values()]
    contents = LogContents()
    for block in read_blocks(log):
        for matcher in matchers:
            matcher.record(block, contents.sightings)
        for trainer in marks.keys() - contents.trainers:
            if any(_holds(block, mark.encode()) for mark in marks[trainer]):
                contents.trainers.add(trainer)
        _record_exceptions(block, contents)
    return contents


class _Matcher:
    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.near = _squeezed(signature.near)
        self.unless = _squeezed(signature.unless)
        self.patterns = [re.compile(pattern.encode()) for pattern in signature.patterns]
        gap = b".{0,%d}?" % _GAP
        texts = () if signature.patterns else signature.texts
        self.texts = [
            (max(map(sketch, parts), key=len), re.compile(gap.join(map(re.escape, parts))))
            for parts in (_squeezed(text.split("...")) for text in texts)
        ]

    def record(self, block: Block, sightings: dict[str, Sighting]) -> None:
        spans = list(self._spans(block))
        if not spans:
            return
        first, last_line = min(spans), block.line_number(max(spans)[1] - 2)
        new = Sighting(self.signature, block.shown(*first), block.line_number(first[0]), last_line)
        sightings.setdefault(self.signature.id, new).last_line = last_line

    def _spans(self, block: Block) -> Iterator[tuple[int, int]]:
        for pattern in self.patterns:
            yield from (block.row_around(hit.start()) for hit in pattern.finditer(block.lowered))
        for anchor, pattern in self.texts:
            if anchor not in block.sketch:  # true of most blocks, and much faster to learn
                continue
            for hit in pattern.finditer(block.squeezed):
                before = block.squeezed[max(hit.start() - _NEAR, 0) : hit.start()]
                if self.near and not any(text in before for text in self.near):
                    continue
                start, end = block.rows(*hit.span())
                if not self._excused(block, start, end):
                    yield start, end

    def _excused(self, block: Block, start: int, end: int) -> bool:
        return any(text in squeeze(block.text[start:end][:_NEAR]) for text in self.unless)


def _record_exceptions(block: Block, contents: LogContents) -> None:
    if _TRACEBACK not in block.text:
        return
    for chained in list(_CHAINED.finditer(block.text))[-1:]:
        contents.last_chain_line = block.line_number(chained.start())
    traceback = block.text.rfind(_TRACEBACK)
    if raised := _EXCEPTION.search(block.text + b"\n", traceback):
        text = block.shown(*block.row_around(raised.start() + 1))
        lines = block.line_number(raised.start()), block.line_number(traceback)
        contents.last_exception = Raised(text, *lines)


def _holds(block: Block, text: bytes) -> bool:
    return sketch(text) in block.sketch and squeeze(text) in block.squeezed


def _squeezed(texts: Sequence[str]) -> list[bytes]:
    return [squeeze(text.encode()) for text in texts]
