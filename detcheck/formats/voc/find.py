"""Finding VOC datasets, their ImageSets and their class lists."""

import re

from detcheck.formats import folders
from detcheck.formats.lists import read_class_list, read_list
from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import ClassList, FileNote, ListFile, Naming, Part, Source, Traits
from detcheck.model.splits import SPLIT_WORDS, TRAIN

TRAITS = Traits("voc", "VOC", "corners", file_per_image=True, one_based=True, declares_size=True)

_ROOT_TAG = re.compile(rb"(?i)<annotation[\s>/]")
_CLASS_LIST = re.compile(r"(?i)(classes|labels|label_list)\.txt|.*\.names|.*label_?map.*\.p\w+txt")
_ID_AND_MARK = re.compile(r"(.*\S)\s+-?\d+")


def find(tree: Tree, named: bool) -> list[Part]:
    sources = [
        Source(path, folder.xmls, stems=[name[:-4] for name in folder.xmls])
        for path, folder in tree.folders.items()
        if folder.xmls and _holds_annotations(tree, path, named)
    ]
    folders.pair_folders(tree, sources)
    parts = folders.parts_by_root(TRAITS, sources)
    for part in parts:
        class_list = _class_list(tree, part)
        for source in part.sources:
            source.class_list = class_list
        _add_image_sets(tree, part)
    return parts


def _holds_annotations(tree: Tree, path: str, named: bool) -> bool:
    names = folders.sample(tree[path].xmls)
    if any(_ROOT_TAG.search(tree.head(paths.join(path, name))) for name in names):
        return True
    # Files so damaged that nothing in them tells.
    near = [tree[folder] for folder in (path, *folders.counterparts(tree, path))]
    has_image = any(name[:-4] in folder.by_stem for name in names for folder in near)
    return named or has_image or paths.name_of(path) == "Annotations"


def _class_list(tree: Tree, part: Part) -> ClassList | None:
    for path in dict.fromkeys([part.root, *(source.folder for source in part.sources)]):
        for name in filter(_CLASS_LIST.fullmatch, tree[path].others + tree[path].texts):
            return read_class_list(tree, paths.join(path, name), False, part.notes)
    return None


def _add_image_sets(tree: Tree, part: Part) -> None:
    scopes = {
        above
        for source in part.sources
        for above in paths.ancestors(source.folder)
        if paths.is_within(above, part.root)
    }
    for scope in sorted(scopes):
        sets = paths.join(scope, "ImageSets")
        if sets not in tree.folders:
            continue
        main = paths.join(sets, "Main")
        judged = main if tree[main].texts else sets
        for folder in tree.below(sets):
            names = {name[:-4].lower(): name for name in tree[folder].texts}
            for stem, name in names.items():
                splits = SPLIT_WORDS.get(stem, 0)
                # Without train.txt, trainval.txt is what is trained on.
                if stem == "trainval" and "train" not in names and "val" not in names:
                    splits = TRAIN
                path = paths.join(folder, name)
                part.lists.append(_read(tree, path, splits * (folder == judged), scope, part.notes))
    if any(listed.splits for listed in part.lists):
        part.image_folders = dict.fromkeys(part.image_folders, 0)
        for source in part.sources:
            source.splits = 0


def _read(tree: Tree, path: str, splits: int, scope: str, notes: list[FileNote]) -> ListFile:
    listed = ListFile(path, splits, by_id=True, scope=scope)
    items = read_list(tree, path, notes)
    # A per-class list follows each id with 1, 0 or -1.
    marked = not splits and all(_ID_AND_MARK.fullmatch(text) for _, text in items)
    marked &= "_" in paths.name_of(path) or "/Layout/" in path
    for line, text in items:
        listed.lines.append(line)
        listed.written.append(text)
        listed.targets.append(text.rsplit(None, 1)[0] if marked else text)
        listed.naming.append(Naming.EXACT)
    return listed
