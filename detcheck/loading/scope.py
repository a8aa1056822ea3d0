"""From the PATH that the user gave to the tree of files that bear on it."""

import os
import re
from dataclasses import replace

from detcheck.formats.folders import IMAGE_FOLDER, LABEL_FOLDER
from detcheck.formats.tree import Tree
from detcheck.formats.walk import Excluded, list_files, walk
from detcheck.model import paths
from detcheck.model.errors import CannotRun
from detcheck.model.options import ReadOptions
from detcheck.model.parts import Part
from detcheck.model.splits import SPLIT_WORDS, split_of_name

_CONFIG_FOLDER = re.compile(r"cfg|configs?")
_DEEPEST_LABELS = 4


def open_tree(path: str, options: ReadOptions) -> Tree:
    """A label file or folder is read with its surroundings, where its images and lists are."""
    if not os.path.exists(path):
        raise CannotRun(f"{path} does not exist.", "Give a dataset's folder or label file.")
    absolute = os.path.abspath(path)
    is_folder = os.path.isdir(absolute)
    folder = absolute if is_folder else os.path.dirname(absolute)
    tree = Tree(folder)
    walk(tree, "", exclusion(options, folder))
    if "" not in tree.folders:
        raise CannotRun(f"{path} {tree.notes[0].message}.", "Check its permissions.")
    if not tree.image_folders():
        tree = _with_surroundings(tree, options, is_folder)
    if absolute != tree.root:
        tree.focus = tree.path_of(absolute)
    if options.images is not None:
        if not os.path.isdir(options.images):
            raise CannotRun(f"--images {options.images} is not a folder.", "Check the path.")
        tree.images_root = tree.path_of(os.path.abspath(options.images))
        if tree.images_root not in tree.folders or tree.focus:
            walk(tree, tree.images_root)
    return tree


def base_of(tree: Tree) -> str:
    """The folder in the tree that reported paths start from."""
    focus = tree.focus or ""
    return focus if focus in tree.folders else paths.parent(focus)


def exclusion(options: ReadOptions, root: str) -> Excluded | None:
    """Whether a path under `root` is excluded."""
    if not options.exclude:
        return None
    from pathspec import GitIgnoreSpec

    matches = GitIgnoreSpec.from_lines(options.exclude).match_file
    start = Tree(os.path.abspath(options.exclude_base)).path_of(root)
    start = "" if paths.is_outside(start) else start
    return lambda path: matches(paths.join(start, path))


def in_focus(tree: Tree, part: Part) -> tuple[Part, bool]:
    """What PATH asks for of a dataset, and whether that is all of it."""
    focus = tree.focus
    if focus is None or focus in part.configs or any(focus == item.path for item in part.lists):
        return part, True
    sources = [source for source in part.sources if paths.is_within(source.folder, focus)]
    if len(sources) == len(part.sources):
        return part, True
    name = paths.name_of(focus)
    for source in part.sources:
        if source.folder == paths.parent(focus) and name in source.names:
            index = source.names.index(name)
            sources = [replace(source, names=[name], stems=source.stems[index : index + 1])]
    used = {f: part.image_folders[f] for source in sources for f in source.image_folders}
    notes = [note for note in part.notes if note.rule == "label-unreadable"]
    return replace(part, sources=sources, image_folders=used, notes=notes, configs=[]), False


def _with_surroundings(inner: Tree, options: ReadOptions, is_folder: bool) -> Tree:
    """The tree of the whole dataset, if `inner` is just its labels or its configs."""
    above, name = os.path.split(inner.root)
    if not is_folder and _CONFIG_FOLDER.fullmatch(name):
        tree = Tree(above)
        walk(tree, "", exclusion(options, above))
        return tree if name in tree.folders else inner
    if root := _root_above(inner.root):
        outer = os.path.dirname(root)
        described = [os.path.isfile(os.path.join(top, "data.yaml")) for top in (root, outer)]
        return _widened(inner, outer if described == [False, True] else root, options)
    stems = {label[:-4].removeprefix("gt_") for label in inner[""].texts + inner[""].xmls}
    if stems and name and not inner[""].others:
        # A folder of any name, beside a folder that holds its images and no labels of its own.
        beside = Tree(above)
        for sibling in list_files(beside, ""):
            list_files(beside, sibling)
            folder = beside[sibling]
            unlabelled = len(folder.texts) + len(folder.xmls) < len(folder.images) / 2
            if unlabelled and 2 * len(stems.intersection(folder.stems)) > len(stems):
                return _widened(inner, above, options)
    return inner


def _root_above(folder: str) -> str | None:
    """`ds` for ds/labels, ds/train/labels, ds/labels/train and ds/labels/train/clip."""
    below: list[str] = []
    while len(below) < _DEEPEST_LABELS:
        folder, name = os.path.split(folder)
        if LABEL_FOLDER.fullmatch(name):
            mirrors = (os.path.join(folder, images, *below) for images in ("images", "JPEGImages"))
            if all(map(split_of_name, below)) or any(map(os.path.isdir, mirrors)):
                top, last = os.path.split(folder)
                return top if last.lower() in SPLIT_WORDS else folder
        below.insert(0, name)
    return None


def _widened(inner: Tree, root: str, options: ReadOptions) -> Tree:
    tree = Tree(root)
    top = tree.path_of(inner.root).split("/")[0]
    for name in list_files(tree, ""):
        if name in (top, "ImageSets") or IMAGE_FOLDER.fullmatch(name) or split_of_name(name):
            walk(tree, name, exclusion(options, root))
        else:
            list_files(tree, name)
    if top not in tree.folders:  # the walk passes over it, but the user asked for it
        walk(tree, top, exclusion(options, root))
    return tree
