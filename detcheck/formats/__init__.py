"""One package per label format. Each defines FORMAT, and is listed in FormatName."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    from detcheck.formats.base import Format

FormatName = Literal["voc", "yolo", "coco", "icdar", "paddle"]
NAMES: tuple[str, ...] = get_args(FormatName)


def format_named(name: str) -> "Format":
    found: Format = import_module(f"{__name__}.{name}").FORMAT
    return found
