"""ICDAR 2013, 2015 and MLT: one gt_*.txt file per image."""

from typing import TYPE_CHECKING

from detcheck.formats.base import Format, KeypointShape
from detcheck.formats.icdar.find import TRAITS, find
from detcheck.formats.icdar.read import read_files

if TYPE_CHECKING:
    from detcheck.formats.document import Document


def _open(data: bytes, keypoints: KeypointShape) -> "Document":
    from detcheck.formats.icdar.edit import IcdarDocument

    return IcdarDocument(data)


FORMAT = Format(TRAITS, find, read_files, None, _open, record_mark=rb"\S.*")
