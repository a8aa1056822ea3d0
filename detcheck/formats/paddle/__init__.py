"""PaddleOCR detection labels: a line per image, with its path, a tab and JSON."""

import re
from typing import TYPE_CHECKING

from detcheck.formats import folders
from detcheck.formats.base import Format, KeypointShape, Spread
from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Part, Traits
from detcheck.model.tables import Labels

if TYPE_CHECKING:
    from detcheck.formats.document import Document

TRAITS = Traits("paddle", "PaddleOCR", "corners", file_per_image=False, text=True)

# An image's name, a gap, and a list that is empty or holds records with points.
_ENTRY = re.compile(
    rb"""(?im)\.(jpe?g|png|bmp|gif|tiff?|webp|jfif|avif)("])?[\t ]+["]?"""
    rb"""\[\s*(]\s*$|\{.{0,4000}?(points|transcription))"""
)
_LIKELY_NAME = re.compile(r"(?i)label|train|val|test|det|gt\b|list|anno")
_FEW_FILES = 64


def _find(tree: Tree, named: bool) -> list[Part]:
    files = []
    for path, folder in tree.folders.items():
        names = folder.texts + [name for name in folder.others if name.endswith(".json")]
        if len(names) > _FEW_FILES:
            # Per-image labels of another format, which may all have a likely word in their names.
            names = sorted(filter(_LIKELY_NAME.search, names), key=len)[:_FEW_FILES]
        for name in sorted(names):
            head = tree.head(paths.join(path, name), 1 << 14)
            is_entry = head.lstrip()[:1] != b"{" and _ENTRY.search(head)
            if is_entry or (named and paths.join(path, name) == tree.focus):
                files.append(paths.join(path, name))
    return folders.parts_of_files(TRAITS, files)


def _read(path: str, spread: Spread) -> Labels:
    from detcheck.formats.paddle.read import read_file

    return read_file(path, spread)


def _open(data: bytes, keypoints: KeypointShape) -> "Document":
    from detcheck.formats.paddle.edit import PaddleDocument

    return PaddleDocument(data)


FORMAT = Format(TRAITS, _find, None, _read, _open, record_mark=rb"points")
