"""Telling which folders belong together, from their names and what they hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Part, Source, Traits
from detcheck.model.splits import split_of_name, split_of_path, without_split

LABEL_FOLDER = re.compile(r"(?i)labels?|annotations?|annots?|anno?s?|xmls?|gts?|txts?")
IMAGE_FOLDER = re.compile(r"(?i)(jpeg|png)?images?|imgs?|pics?|pictures|photos|jpe?gs?")
_DERIVED_PICTURES = re.compile(r"(?i)segmentation(class|object)|(^|[/_])(masks?|vis)($|[/_])")
_NOT_A_LABEL = re.compile(
    r"(?i)(readme|licen[cs]e|requirements|notes?|changelog|copying|authors|citation)\b.*"
    r"|(predefined_)?classes|labels|label_?(list|map)|names|obj|filestate"
    r"|train|val|valid|test|trainval"
)
_SAMPLE = 12


def sample(names: Sequence[str], size: int = _SAMPLE) -> Sequence[str]:
    """A few names from all through the list."""
    return names[:: max(1, len(names) // size)]


def label_names(tree: Tree, folder: str, images: Iterable[str]) -> list[str]:
    """The text files of a folder, less class lists, READMEs and such that have no image."""
    stems = [tree[path].by_stem for path in images]
    return [
        name
        for name in tree[folder].texts
        if not _NOT_A_LABEL.fullmatch(name, 0, len(name) - 4) or any(name[:-4] in s for s in stems)
    ]


def dataset_root(folder: str) -> str:
    """The folder above those that name a split or a role: `a/train/labels` gives `a`."""
    parts = folder.split("/")
    marked = [bool(split_of_name(part) or _has_role(part)) for part in parts]
    if True not in marked:
        return paths.parent(folder)
    cut = len(marked) - 1 - marked[::-1].index(True)
    # One split and one role at most: `test_data/train/labels` is the dataset `test_data`.
    if cut and marked[cut - 1] and _has_role(parts[cut - 1]) != _has_role(parts[cut]):
        cut -= 1
    return "/".join(parts[:cut])


def holds_drawings(folder: str) -> bool:
    """Masks and visualisations have the names of the images that they were made from."""
    return bool(_DERIVED_PICTURES.search(folder))


def counterparts(tree: Tree, folder: str) -> list[str]:
    """Where convention puts a label folder's images: its path with another word for the role."""
    parts = folder.split("/")
    for index in reversed(range(len(parts))):
        if LABEL_FOLDER.fullmatch(parts[index]):
            above, below = "/".join(parts[:index]), "/".join(parts[index + 1 :])
            usual = ["JPEGImages", "images"] if parts[index] == "Annotations" else ["images"]
            others = [*usual, "JPEGImages", "Images", "imgs", "img", "image"]
            found = [paths.join(paths.join(above, name), below) for name in dict.fromkeys(others)]
            return [path for path in found if path in tree.folders] or found[:1]
    return []


def pair_folders(tree: Tree, sources: list[Source]) -> None:
    """Give each folder of labels the folders of its images."""
    allowed = set(tree.image_folders())
    taken: set[str] = set()
    for source in sources:
        usual = [source.folder, *counterparts(tree, source.folder)]
        best = max(usual, key=lambda path: _overlap(tree, source, path) if path in allowed else 0)
        if best in allowed and _overlap(tree, source, best):
            source.image_folders = [best]
            taken.add(best)
    for source in sources:
        if not source.image_folders:
            source.image_folders = _search(tree, source, taken) or _expected(tree, source)
        elif tree.images_root is None and source.image_folders != [source.folder]:
            # Labels in one folder may have their images sorted into subfolders.
            inner = set(tree.below(source.image_folders[0])) & allowed - taken
            source.image_folders += [p for p in sorted(inner) if _overlap(tree, source, p)]


def parts_by_root(traits: Traits, sources: list[Source]) -> list[Part]:
    """Group paired label folders into datasets."""
    parts: dict[str, Part] = {}
    for source in sources:
        root = dataset_root(source.folder)
        add_source(parts.setdefault(root, Part(traits, root)), source)
    return list(parts.values())


def add_source(part: Part, source: Source) -> None:
    """Its images take their split from the name of their folder, or else of the label folder."""
    source.splits = split_of_path(source.folder)
    part.sources.append(source)
    for folder in source.image_folders:
        inside = paths.relative(folder, paths.common_folder([folder, source.folder]))
        part.image_folders.setdefault(folder, split_of_path(inside) or source.splits)


def parts_of_files(traits: Traits, files: list[str]) -> list[Part]:
    """Group files that each label a whole split into datasets."""
    by_root = defaultdict(list)
    for path in files:
        folder, name = paths.parent(path), paths.name_of(path)
        split = split_of_name(paths.stem_of(name))
        last = paths.name_of(folder)
        in_role = _has_role(last) or (split_of_name(last) and split in (0, split_of_name(last)))
        source = Source(folder, [name], split or split_of_path(folder))
        by_root[dataset_root(folder) if in_role else folder].append(source)
    return [
        Part(traits, root, group) for root, sources in by_root.items() for group in _folds(sources)
    ]


def majority(tree: Tree, folder: str, names: list[str], fits: Callable[[bytes], bool]) -> bool:
    """Whether at least half of a sample of the files that are not blank look like a format."""
    heads: list[bytes] = []
    # Most files of a folder may be empty backgrounds.
    for size in (_SAMPLE, 40 * _SAMPLE):
        found = (tree.head(paths.join(folder, name)).strip() for name in sample(names, size))
        if heads := [head for head in found if head]:
            break
    return bool(heads) and 2 * sum(map(fits, heads)) >= len(heads)


def _folds(sources: list[Source]) -> list[list[Source]]:
    """Files such as train_1, val_1, train_2, val_2 are two datasets, not one that leaks."""
    by_rest = defaultdict(list)
    for source in sources:
        by_rest[without_split(source.names[0])].append(source)
    whole = [group for group in by_rest.values() if len({s.splits for s in group} - {0}) > 1]
    if len(whole) < 2:
        return [sources]
    rest = [source for group in by_rest.values() if group not in whole for source in group]
    return [whole[0] + rest, *whole[1:]]


def _has_role(name: str) -> bool:
    return bool(LABEL_FOLDER.fullmatch(name) or IMAGE_FOLDER.fullmatch(name))


def _overlap(tree: Tree, source: Source, folder: str) -> int:
    images = tree[folder].by_stem
    return sum(stem in images for stem in sample(source.stems, 200)) or sum(
        stem in images for stem in source.stems
    )


def _search(tree: Tree, source: Source, taken: set[str]) -> list[str]:
    """The folders that hold images with the labels' stems, likeliest first."""
    split, root = split_of_path(source.folder), dataset_root(source.folder)
    stems = {paths.folded(stem) for stem in source.stems}
    votes = Counter(path for stem in stems for path in tree.folders_by_stem.get(stem, ()))
    plausible = [
        path
        for path in votes
        if (not split or split_of_path(path) in (0, split))
        and (path not in taken or dataset_root(path) == root)
        and not holds_drawings(path)
    ]
    plausible.sort(
        key=lambda path: (
            -paths.shared_depth(path, source.folder),
            split_of_path(path) != split,
            path in taken,
            -votes[path],
            not IMAGE_FOLDER.fullmatch(paths.name_of(path)),
            path,
        )
    )
    chosen: list[str] = []
    covered: set[str] = set()
    for path in plausible:
        here = stems & tree[path].by_folded_stem.keys()
        # A folder that mostly repeats earlier stems holds copies or drawings of those images.
        if 2 * len(here & covered) < len(here):
            chosen.append(path)
            covered |= here
    return chosen


def _expected(tree: Tree, source: Source) -> list[str]:
    """Where the images should be, when none has a label's stem."""
    if tree.images_root is not None:
        return [tree.images_root]
    if tree[source.folder].images:
        return [source.folder]
    usual = counterparts(tree, source.folder)
    siblings = [
        path
        for path in tree.image_folders()
        if paths.parent(path) == paths.parent(source.folder)
        and not split_of_name(paths.name_of(path))
    ]
    return usual[:1] or (siblings if len(siblings) == 1 else [source.folder])
