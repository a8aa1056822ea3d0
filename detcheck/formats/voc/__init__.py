"""Pascal VOC: one XML file per image."""

from typing import TYPE_CHECKING

from detcheck.formats.base import Format, KeypointShape
from detcheck.formats.voc.find import TRAITS, find
from detcheck.formats.voc.read import read_files

if TYPE_CHECKING:
    from detcheck.formats.document import Document


def _open(data: bytes, keypoints: KeypointShape) -> "Document":
    from detcheck.formats.voc.edit import VocDocument

    return VocDocument(data)


FORMAT = Format(TRAITS, find, read_files, None, _open, record_mark=rb"<object")
