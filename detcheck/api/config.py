"""detcheck.toml, or [tool.detcheck] in pyproject.toml."""

import os
import re
from typing import Annotated, Literal

import msgspec

from detcheck.model import limits
from detcheck.model.errors import CannotRun
from detcheck.model.text import did_you_mean
from detcheck.runtime.files import Unreadable, decode, read_bytes

Share = Annotated[float, msgspec.Meta(gt=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]


class _Table(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    pass


class ThresholdsConfig(_Table):
    min_side: Amount | None = None
    max_aspect: Amount | None = None
    duplicate_iou: Share | None = None
    mask_iou: Share | None = None
    min_image_side: Count | None = None
    max_boxes: Count | None = None


class Config(_Table):
    datasets: list[str] = []
    format: str | None = None
    images: str | None = None
    labels_only: bool | None = None
    images_optional: bool | None = None
    deep: bool | None = None
    trainers: list[str] | None = None
    classes: list[str] | None = None
    select: list[str] | None = None
    ignore: list[str] | None = None
    fail_on: Literal["error", "warning", "never"] | None = None
    baseline: str | None = None
    exclude: list[str] = []
    rules: dict[str, Literal["error", "warning", "info", "off"]] = {}
    thresholds: ThresholdsConfig = msgspec.field(default_factory=ThresholdsConfig)
    per_path_ignores: dict[str, list[str]] = {}


def read_config(path: str) -> Config:
    try:
        table = msgspec.toml.decode(decode(read_bytes(path, limits.CONFIG_BYTES)).lstrip("\ufeff"))
        if os.path.basename(path) == "pyproject.toml":
            table = table.get("tool", {}).get("detcheck", {})
        return msgspec.convert(table, Config)
    except Unreadable as error:
        raise CannotRun(f"{path} {error}.") from error
    except msgspec.ValidationError as error:
        raise _explained(path, str(error)) from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise CannotRun(
            f"{path} is not valid TOML: {error}.", "Mend it, or give --no-config."
        ) from error


def _explained(path: str, error: str) -> CannotRun:
    if unknown := re.search(r"unknown field `(.*?)`", error):
        table = ThresholdsConfig if "$.thresholds" in error else Config
        keys = table.__struct_encode_fields__
        hint = did_you_mean(unknown[1], keys) or f"The keys are {', '.join(keys)}."
        return CannotRun(f"{path} has an unknown key {unknown[1]!r}.", hint)
    hint = (
        "Levels are error, warning, info and off." if "$.rules" in error else "Correct the value."
    )
    return CannotRun(f"{path}: {error.replace('$.', '')}.", hint)
