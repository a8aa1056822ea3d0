"""Known findings, which a check accepts."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from detcheck.model import limits, paths
from detcheck.model.errors import CannotRun
from detcheck.model.text import number
from detcheck.rules.findings import Located
from detcheck.runtime.files import Unreadable, read_bytes
from detcheck.storage.paths import disk_error

SCHEMA = 1


class Key(NamedTuple):
    """What stays the same when lines move, images are absent or messages are reworded."""

    file: str
    rule: str
    record: str


def key_of(item: Located) -> Key:
    finding, scene, hit = item
    if hit.class_name is not None:
        return Key("", finding.rule, hit.class_name)
    words = []
    if hit.listing >= 0:
        listings = scene.dataset.listings
        words.append(
            scene.dataset.part.lists[listings.file[hit.listing]].written[listings.item[hit.listing]]
        )
    elif hit.entry >= 0 and not scene.traits.file_per_image and finding.file != finding.image:
        words.append(scene.entries.name[hit.entry])
    if hit.box >= 0:
        words.append(scene.dataset.labels.words[scene.boxes.label[hit.box]])
        words += (number(round(value, 8) + 0.0) for value in scene.boxes.xyxy[hit.box].tolist())
    return Key(finding.file or "", finding.rule, " ".join(filter(None, words)))


def write_baseline(path: str, base: str, keys: Iterable[Key]) -> None:
    """One sorted line to a finding. `base` is the folder that their paths start from."""
    rows = (json.dumps(key._asdict() | {"count": n}) for key, n in sorted(Counter(keys).items()))
    root = json.dumps(_way(os.path.dirname(os.path.abspath(path)), base))
    body = ",".join(f"\n    {row}" for row in rows)
    text = f'{{\n  "schema": {SCHEMA},\n  "root": {root},\n  "findings": [{body}\n  ]\n}}\n'
    draft = f"{path}.{os.getpid()}.tmp"
    try:
        with open(draft, "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
        os.replace(draft, path)
    except OSError as error:
        if os.path.exists(draft):
            os.remove(draft)
        raise disk_error(f"Cannot write {path}", error) from error


def read_baseline(path: str, base: str) -> Counter[Key]:
    """With its paths made to start from `base`."""
    again = f"Write it with `detcheck check --write-baseline {path}`."
    try:
        stored = json.loads(read_bytes(path, limits.SPLIT_LABEL_BYTES))
        if stored["schema"] > SCHEMA:
            raise CannotRun(f"{path} was written by a newer detcheck.", "Upgrade detcheck.")
        # Written for a folder above or below this one, its paths need shifting; for a copy, not.
        way = _way(base, os.path.join(os.path.dirname(os.path.abspath(path)), stored["root"]))
        steps = set(way.split("/"))
        nested = ".." not in steps or steps == {".."}
        known: Counter[Key] = Counter()
        for row in stored["findings"]:
            file = row["file"]
            if file and nested and way != ".":
                file = _way(base, os.path.join(base, way, file))
            known[Key(file, row["rule"], row["record"])] += row["count"]
        return known
    except Unreadable as error:
        raise CannotRun(f"The baseline {path} {error}.", again) from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CannotRun(f"{path} is not a detcheck baseline ({error}).", again) from error


def _way(start: str, end: str) -> str:
    try:
        return os.path.relpath(end, start).replace(os.sep, "/")
    except ValueError:  # another drive
        return paths.resolve("", os.path.abspath(end).replace(os.sep, "/"))
