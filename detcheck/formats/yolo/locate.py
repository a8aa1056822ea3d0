"""What the paths in a config or list mean, now that the dataset may have been moved."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from detcheck.formats.lists import read_list
from detcheck.formats.tree import Tree
from detcheck.formats.walk import is_skipped, reach
from detcheck.formats.yolo.config import Config, Value
from detcheck.model import paths
from detcheck.model.parts import FileNote, ListFile, Naming
from detcheck.model.splits import split_of_name

Located = tuple[str, int]  # a path in the tree, and the Naming of what was written

_LONGEST_TAIL = 16


def label_folder(images: str) -> str:
    """Where Ultralytics looks for the labels of an image folder."""
    above, found, below = f"/{images}/".rpartition("/images/")
    return f"{above}/labels/{below}".strip("/") if found else images


def locate_split(tree: Tree, config: Config, value: Value) -> Located | None:
    """The folder or list file of a split. A folder counts if just its labels are there."""
    start = paths.parent(config.path)
    is_list = config.darknet or value.text.lower().endswith(".txt")

    def exists(path: str) -> bool:
        if is_list:
            return tree.has_file(path)
        return path in tree.folders or label_folder(path) in tree.folders

    written = config.whole_path(value)
    # Ultralytics tries `../train/images` again without its `../`, as Roboflow's exports need.
    if not config.root and value.whole_line and written.startswith("../"):
        retried = paths.resolve(start, written[3:])
        if exists(retried) and not paths.is_outside(retried):
            return retried, Naming.EXACT
    starts = list(paths.ancestors(start)) if config.darknet else [start]
    search = _Search(tree, written, starts, exists, is_folder=not is_list)
    found = search.run(asked=config.path == tree.focus)
    if found and found[1] == Naming.MISMATCH and _is_for_other_data(config, found[0]):
        return None
    return found


def locate_file(tree: Tree, config: Config, value: Value) -> Located | None:
    starts = list(paths.ancestors(paths.parent(config.path)))
    return _Search(tree, value.text, starts, tree.has_file, is_folder=False).run()


def read_image_list(
    tree: Tree, path: str, splits: int, notes: list[FileNote], named_as: str = ""
) -> ListFile:
    """`named_as` is what a Darknet config calls the list, which tells where Darknet is run."""
    starts = list(paths.ancestors(paths.parent(path)))
    # CVAT's exports say data/train.txt and data/obj/a.jpg, and are meant to be unpacked as data/.
    home = "" if paths.is_outside(named_as) else paths.parent(named_as)

    def has_data(folder: str) -> bool:
        labels = label_folder(folder)
        return bool(tree[folder].images or (tree[labels].texts and labels != starts[0]))

    @cache
    def folder_of(written: str) -> Located:
        found = _Search(tree, written, starts, has_data, is_folder=True).run()
        if not found:
            return paths.resolve(starts[0], written.lstrip("/")), Naming.MISMATCH
        if home and written == f"{home}/{paths.relative(found[0], starts[0])}/":
            return found[0], min(found[1], Naming.ANCHORED)
        return found

    listed = ListFile(path, splits, by_id=False)
    for line, text in read_list(tree, path, notes):
        cut = max(text.rfind("/"), text.rfind("\\")) + 1
        folder, naming = folder_of(text[:cut])
        listed.lines.append(line)
        listed.written.append(text)
        listed.targets.append(paths.join(folder, text[cut:]))
        listed.naming.append(naming)
    return listed


def _is_for_other_data(config: Config, found: str) -> bool:
    """Trainers come with configs for public datasets, whose `images/train` is not the user's."""
    if not config.downloads or paths.is_within(found, paths.parent(config.path)):
        return False
    return not config.root or paths.name_of(config.root.text.rstrip("/")) not in found.split("/")


class _Search:
    """For one written path. `starts` are the folders that a trainer may read it from."""

    def __init__(
        self,
        tree: Tree,
        written: str,
        starts: list[str],
        exists: Callable[[str], bool],
        is_folder: bool,
    ) -> None:
        self._tree, self._starts, self._exists, self._is_folder = tree, starts, exists, is_folder
        self._plain = written.replace("\\", "/")
        self._backslashes = "\\" in written

    def run(self, asked: bool = False) -> Located | None:
        """Prefer the tree to the rest of the disk: a copied dataset still names its original.

        The paths of a config that the user `asked` for may lead further out of the tree.
        """
        foreign = self._backslashes and os.sep == "/"
        anchored = Naming.MISMATCH if foreign else Naming.ANCHORED
        if not paths.is_absolute(self._plain):
            for start in self._starts:
                if self._is_in_tree(path := paths.resolve(start, self._plain)):
                    return path, anchored if self._backslashes else Naming.EXACT
        on_disk = list(self._places_on_disk())
        for path in filter(self._is_in_tree, on_disk):
            return path, anchored
        tails = self._tails()
        ups = list(paths.ancestors(self._starts[0]))
        for path in filter(self._exists, (paths.join(up, tail) for tail in tails for up in ups)):
            return path, Naming.MISMATCH
        for path in filter(self._reach, on_disk if asked else on_disk[: self._is_folder]):
            return path, anchored
        # A lone `images` would match the folder of any split.
        for tail in [tail for tail in tails if "/" in tail] or tails:
            if len(found := self._ending_in(tail)) == 1:
                return found.pop(), Naming.MISMATCH
        return None

    def _is_in_tree(self, path: str) -> bool:
        if paths.is_outside(path):  # but a list that lies outside has its images with it
            return paths.is_within(path, self._starts[0]) and self._exists(path)
        return self._exists(path) or (is_skipped(self._tree, path) and self._reach(path))

    def _reach(self, path: str) -> bool:
        if self._is_folder:
            reach(self._tree, label_folder(path))
            return reach(self._tree, path) and self._exists(path)
        is_there = "\0" not in path and os.path.isfile(self._tree.locate(path))
        return is_there and reach(self._tree, paths.parent(path)) and self._exists(path)

    def _places_on_disk(self) -> Iterator[str]:
        """Read from its own file's folder, then from a working folder above the tree."""
        tree, written = self._tree, self._plain
        if "\0" not in written and (os.path.isabs(written) or not paths.is_absolute(written)):
            for up in (self._starts[0], "..", "../.."):
                yield tree.path_of(os.path.normpath(os.path.join(tree.root, up, written)))

    def _tails(self) -> list[str]:
        """The path less ever more of its start, but a missing valid/images is not `images`."""
        parts = [part for part in self._plain.split("/") if part not in ("", ".", "..")]
        tails = ["/".join(parts[n:]) for n in range(max(0, len(parts) - _LONGEST_TAIL), len(parts))]
        if self._is_folder and len(parts) > 1:
            of_split = split_of_name(parts[-2]) and not split_of_name(parts[-1])
            return tails[:-1] if of_split else tails
        return tails

    def _ending_in(self, tail: str) -> set[str]:
        tree, first = self._tree, tail.partition("/")[0]
        tops: Iterable[str] = tree.folders
        if self._is_folder or first != tail:
            names = {first, label_folder(first)}
            tops = [paths.parent(p) for name in names for p in tree.folders_by_name.get(name, ())]
        return set(filter(self._exists, (paths.join(top, tail) for top in tops)))
