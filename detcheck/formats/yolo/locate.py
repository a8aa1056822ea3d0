"""What the paths in a config or list mean, now that the dataset may have been moved."""

import os
from collections.abc import Callable, Iterator
from functools import cache

from detcheck.formats.lists import read_list
from detcheck.formats.tree import Tree
from detcheck.formats.walk import reach
from detcheck.formats.yolo.config import Config, Value
from detcheck.model import paths
from detcheck.model.parts import FileNote, ListFile, Naming

Located = tuple[str, int]  # a path in the tree, and the Naming of what was written


def label_folder(images: str) -> str:
    """Where Ultralytics looks for the labels of an image folder."""
    above, found, below = f"/{images}/".rpartition("/images/")
    return f"{above}/labels/{below}".strip("/") if found else images


def locate_split(tree: Tree, config: Config, value: Value) -> Located | None:
    """The folder or list file of a split. A folder counts if just its labels are there."""
    start = paths.parent(config.path)
    is_list = config.darknet or value.text.lower().endswith(".txt")

    def exists(path: str) -> bool:
        return tree.has_file(path) if is_list else _has_folder(tree, path)

    written = value.text
    if config.root and not paths.is_absolute(written.replace("\\", "/")):
        written = f"{config.root.text}/{written}"
    exact = list(paths.ancestors(start)) if config.darknet else [start]
    # Ultralytics tries `../train/images` again without its `../`, as Roboflow's exports need.
    if not config.root and value.whole_line and written.startswith("../"):
        retried = paths.resolve(start, written[3:])
        if exists(retried) and not paths.is_outside(retried):
            return retried, Naming.EXACT
    return _locate(tree, written, exact, exists, outside=not is_list)


def locate_file(tree: Tree, config: Config, value: Value) -> Located | None:
    starts = list(paths.ancestors(paths.parent(config.path)))
    return _locate(tree, value.text, starts, tree.has_file, outside=False)


def read_image_list(tree: Tree, path: str, splits: int, notes: list[FileNote]) -> ListFile:
    starts = list(paths.ancestors(paths.parent(path)))

    def has_data(folder: str) -> bool:
        labels = label_folder(folder)
        return bool(tree[folder].images or tree[labels].texts) and (
            labels != starts[0] or bool(tree[folder].images)
        )

    @cache
    def folder_of(written: str) -> Located:
        found = _locate(tree, written, starts, has_data, outside=True)
        return found or (paths.resolve(starts[0], written.lstrip("/")), Naming.MISMATCH)

    listed = ListFile(path, splits, by_id=False)
    for line, text in read_list(tree, path, notes):
        cut = max(text.rfind("/"), text.rfind("\\")) + 1
        folder, naming = folder_of(text[:cut])
        listed.lines.append(line)
        listed.written.append(text)
        listed.targets.append(paths.join(folder, text[cut:]))
        listed.naming.append(naming)
    return listed


def _has_folder(tree: Tree, path: str) -> bool:
    return path in tree.folders or label_folder(path) in tree.folders


def _locate(
    tree: Tree, written: str, starts: list[str], exists: Callable[[str], bool], outside: bool
) -> Located | None:
    """Prefer the tree to the rest of the disk: a copied dataset still names its original."""
    plain = written.replace("\\", "/")
    worst = Naming.MISMATCH if "\\" in written and os.sep == "/" else Naming.EXACT
    if not paths.is_absolute(plain):
        for start in starts:
            if exists(path := paths.resolve(start, plain)) and not paths.is_outside(path):
                return path, max(worst, Naming.ANCHORED * ("\\" in written))
    on_disk = [] if "\0" in plain else [*_places_on_disk(tree, plain, starts[0])]
    for path in on_disk:
        if not paths.is_outside(path) and exists(path):
            return path, max(worst, Naming.ANCHORED)

    parts = [part for part in plain.split("/") if part not in ("", ".", "..")]
    tails = ["/".join(parts[index:]) for index in range(len(parts))][-_LONGEST_TAIL:]
    near = [paths.join(up, tail) for tail in tails for up in paths.ancestors(starts[0])]
    for path in filter(exists, near):
        return path, Naming.MISMATCH
    for path in on_disk[:1] if outside else ():
        reach(tree, label_folder(path))
        if reach(tree, path) and exists(path):
            return path, max(worst, Naming.ANCHORED)
    # A lone `images` would match the folder of any split.
    for tail in tails[:-1] or tails:
        found = {p for top in tree.folders if exists(p := paths.join(top, tail))}
        if len(found) == 1:
            return found.pop(), Naming.MISMATCH
    return None


_LONGEST_TAIL = 16


def _places_on_disk(tree: Tree, written: str, start: str) -> Iterator[str]:
    """Read from its own file's folder, then from a working folder above the tree."""
    if paths.is_absolute(written) and not os.path.isabs(written):
        return
    for up in (start, "..", "../.."):
        yield tree.path_of(os.path.normpath(os.path.join(tree.root, up, written)))
