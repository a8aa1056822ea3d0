"""One package per label format. Each defines FORMAT, and is listed in NAMES."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detcheck.formats.base import Format

NAMES = ("voc", "yolo", "coco", "icdar", "paddle")


def format_named(name: str) -> "Format":
    found: Format = import_module(f"{__name__}.{name}").FORMAT
    return found
