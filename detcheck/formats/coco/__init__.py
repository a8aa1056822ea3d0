"""COCO: one JSON file per split."""

import re
from typing import TYPE_CHECKING

from detcheck.formats import folders
from detcheck.formats.base import Format, KeypointShape, Spread
from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Part, Traits
from detcheck.model.tables import Labels

if TYPE_CHECKING:
    from detcheck.formats.document import Document

TRAITS = Traits(
    "coco", "COCO", "top-left", file_per_image=False, declares_size=True, numbered_classes=True
)

_USUAL_NAME = re.compile(r"(?i)(instances|person_keypoints).*|.*(annotations|\.coco)\.json")
_LIKELY_NAME = re.compile(r"(?i)coco|instances|anno|train|val|test")
_OTHER_TASK = re.compile(r"(?i)(captions|panoptic|image_info)")
_LIST = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_FIELD = re.compile(rb'"(file_name|image_id|supercategory|category_id|licenses)"\s*:')


def _find(tree: Tree, named: bool) -> list[Part]:
    jsons = {
        path: [name for name in folder.others if name.lower().endswith(".json")]
        for path, folder in tree.folders.items()
    }
    files, found = folders.files_that_fit(
        tree, jsons, lambda path: _may_be_coco(tree, path, named), _LIKELY_NAME
    )
    found.update(folders.other_splits(found, files))
    return folders.parts_of_files(TRAITS, [file for file in files if file in found])


def _may_be_coco(tree: Tree, path: str, named: bool) -> bool:
    """The reader has the last word: it passes over valid JSON that is not a dataset."""
    name = paths.name_of(path)
    head = tree.head(path, 1 << 16).lstrip()
    if head.startswith(b"[") or _OTHER_TASK.match(name):  # a list is a file of results
        return False
    if _USUAL_NAME.fullmatch(name) or (named and path == tree.focus):
        return True
    if head.startswith(b"{"):
        lists = set(_LIST.findall(head))
        return len(lists) > 1 or bool(_FIELD.search(head) and (lists or b'"licenses"' in head))
    in_place = folders.LABEL_FOLDER.fullmatch(paths.name_of(paths.parent(path)))
    return bool(in_place and _LIKELY_NAME.search(name) and b"\t[" not in head)


def _read(path: str, spread: Spread) -> Labels:
    from detcheck.formats.coco.read import read_file

    return read_file(path, spread)


def _open(data: bytes, keypoints: KeypointShape) -> "Document":
    from detcheck.formats.coco.edit import CocoDocument

    return CocoDocument(data)


FORMAT = Format(TRAITS, _find, None, _read, _open, record_mark=rb"bbox")
