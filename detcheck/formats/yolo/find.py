"""Finding YOLO datasets: those that a config describes, then any other folder of labels."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from detcheck.formats import folders
from detcheck.formats.lists import IMAGE_PATH, read_class_list
from detcheck.formats.pairing import pair_folders
from detcheck.formats.tree import Tree
from detcheck.formats.yolo.config import Config, Value, config_above, find_configs
from detcheck.formats.yolo.locate import label_folder, locate_file, locate_split, read_image_list
from detcheck.formats.yolo.sources import class_list_names, find_sources
from detcheck.model import paths
from detcheck.model.parts import ClassList, FileNote, Naming, Part, Source, Traits
from detcheck.model.splits import SPLIT_WORDS, TEST, TRAIN, split_of_name, split_of_path
from detcheck.model.text import quoted

TRAITS = Traits(
    "yolo", "YOLO", "center", file_per_image=True, normalised=True, numbered_classes=True
)

_LAYOUT = "layout-unsupported"
_MOST_LISTS = 200


@dataclass(eq=False)
class _Described:
    """A config, and the dataset that it leads to."""

    config: Config
    part: Part
    reached: set[str] = field(default_factory=set)  # image folders
    served: set[str] = field(default_factory=set)  # image folders that have their labels
    splits: int = 0  # those that it names and that are there
    doubt: int = 0  # the worst Naming of its paths

    @cached_property
    def images_of(self) -> dict[str, str]:
        """Each folder where Ultralytics looks for labels, with that of their images."""
        return {label_folder(folder): folder for folder in sorted(self.reached)}

    @cached_property
    def roots(self) -> set[str]:
        return set(map(folders.dataset_root, self.reached))

    def rank(self, focus: str | None) -> tuple[int, ...]:
        """Of configs for the same images, the lowest speaks for them."""
        config = self.config
        nearness = max((paths.shared_depth(config.path, root) for root in self.roots), default=0)
        is_usual = paths.stem_of(paths.name_of(config.path)) in ("data", "dataset")
        fit = not self.reached, self.doubt, -len(self.reached)
        return config.path != focus, *fit, config.darknet, -nearness, not is_usual


def find(tree: Tree, named: bool) -> list[Part]:
    described = [_follow(tree, config) for config in find_configs(tree)]
    described.sort(key=lambda candidate: candidate.rank(tree.focus))
    expected = {labels: images for d in described for labels, images in d.images_of.items()}
    sources = find_sources(tree, named, expected)
    pair_folders(tree, sources, expected)

    unowned = []
    # Of two sets of labels, a config's own is the one where its trainer looks.
    for source in sorted(sources, key=lambda source: source.folder not in expected):
        if owner := _owner(source, described):
            _attach(tree, owner, source)
        else:
            unowned.append(source)
    loose = folders.parts_by_root(TRAITS, unowned)
    for part in loose:
        if near := next((d.config for d in described if part.root in d.roots), None):
            part.keypoint_shape = near.keypoint_shape
            for source in part.sources:
                source.class_list = near.class_list
    parts = _distinct(described) + loose
    class_lists: dict[str, ClassList | None] = {}
    known = {listed.path for part in parts for listed in part.lists}
    for part in parts:
        for source in part.sources:
            source.class_list = source.class_list or _class_list(tree, part, source, class_lists)
        _add_nearby_lists(tree, part, known)
    if not described and loose and (above := config_above(tree)):
        for part in loose:
            part.keypoint_shape = above.keypoint_shape
            for source in part.sources:
                source.class_list = above.class_list or source.class_list
    return parts


def _follow(tree: Tree, config: Config) -> _Described:
    part = Part(TRAITS, paths.parent(config.path), configs=[config.path], notes=config.notes)
    part.keypoint_shape, part.extras = config.keypoint_shape, config.extras
    described = _Described(config, part)
    for value in config.splits:
        split = SPLIT_WORDS[value.key]
        path, naming = locate_split(tree, config, value) or ("", Naming.MISSING)
        described.doubt = max(described.doubt, naming * (split != TEST))
        if naming == Naming.MISSING:
            _note_missing(described, value, "is not there")
            continue
        if naming == Naming.MISMATCH and split != TEST:
            _note_stale_path(config, value)
        described.splits |= split
        if not tree.has_file(path):
            for folder in _image_folders_below(tree, path):
                part.image_folders[folder] = part.image_folders.get(folder, 0) | split
        elif same := [listed for listed in part.lists if listed.path == path]:
            same[0].splits |= split
        else:
            named_as = value.text if config.darknet else ""
            part.lists.append(read_image_list(tree, path, split, part.notes, named_as))
            part.lists[-1].dotted = not config.darknet
            if not part.lists[-1].lines:
                _note_missing(described, value, "lists no image")
    for folder in sorted({paths.parent(t) for listed in part.lists for t in listed.targets}):
        if tree[folder].images or tree[label_folder(folder)].texts:
            part.image_folders.setdefault(folder, 0)
    described.reached = set(part.image_folders)
    _complete_classes(tree, config)
    return described


def _image_folders_below(tree: Tree, top: str) -> list[str]:
    """Those that hold images, and those that should, to judge by the labels."""
    found = [folder for folder in tree.below(top) if tree[folder].images]
    labels = label_folder(top)
    for folder in tree.below(labels):
        if tree[folder].texts:
            inner = paths.relative(folder, labels) if folder != labels else ""
            # A split that is named as `train` holds train/images and train/labels.
            found.append(paths.join(top, f"/{inner}/".replace("/labels/", "/images/").strip("/")))
    return found


def _complete_classes(tree: Tree, config: Config) -> None:
    if config.names_file and (found := locate_file(tree, config, config.names_file)):
        config.class_list = read_class_list(tree, found[0], True, config.notes)
        if not config.class_list and all(note.path != found[0] for note in config.notes):
            config.notes.append(FileNote("label-unreadable", found[0], "holds no class names"))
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
    if all(note.rule != "class-list-mismatch" for note in config.notes):
        config.notes.append(FileNote("class-list-mismatch", config.path, message))


def _owner(source: Source, described: list[_Described]) -> _Described | None:
    for candidate in described:
        if source.folder in candidate.images_of or not candidate.reached.isdisjoint(
            source.image_folders
        ):
            # A second set of labels for the same images is a dataset of its own.
            return candidate if candidate.served.isdisjoint(source.image_folders) else None
    root = folders.dataset_root(source.folder)
    for candidate in described:
        if root in candidate.roots:
            # Labels that are in no split may be those that the splits were copied from.
            return candidate if split_of_path(source.folder) else None
        if not candidate.reached and paths.is_within(source.folder, candidate.part.root):
            return candidate
    return None


def _attach(tree: Tree, owner: _Described, source: Source) -> None:
    part = owner.part
    left_out = [folder for folder in source.image_folders if folder not in part.image_folders]
    folders.add_source(part, source)
    expected = owner.images_of.get(source.folder)
    for folder in left_out:
        if expected is not None:  # the images are not where the config says
            part.image_folders[folder] = part.image_folders[expected]
        elif tree.images_root is None:  # it is not in the config's `val`, whatever its name
            part.image_folders[folder] &= ~owner.splits
    owner.served.update(source.image_folders)
    source.class_list = owner.config.class_list
    reached = [folder for folder in source.image_folders if folder in owner.reached]
    if reached:
        source.splits = 0  # the config has given the image folders theirs
    unseen = [folder for folder in reached if label_folder(folder) != source.folder]
    labels = f"the labels are in {source.folder or '.'}/"
    if unseen:
        sought = f"{label_folder(unseen[0]) or '.'}/"
        _note_layout(owner, f"{labels}, but Ultralytics looks for them in {sought}")
    elif expected is not None and not reached and tree.images_root is None:
        sought, images = f"{expected or '.'}/", f"{source.image_folders[0] or '.'}/"
        _note_layout(
            owner, f"the images are in {images}, but Ultralytics looks for them in {sought}"
        )


def _note_missing(owner: _Described, value: Value, lack: str) -> None:
    split, config = SPLIT_WORDS[value.key], owner.config
    message = f"{value.key} names {quoted(value.text)}, which {lack}"
    if split == TRAIN and not config.darknet:
        _note_layout(owner, message, value.line)
    elif split != TEST:  # exports name a test split whether or not they have one
        owner.part.notes.append(FileNote("split-missing", config.path, message, value.line))


def _note_layout(owner: _Described, message: str, line: int = 0) -> None:
    notes = owner.part.notes
    if not owner.config.darknet and all(n.rule != _LAYOUT or n.need for n in notes):
        notes.append(FileNote(_LAYOUT, owner.config.path, message, line))


def _note_stale_path(config: Config, value: Value) -> None:
    if not config.darknet and all(note.rule != _LAYOUT for note in config.notes):
        written = quoted(config.whole_path(value), 200)
        message = f"{value.key} is {written}, where Ultralytics will not find it"
        config.notes.append(
            FileNote(_LAYOUT, config.path, message, value.line, "ultralytics-layout")
        )


def _distinct(described: list[_Described]) -> list[Part]:
    """Further configs for the same images, as for folds, are kept true but not judged."""
    kept = [candidate for candidate in described if candidate.part.sources]
    for extra in (candidate for candidate in described if not candidate.part.sources):
        part = next((d.part for d in kept if not d.reached.isdisjoint(extra.reached)), None)
        if part:
            part.configs.append(extra.config.path)
            for listed in extra.part.lists:
                if all(listed.path != other.path for other in part.lists):
                    listed.splits = 0
                    part.lists.append(listed)
    return [candidate.part for candidate in kept]


def _add_nearby_lists(tree: Tree, part: Part, known: set[str]) -> None:
    """Lists that no config names are kept true. With no config, their names give the splits."""
    labels = {name for s in part.sources if s.folder == part.root for name in s.names}
    found = []
    for name in [name for name in tree[part.root].texts if name not in labels][:_MOST_LISTS]:
        path = paths.join(part.root, name)
        if path in known or not IMAGE_PATH.match(tree.head(path).strip()):
            continue
        notes: list[FileNote] = []
        listed = read_image_list(tree, path, 0, notes)
        ours = [paths.parent(target) in part.image_folders for target in listed.targets]
        if any(ours):
            found.append((listed, notes, all(ours), 0 if part.configs else split_of_name(name)))
    rivals = Counter(split for *_, split in found)  # the lists of several folds
    for listed, notes, all_ours, split in found:
        plainly_named = paths.name_of(listed.path)[:-4].lower() in SPLIT_WORDS
        if split and (plainly_named or max(rivals[s] for s in rivals if s) == 1):
            listed.splits = split
            part.notes += notes
            for folder in part.image_folders.keys() & map(paths.parent, listed.targets):
                part.image_folders[folder] = 0
        if listed.splits or all_ours:
            listed.dotted = listed.written[0].startswith("./")
            part.lists.append(listed)
            known.add(listed.path)
    for source in part.sources:
        source.splits *= all(part.image_folders[folder] for folder in source.image_folders)


def _class_list(
    tree: Tree, part: Part, source: Source, read: dict[str, ClassList | None]
) -> ClassList | None:
    """The nearest one at or above the labels. `read` holds those of the folders seen so far."""
    for folder in paths.ancestors(source.folder):
        if folder not in read:
            names = class_list_names(tree, folder)
            path = paths.join(folder, names[0]) if names else None
            read[folder] = read_class_list(tree, path, True, part.notes) if path else None
        if read[folder] or folder == part.root:
            break
    return read[folder]
