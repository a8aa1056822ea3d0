"""Telling which folders belong together, from their names and what they hold."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Part, Source, Traits
from detcheck.model.splits import split_of_name, split_of_path, without_split

LABEL_FOLDER = re.compile(r"(?i)labels?|annotations?|annots?|anno?s?|xmls?|gts?|txts?|jsons?")
IMAGE_FOLDER = re.compile(r"(?i)(jpeg|png)?images?|imgs?|pics?|pictures|photos|jpe?gs?")
# But face_mask, with_mask and no_mask hold photographs.
_DERIVED_PICTURES = re.compile(
    r"(?i)segmentation(class|object)"
    r"|(^|/)((?!with|no|face)[^/]*_)?(masks?|vis)([/_](train|val|test)[^/]*)?$"
)
_NOT_A_LABEL = re.compile(
    r"(?i)(readme|licen[cs]e|requirements|notes?|changelog|copying|authors|citation)\b.*"
    r"|(predefined_)?classes|labels|label_?(list|map)|names|obj|filestate"
    r"|train|val|valid|test|trainval"
)
_SAMPLE = 12
_FEW_FILES = 64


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
    # Two such folders at most, and one split: `test_data/train/labels` is the dataset `test_data`.
    if cut and marked[cut - 1] and (_has_role(parts[cut - 1]) or _has_role(parts[cut])):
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


def other_splits(accepted: Iterable[str], candidates: Iterable[str]) -> list[str]:
    """The candidates whose paths are an accepted one's but for its split.

    They are labels too, however ruined: `val.json` beside a sound `train.json`.
    """
    known = set(accepted)
    patterns = {without_split(path) for path in known if split_of_path(path)}
    return [
        path
        for path in (candidates if patterns else ())
        if path not in known and without_split(path) in patterns and split_of_path(path)
    ]


def parts_by_root(traits: Traits, sources: list[Source]) -> list[Part]:
    """Group paired label folders into datasets."""
    roots = [dataset_root(source.folder) for source in sources]
    groups = _group(sources, roots, [split_of_path(source.folder) for source in sources])
    parts = []
    for root, group in groups.items():
        for own in filter(None, _pool_and_rest(group)):
            parts.append(Part(traits, root))
            for source in own:
                add_source(parts[-1], source)
    return parts


def add_source(part: Part, source: Source) -> None:
    """Its images take their split from the name of their folder, or else of the label folder."""
    source.splits = split_of_path(source.folder)
    part.sources.append(source)
    for folder in source.image_folders:
        inside = paths.relative(folder, paths.common_folder([folder, source.folder]))
        part.image_folders.setdefault(folder, split_of_path(inside) or source.splits)


def files_that_fit(
    tree: Tree,
    by_folder: dict[str, list[str]],
    fits: Callable[[str], bool],
    likely: re.Pattern[str],
) -> tuple[list[str], set[str]]:
    """The files that may each label a whole split, and those of them that look it.

    A crowd of files that a sample does not fit is another format's, one to an image. Of those,
    just the shortest with `likely` names are opened.
    """
    files: list[str] = []
    for folder, names in by_folder.items():
        if len(names) > _FEW_FILES and not any(fits(paths.join(folder, n)) for n in sample(names)):
            asked = [n for n in names if paths.join(folder, n) == tree.focus] if tree.focus else []
            names = [*{*asked, *sorted(filter(likely.search, names), key=len)[:_FEW_FILES]}]
        files += (paths.join(folder, name) for name in sorted(names))
    return files, set(filter(fits, files))


def parts_of_files(traits: Traits, files: list[str]) -> list[Part]:
    """Group files that each label a whole split into datasets."""
    sources, roots = [], []
    for path in files:
        folder, name = paths.parent(path), paths.name_of(path)
        split = split_of_name(paths.stem_of(name))
        last = paths.name_of(folder)
        in_role = _has_role(last) or (split_of_name(last) and split in (0, split_of_name(last)))
        sources.append(Source(folder, [name], split or split_of_path(folder)))
        roots.append(dataset_root(folder) if in_role else folder)
    groups = _group(sources, roots, [source.splits for source in sources])
    return [Part(traits, root, fold) for root, group in groups.items() for fold in _folds(group)]


def majority(tree: Tree, folder: str, names: list[str], fits: Callable[[bytes], bool]) -> bool:
    """Whether at least half of a sample of the files that are not blank look like a format."""
    heads: list[bytes] = []
    # Most files of a folder may be empty backgrounds.
    for size in (_SAMPLE, 40 * _SAMPLE) if len(names) >= 2 * _SAMPLE else (_SAMPLE,):
        found = (tree.head(paths.join(folder, name)).strip() for name in sample(names, size))
        if heads := [head for head in found if head]:
            break
    return bool(heads) and 2 * sum(map(fits, heads)) >= len(heads)


def _group(sources: list[Source], roots: list[str], splits: list[int]) -> dict[str, list[Source]]:
    """By root. train/VOC2007 and val/VOC2007 are one dataset, unless they have splits inside."""
    whole = {
        root for root, split in zip(roots, splits, strict=True) if split != split_of_path(root)
    }
    siblings = defaultdict(list)
    for root in filter(split_of_path, sorted(set(roots) - whole)):
        siblings[without_split(root)].append(root)
    joint = {root: paths.common_folder(group) for group in siblings.values() for root in group}
    groups = defaultdict(list)
    for source, root in zip(sources, roots, strict=True):
        groups[joint.get(root, root)].append(source)
    return groups


def _pool_and_rest(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Folders that the splits were copied from are a dataset apart, and not its duplicates."""
    split = [source for source in sources if split_of_path(source.folder)]
    if len(split) in (0, len(sources)):
        return [], sources
    stems = {stem for source in split for stem in source.stems}
    pool: list[Source] = []
    rest: list[Source] = []
    for source in sources:
        repeats = 2 * len(stems.intersection(source.stems)) > len(source.stems)
        is_pool = repeats and not split_of_path(source.folder)
        (pool if is_pool else rest).append(source)
    return pool, rest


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
