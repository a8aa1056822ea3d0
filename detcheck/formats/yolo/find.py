"""Finding YOLO datasets: those that a config describes, then any other folder of labels."""

import re
from dataclasses import dataclass, field

from detcheck.formats import folders
from detcheck.formats.lists import read_class_list
from detcheck.formats.tree import Tree
from detcheck.formats.yolo.config import Config, find_configs
from detcheck.formats.yolo.locate import label_folder, locate_file, locate_split, read_image_list
from detcheck.formats.yolo.rows import has_rows, looks_like_rows
from detcheck.model import paths
from detcheck.model.parts import ClassList, FileNote, Naming, Part, Source, Traits
from detcheck.model.splits import SPLIT_WORDS, TEST
from detcheck.model.text import quoted

TRAITS = Traits(
    "yolo", "YOLO", "center", file_per_image=True, normalised=True, numbered_classes=True
)

_CLASS_LIST = re.compile(r"(?i)classes\.txt|.*\.names|_darknet\.labels")
_IMAGE_PATH = re.compile(rb"(?i)[^\t\r\n]*\.(jpe?g|png|bmp|webp|tiff?)[ \t]*(\r|\n|$)")
_MOST_STRANGERS = 200


@dataclass(eq=False)
class _Described:
    """A config, and the dataset that it leads to."""

    config: Config
    part: Part
    reached: set[str] = field(default_factory=set)  # image folders
    doubt: int = 0  # paths that needed a search, or lead nowhere


def find(tree: Tree, named: bool) -> list[Part]:
    described = [_follow(tree, config) for config in find_configs(tree)]
    described.sort(
        key=lambda d: (d.config.path != tree.focus, not d.reached, d.doubt, d.config.darknet)
    )
    expected = {label_folder(folder): folder for d in described for folder in d.reached}
    found = (_source(tree, path, named, expected.get(path)) for path in list(tree.folders))
    sources = [source for source in found if source]
    folders.pair_folders(tree, sources)

    for source in sources:
        if owner := _owner(source, described):
            _attach(tree, owner, source)
    taken = {id(source) for d in described for source in d.part.sources}
    loose = folders.parts_by_root(TRAITS, [s for s in sources if id(s) not in taken])
    for part in loose:
        _add_loose_files(tree, part)
    return _distinct(described) + loose


def _follow(tree: Tree, config: Config) -> _Described:
    part = Part(TRAITS, paths.parent(config.path), configs=[config.path], notes=config.notes)
    part.keypoint_shape, part.extras = config.keypoint_shape, config.extras
    described = _Described(config, part)
    for value in config.splits:
        split = SPLIT_WORDS[value.key]
        path, naming = locate_split(tree, config, value) or ("", Naming.MISSING)
        described.doubt += naming
        if naming == Naming.MISSING:
            message = f"{value.key} names {quoted(value.text)}, which is not there"
            if split != TEST:  # exports name a test split whether or not they have one
                part.notes.append(FileNote("split-missing", config.path, message, value.line))
        elif not tree.has_file(path):
            for folder in tree.below(path):
                if tree[folder].images:
                    part.image_folders[folder] = part.image_folders.get(folder, 0) | split
            labels = label_folder(path)
            for below in tree.below(labels):
                if tree[below].texts:
                    folder = path + below[len(labels) :]
                    part.image_folders[folder] = part.image_folders.get(folder, 0) | split
        elif same := [listed for listed in part.lists if listed.path == path]:
            same[0].splits |= split
        else:
            part.lists.append(read_image_list(tree, path, split, part.notes))
            part.lists[-1].dotted = not config.darknet
    _add_listed_folders(tree, part)
    described.reached = set(part.image_folders)
    _complete_classes(tree, config)
    return described


def _add_listed_folders(tree: Tree, part: Part) -> None:
    for folder in sorted({paths.parent(t) for listed in part.lists for t in listed.targets}):
        if tree[folder].images or tree[label_folder(folder)].texts:
            part.image_folders.setdefault(folder, 0)


def _complete_classes(tree: Tree, config: Config) -> None:
    if config.names_file and (found := locate_file(tree, config, config.names_file)):
        config.class_list = read_class_list(tree, found[0], True, config.notes)
    count, listed = config.class_count, config.class_list
    if listed is None:
        if count:
            config.class_list = ClassList.of(config.path, [(str(n), 0) for n in range(count)], True)
        return
    key = "classes" if config.darknet else "nc"
    if count is not None and count != len(listed.classes):
        message = f"{key} is {count}, but there are {len(listed.classes)} names"
    elif [item.word for item in listed.classes] != list(map(str, range(len(listed.classes)))):
        message = f"the ids under `names` are not 0 to {len(listed.classes) - 1}"
    else:
        return
    config.notes.append(FileNote("class-list-mismatch", config.path, message))


def _source(tree: Tree, path: str, named: bool, images: str | None) -> Source | None:
    """The labels in a folder, if it is one of labels. A config may expect it to serve `images`."""
    if not tree[path].texts or "ImageSets" in path.split("/"):
        return None
    near = [path, *folders.counterparts(tree, path), *filter(None, [images])]
    names = folders.label_names(tree, path, near)
    strangers = set(names)
    for folder in dict.fromkeys(near):
        if stems := tree[folder].by_stem:
            strangers = {name for name in strangers if name[:-4] not in stems}
    paired = [name for name in names if name not in strangers] if strangers else names
    dedicated = not tree[path].images and "labels" in path.lower().split("/")
    expected = (images is not None or named) and (paired or dedicated)
    if not (expected or folders.majority(tree, path, paired or names, looks_like_rows)):
        # Nothing tells the format of labels that are all empty, but for their folder's name.
        heads = (tree.head(paths.join(path, name)).strip() for name in folders.sample(names))
        if not (dedicated and paired) or any(heads):
            return None
    if len(strangers) <= _MOST_STRANGERS and (paired or not dedicated):
        clutter = {name for name in strangers if _is_clutter(tree, path, name, dedicated)}
        names = [name for name in names if name not in clutter] if clutter else names
    if not (paired or dedicated or named or _has_images_elsewhere(tree, names)):
        return None
    return Source(path, names, stems=[name[:-4] for name in names]) if names else None


def _is_clutter(tree: Tree, folder: str, name: str, dedicated: bool) -> bool:
    """Of a text file that no image shares a stem with."""
    head = tree.head(paths.join(folder, name)).strip()
    if _IMAGE_PATH.match(head):
        return True
    return bool(head) and not has_rows(head) if dedicated else not looks_like_rows(head)


def _has_images_elsewhere(tree: Tree, names: list[str]) -> bool:
    """Or there are none at all, and so no way to tell labels from a stray table of numbers."""
    if not tree.folders_by_stem:
        return True
    return any(paths.folded(name[:-4]) in tree.folders_by_stem for name in names)


def _owner(source: Source, described: list[_Described]) -> _Described | None:
    for candidate in described:
        reached = candidate.reached
        if reached.intersection(source.image_folders) or source.folder in map(
            label_folder, reached
        ):
            # A second set of labels for the same images is a dataset of its own.
            served = {folder for s in candidate.part.sources for folder in s.image_folders}
            return None if served.intersection(source.image_folders) else candidate
    root = folders.dataset_root(source.folder)
    for candidate in described:
        if candidate.reached:
            if root in map(folders.dataset_root, candidate.reached):
                return candidate
        elif paths.is_within(source.folder, candidate.part.root):
            return candidate
    return None


def _attach(tree: Tree, owner: _Described, source: Source) -> None:
    part = owner.part
    if not any(tree[folder].images for folder in source.image_folders):
        expected = [folder for folder in owner.reached if label_folder(folder) == source.folder]
        source.image_folders = expected or source.image_folders
    folders.add_source(part, source)
    source.class_list = owner.config.class_list or _nearest_class_list(tree, part, source.folder)
    reached = owner.reached.intersection(source.image_folders)
    if reached:
        source.splits = 0  # the config has given the image folders theirs
    unseen = [folder for folder in reached if label_folder(folder) != source.folder]
    reported = any(note.rule == "layout-unsupported" for note in part.notes)
    if unseen and not owner.config.darknet and not reported:
        message = (
            f"the labels are in {source.folder or '.'}/, but Ultralytics looks for them in "
            f"{label_folder(min(unseen)) or '.'}/"
        )
        part.notes.append(FileNote("layout-unsupported", owner.config.path, message))


def _distinct(described: list[_Described]) -> list[Part]:
    """Further configs for the same images, as for folds, are kept true but not judged."""
    kept: list[_Described] = []
    for candidate in described:
        shared = [other for other in kept if other.reached & candidate.reached]
        if shared and not candidate.part.sources:
            part = shared[0].part
            part.configs.append(candidate.config.path)
            for listed in candidate.part.lists:
                if all(listed.path != other.path for other in part.lists):
                    listed.splits = 0
                    part.lists.append(listed)
        elif candidate.part.sources or (candidate.reached and candidate.config.class_list):
            kept.append(candidate)
    return [candidate.part for candidate in kept]


def _add_loose_files(tree: Tree, part: Part) -> None:
    """The class lists and split lists that lie near labels that have no config."""
    for source in part.sources:
        source.class_list = _nearest_class_list(tree, part, source.folder)
    for name in tree[part.root].texts:
        path = paths.join(part.root, name)
        split = SPLIT_WORDS.get(name[:-4].lower())
        if split and _IMAGE_PATH.match(tree.head(path).strip()):
            notes: list[FileNote] = []
            listed = read_image_list(tree, path, split, notes)
            if not part.image_folders.keys().isdisjoint(map(paths.parent, listed.targets)):
                part.lists.append(listed)
                part.notes += notes
    for folder in {paths.parent(target) for listed in part.lists for target in listed.targets}:
        if folder in part.image_folders:
            part.image_folders[folder] = 0
    for source in part.sources:
        source.splits *= all(part.image_folders[folder] for folder in source.image_folders)


def _nearest_class_list(tree: Tree, part: Part, folder: str) -> ClassList | None:
    for path in paths.ancestors(folder):
        for name in filter(_CLASS_LIST.fullmatch, tree[path].others + _class_texts(tree, path)):
            return read_class_list(tree, paths.join(path, name), True, part.notes)
        if path == part.root:
            break
    return None


def _class_texts(tree: Tree, folder: str) -> list[str]:
    texts = tree[folder].texts
    return [name for name in ("classes.txt", "Classes.txt") if name in texts]
