"""Options, configuration and trainer profiles, resolved into what each layer needs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, get_args

from detcheck.model.errors import CannotRun
from detcheck.model.findings import FailOn
from detcheck.model.options import Level, Policy, ReadOptions
from detcheck.model.text import did_you_mean
from detcheck.rules.engine import require_rules
from detcheck.runtime.files import read_head

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]  # a string may hold several, with commas


class Options(TypedDict, total=False):
    """The keywords that every function takes. Each is the command-line option of that name."""

    format: str | None
    images: PathLike | None
    labels_only: bool | None
    images_optional: bool | None
    deep: bool | None
    trainers: Names | None  # --for
    select: Names | None
    ignore: Names | None
    classes: Sequence[str] | None
    fail_on: FailOn | None
    baseline: PathLike | None
    config: PathLike | bool | None  # a file, or False for none
    jobs: int | None
    cache: bool
    scheduler: str | None
    progress: bool


@dataclass(frozen=True)
class Settings:
    paths: list[str]
    read: ReadOptions
    policy: Policy
    trainers: list[str] = field(default_factory=list)
    fail_on: FailOn = "error"
    baseline: str | None = None
    per_path_ignores: Mapping[str, Sequence[str]] = field(default_factory=dict)
    config: str | None = None
    jobs: int | None = None
    scheduler: str | None = None
    progress: bool = False


def resolve(paths: Sequence[PathLike], options: Options) -> Settings:
    """Options win over the configuration, which wins over trainers' profiles."""
    for key in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword {key!r}. {did_you_mean(key, Options.__annotations__)}")
    given = [os.fspath(path) for path in paths]
    config_path = _config_path(options.get("config"), given)
    values = _configured(config_path) if config_path else {}
    values |= {key: value for key, value in options.items() if value is not None}
    if values.get("fail_on", "error") not in get_args(FailOn):
        raise CannotRun(f"fail_on is {values['fail_on']!r}.", "Use error, warning or never.")
    if values.get("jobs", 1) < 1:
        raise CannotRun("--jobs must be 1 or more.")
    select, ignore, trainers = (_names(values.get(key)) for key in ("select", "ignore", "trainers"))
    require_rules(select, "--select")
    require_rules(ignore, "--ignore")

    policy = Policy(select=tuple(select), ignore=tuple(ignore))
    if trainers:
        from detcheck.trainers.profiles import canonical_names, policy_for

        trainers = canonical_names(trainers)
        policy = policy_for(trainers, policy)
    levels: dict[str, Level] = {**policy.levels, **values.get("rules", {})}
    if values.get("images_optional"):
        levels["images-not-fetched"] = "info"
    thresholds = replace(policy.thresholds, **values.get("thresholds", {}))
    read = ReadOptions(
        values.get("format"),
        os.fspath(values["images"]) if "images" in values else None,
        values.get("labels_only", False),
        values.get("images_optional", False),
        values.get("deep", False),
        tuple(values["classes"]) if "classes" in values else None,
        tuple(values.get("exclude", ())),
        os.path.dirname(config_path or "") or ".",
        values.get("cache", True),
    )
    return Settings(
        given or values.get("datasets") or ["."],
        read,
        replace(policy, levels=levels, thresholds=thresholds),
        trainers,
        values.get("fail_on", "error"),
        os.fspath(values["baseline"]) if "baseline" in values else None,
        values.get("per_path_ignores", {}),
        config_path,
        values.get("jobs"),
        values.get("scheduler"),
        values.get("progress", False),
    )


def shortest(path: str) -> str:
    """From the working folder if the path is inside it."""
    inside = os.path.join(os.getcwd(), "")
    path = os.path.abspath(path)
    return (path[len(inside) :] or ".") if os.path.join(path, "").startswith(inside) else path


def _names(names: Names | None) -> list[str]:
    items: Iterable[str] = [names] if isinstance(names, str) else names or ()
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _config_path(config: PathLike | bool | None, paths: list[str]) -> str | None:
    """The nearest above the first path, or else above the working folder."""
    if config is False:
        return None
    if config is not None and config is not True:
        return os.fspath(config)
    for start in (*paths[:1], "."):
        folder, below = os.path.abspath(start), ""
        while folder != below:
            own, shared = (os.path.join(folder, n) for n in ("detcheck.toml", "pyproject.toml"))
            if os.path.isfile(own):
                return shortest(own)
            if re.search(rb"(?m)^\W*tool\.detcheck\b", read_head(shared, 1 << 20)):
                return shortest(shared)
            folder, below = os.path.dirname(folder), folder
    return None


def _configured(path: str) -> dict[str, Any]:
    """The values that a file sets, with its paths made to start from the working folder."""
    from msgspec.structs import asdict

    from detcheck.api.config import read_config

    config = read_config(path)
    require_rules(config.rules, f"[rules] in {path}", prefixes=False)
    for names in (config.select, config.ignore, *config.per_path_ignores.values()):
        require_rules(_names(names), path)
    values = {key: value for key, value in asdict(config).items() if value is not None}
    values["thresholds"] = {k: v for k, v in asdict(config.thresholds).items() if v is not None}

    def from_here(written: str) -> str:
        return shortest(os.path.join(os.path.dirname(path), written.replace("\\", "/")))

    values["datasets"] = list(map(from_here, config.datasets))
    return values | {key: from_here(values[key]) for key in ("images", "baseline") if key in values}
