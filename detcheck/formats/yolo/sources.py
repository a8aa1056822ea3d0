"""Telling folders of YOLO labels from other text files."""

import re

from detcheck.formats import folders
from detcheck.formats.lists import IMAGE_PATH
from detcheck.formats.tree import Tree
from detcheck.formats.yolo.rows import has_rows, looks_like_rows, may_be_rows
from detcheck.model import paths
from detcheck.model.parts import Source

_CLASS_LIST = re.compile(r"(?i).*\.names|_darknet\.labels")
_DARKNET_EXAMPLES = {"9k.names", "coco.names", "openimages.names", "voc.names"}
_MOST_STRANGERS = 200


def find_sources(tree: Tree, named: bool, expected: dict[str, str]) -> list[Source]:
    """`expected` maps the folders where configs put labels to those of their images."""
    candidates = [
        path
        for path, folder in tree.folders.items()
        if folder.texts and "ImageSets" not in path.split("/")
    ]
    found = {
        path: source
        for path in candidates
        if (source := _source(tree, path, named or path in expected, expected.get(path)))
    }
    for path in folders.other_splits(found, candidates):
        if source := _source(tree, path, True, None):
            found[path] = source
    return [found[path] for path in candidates if path in found]


def class_list_names(tree: Tree, folder: str) -> list[str]:
    """Likeliest first."""
    texts = [name for name in ("classes.txt", "Classes.txt") if name in tree[folder].texts]
    names = [*filter(_CLASS_LIST.fullmatch, tree[folder].others), *texts]
    return sorted(names, key=_DARKNET_EXAMPLES.__contains__)


def _source(tree: Tree, path: str, vouched: bool, images: str | None) -> Source | None:
    """The labels in a folder, if it is one of labels. `vouched` if something says that it is."""
    near = [path, *folders.counterparts(tree, path), *filter(None, [images])]
    names = folders.label_names(tree, path, near)
    strangers = set(names)
    for folder in dict.fromkeys(near):
        if stems := tree[folder].by_stem:
            strangers = {name for name in strangers if name[:-4] not in stems}
    paired = [name for name in names if name not in strangers] if strangers else names
    dedicated = not tree[path].images and "labels" in path.lower().split("/")
    certain = vouched and (paired or dedicated)
    likely = paired and (dedicated or any(class_list_names(tree, f) for f in paths.ancestors(path)))
    fits = may_be_rows if likely else looks_like_rows
    if not (certain or folders.majority(tree, path, paired or names, fits)):
        # Nothing tells the format of labels that are all empty, but for their folder's name.
        heads = (tree.head(paths.join(path, name)).strip() for name in folders.sample(names))
        if not (dedicated and paired) or any(heads):
            return None
    if len(strangers) <= _MOST_STRANGERS and (paired or not dedicated):
        clutter = {name for name in strangers if _is_clutter(tree, path, name, dedicated)}
        names = [name for name in names if name not in clutter] if clutter else names
    if not (paired or vouched) and _are_predictions(tree, path, names):
        return None
    if not (paired or dedicated or vouched or _may_label_images(tree, path, names)):
        return None
    return Source(path, names, stems=[name[:-4] for name in names]) if names else None


def _is_clutter(tree: Tree, folder: str, name: str, dedicated: bool) -> bool:
    """Of a text file that no image shares a stem with."""
    head = tree.head(paths.join(folder, name)).strip()
    if IMAGE_PATH.match(head):
        return True
    return bool(head) and not has_rows(head) if dedicated else not looks_like_rows(head)


def _are_predictions(tree: Tree, folder: str, names: list[str]) -> bool:
    """Rows with a confidence, away from the images that they were made from."""

    def has_six_fields(head: bytes) -> bool:
        return len(head.splitlines()[0].split()) == 6

    return folders.majority(tree, folder, names, has_six_fields) and bool(tree.folders_by_stem)


def _may_label_images(tree: Tree, folder: str, names: list[str]) -> bool:
    """With no image anywhere, nothing tells labels from a stray table of numbers."""
    known = tree.folders_by_stem
    if not known or (len(names) > 1 and class_list_names(tree, folder)):
        return True
    return any(paths.folded(name[:-4]) in known for name in names)
