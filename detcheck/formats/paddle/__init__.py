"""PaddleOCR detection labels: a line per image, with its path, a tab and JSON."""

import os
import re
from typing import TYPE_CHECKING

from detcheck.formats import folders
from detcheck.formats.base import Format, KeypointShape, Spread
from detcheck.formats.lists import IMAGE_PATH
from detcheck.formats.tree import Tree
from detcheck.model.parts import Part, Traits
from detcheck.model.splits import TEST, split_of_path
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


def _find(tree: Tree, named: bool) -> list[Part]:
    texts = {
        path: folder.texts + [name for name in folder.others if name.endswith(".json")]
        for path, folder in tree.folders.items()
    }

    def fits(path: str) -> bool:
        return (named and path == tree.focus) or _has_entries(tree, path)

    files, found = folders.files_that_fit(tree, texts, fits, _LIKELY_NAME)
    found.update(file for file in folders.other_splits(found, files) if _is_ruined(tree, file))
    return folders.parts_of_files(TRAITS, [file for file in files if file in found])


def _has_entries(tree: Tree, path: str) -> bool:
    head = tree.head(path, 1 << 14)
    return head.lstrip()[:1] != b"{" and b"[" in head and bool(_ENTRY.search(head))


def _is_ruined(tree: Tree, path: str) -> bool:
    """A test split may be empty, or list images alone."""
    if split_of_path(path) != TEST:
        return True
    place = tree.locate(path)
    is_blank = os.path.isfile(place) and os.path.getsize(place) <= len("\r\n")
    return not (is_blank or IMAGE_PATH.match(tree.head(path).strip()))


def _read(path: str, spread: Spread) -> Labels:
    from detcheck.formats.paddle.read import read_file

    return read_file(path, spread)


def _open(data: bytes, keypoints: KeypointShape) -> "Document":
    from detcheck.formats.paddle.edit import PaddleDocument

    return PaddleDocument(data)


FORMAT = Format(TRAITS, _find, None, _read, _open, record_mark=rb"points")
