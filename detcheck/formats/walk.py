"""Listing a folder into a Tree, past clutter and bad links."""

import os
import re
from collections import Counter
from collections.abc import Callable

from detcheck.formats.tree import Folder, Tree
from detcheck.model import limits, paths
from detcheck.model.parts import FileNote

Excluded = Callable[[str], bool]

STRAY_FOLDERS = {"__MACOSX", ".ipynb_checkpoints", "@eaDir"}
_TOOL_FOLDERS = {"__pycache__", "node_modules", "site-packages", "wandb", "mlruns"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
_TRAINER_RUN = re.compile(
    r"(^|/)runs/(detect|segment|pose|obb|classify"
    r"|(train|val|test|predict)(-\w+)?/(?!images$|labels$)[^/]+)$"
)
_MOST_VISITS = 8  # links inside linked folders would otherwise multiply without end


def walk(tree: Tree, top: str = "", excluded: Excluded | None = None) -> None:
    """Add `top` and everything below it to the tree."""
    visits: Counter[str] = Counter()
    # Each folder with the real places of those that led to it, and how many of them were links.
    pending: list[tuple[str, tuple[str, ...], int]] = [
        (top, (os.path.realpath(tree.locate(top)),), 0)
    ]
    while pending:
        path, trail, links = pending.pop()
        for child in reversed(_list(tree, path, excluded, is_top=path == top)):
            inner, is_link = paths.join(path, child.name), child.is_symlink()
            real = os.path.realpath(child) if is_link else os.path.join(trail[-1], child.name)
            visits[real] += is_link and links > 0
            if is_link and (any(_holds(real, up) for up in trail) or visits[real] > _MOST_VISITS):
                tree.notes.append(FileNote("link-broken", inner, "the link leads round in a loop"))
            elif len(trail) > limits.FOLDER_DEPTH:
                message = f"is more than {limits.FOLDER_DEPTH} folders deep"
                tree.notes.append(FileNote("folder-unreadable", inner, message))
            else:
                pending.append((inner, (*trail, real), links + is_link))
    tree.forget_indexes()


def reach(tree: Tree, path: str) -> bool:
    """Whether a folder that a config or list names exists. One that the walk left out is added."""
    if path not in tree.folders and (paths.is_outside(path) or is_skipped(tree, path)):
        place = tree.locate(path)
        if "\0" not in place and os.path.isdir(place):
            if _holds(os.path.realpath(place), os.path.realpath(tree.root)):
                return False
            walk(tree, path)
    return path in tree.folders


def is_skipped(tree: Tree, path: str) -> bool:
    return any(paths.is_within(path, folder) for folder in tree.skipped)


def list_files(tree: Tree, path: str) -> list[str]:
    """Add one folder's own files to the tree, and return the names of its folders."""
    return [child.name for child in _list(tree, path, None, is_top=True)]


def _list(
    tree: Tree, path: str, excluded: Excluded | None, is_top: bool
) -> "list[os.DirEntry[str]]":
    try:
        with os.scandir(tree.locate(path)) as listing:
            names, unusual = _separate(listing)
    except OSError as error:
        tree.notes.append(FileNote("folder-unreadable", path, f"cannot be read: {error.strerror}"))
        return []
    children = sorted((entry for entry in unusual if os.path.isdir(entry)), key=lambda e: e.name)
    odd = {entry.name for entry in unusual} - {child.name for child in children}
    if not is_top and _holds_no_data(path, names, children):
        tree.skipped.append(path)
        return []
    names += odd
    if excluded:
        names = [name for name in names if not excluded(paths.join(path, name))]
        children = [c for c in children if not excluded(paths.join(path, c.name) + "/")]
    folder = tree.folders[path] = Folder.of(names)
    for name in sorted(odd.intersection(folder.texts + folder.xmls + folder.others) if odd else ()):
        if not os.path.isfile(tree.locate(inner := paths.join(path, name))):
            message = "is a link that leads nowhere, or is not a regular file"
            tree.notes.append(FileNote("link-broken", inner, message))
    wanted = []
    for child in children:
        if child.name in STRAY_FOLDERS:
            folder.strays.append(child.name)
        elif child.name.startswith(".") or child.name in _TOOL_FOLDERS:
            tree.skipped.append(paths.join(path, child.name))
        else:
            wanted.append(child)
    return wanted


def _separate(
    listing: "os._ScandirIterator[str]",
) -> "tuple[list[str], list[os.DirEntry[str]]]":
    """The names of the plain files, and all else: folders, links, FIFOs."""
    names, unusual = [], []
    for entry in listing:
        if entry.is_file(follow_symlinks=False):
            names.append(entry.name)
        else:
            unusual.append(entry)
    return names, unusual


def _holds_no_data(path: str, names: list[str], children: "list[os.DirEntry[str]]") -> bool:
    """A virtual environment, a cache, or the predictions that a trainer left."""
    if _TRAINER_RUN.search(path):
        return True
    inner = {child.name for child in children}
    if paths.name_of(path) == "checkpoints":  # unless it is a class of pictures
        return not (Folder.of(names).images or inner & {"images", "labels"})
    return not _ENVIRONMENT_MARKS.isdisjoint(names) or not _ENVIRONMENT_MARKS.isdisjoint(inner)


def _holds(outer: str, inner: str) -> bool:
    return os.path.join(inner, "").startswith(os.path.join(outer, ""))
