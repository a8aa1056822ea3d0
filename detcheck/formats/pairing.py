"""Giving each folder of per-image labels the folders of its images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from detcheck.formats import folders
from detcheck.formats.tree import Tree
from detcheck.model import paths
from detcheck.model.parts import Source
from detcheck.model.splits import split_of_name, split_of_path

_WORD = re.compile(r"\d+|[^\W\d_]+")
_FEW_FOLDERS = 50


def pair_folders(tree: Tree, sources: list[Source], told: Mapping[str, str] = {}) -> None:
    """By convention where that finds images, and else by a search for the labels' stems.

    `told` has the image folder that a config gives to each label folder.
    """
    taken: set[str] = set()
    for source in sources:
        folder = source.folder
        usual = dict.fromkeys(
            [told.get(folder, folder), folder, *folders.counterparts(tree, folder)]
        )
        overlaps = {
            path: _overlap(tree, source, path) for path in filter(tree.offers_images, usual)
        }
        if any(overlaps.values()):
            source.image_folders = [max(overlaps, key=overlaps.__getitem__)]
            taken.update(source.image_folders)
    search = _Search(tree, taken)
    for source in sources:
        if not source.image_folders:
            source.image_folders = search.by_stems(source) or search.expected(source, told)
        elif tree.images_root is None and source.image_folders != [source.folder]:
            # Labels in one folder may have their images sorted into subfolders.
            inner = (path for path in tree.below(source.image_folders[0]) if path not in taken)
            source.image_folders += [path for path in inner if _overlap(tree, source, path)]


class _Search:
    def __init__(self, tree: Tree, taken: set[str]) -> None:
        self._tree, self._taken = tree, taken

    def by_stems(self, source: Source) -> list[str]:
        """The folders that hold images with the labels' stems, likeliest first."""
        stems = {paths.folded(stem) for stem in source.stems}
        mirrors = set().union(*(self._mirrors.get(key, ()) for key in _blanked(source.folder)))
        shortlists = [mirrors]
        if len(mirrors) > _FEW_FOLDERS:  # try those with the rarest word of its name
            words = self._by_word.keys() & _WORD.findall(source.folder)
            for rarest in sorted(words, key=lambda word: (len(self._by_word[word]), word))[:1]:
                shortlists.insert(0, mirrors.intersection(self._by_word[rarest]))
        for shortlist in shortlists:
            chosen, covered = self._cover(source, stems, shortlist)
            if 2 * covered > len(stems):
                return chosen
        anywhere = {path for stem in stems for path in self._tree.folders_by_stem.get(stem, ())}
        return self._cover(source, stems, anywhere)[0]

    def expected(self, source: Source, told: Mapping[str, str]) -> list[str]:
        """Where the images should be, when none has a label's stem."""
        tree = self._tree
        if tree.images_root is not None:
            return [tree.images_root]
        if source.folder in told or tree[source.folder].images:
            return [told.get(source.folder, source.folder)]
        if usual := folders.counterparts(tree, source.folder):
            return usual[:1]
        beside = self._mirrors.get((paths.parent(source.folder), ""), ())
        siblings = [path for path in beside if not split_of_name(paths.name_of(path))]
        return siblings if len(siblings) == 1 else [source.folder]

    def _cover(
        self, source: Source, stems: set[str], candidates: Iterable[str]
    ) -> tuple[list[str], int]:
        """The folders to use, and how many of the stems they have."""
        split, words = split_of_path(source.folder), Counter(_WORD.findall(source.folder))
        held = {
            path: stems & self._tree[path].by_folded_stem.keys()
            for path in candidates
            if self._is_plausible(source, path)
        }

        def rank(path: str) -> tuple[int | str, ...]:
            return (
                -paths.shared_depth(path, source.folder),
                split_of_path(path) != split,
                path in self._taken,
                -(words & Counter(_WORD.findall(path))).total(),  # clip_2_gt and clip_2_frames
                -len(held[path]),
                not folders.IMAGE_FOLDER.fullmatch(paths.name_of(path)),
                path,
            )

        chosen: list[str] = []
        covered: set[str] = set()
        for path in sorted(held, key=rank):
            # A folder that mostly repeats earlier stems holds copies or drawings of those images.
            if 2 * len(held[path] & covered) < len(held[path]):
                chosen.append(path)
                covered |= held[path]
        return chosen, len(covered)

    def _is_plausible(self, source: Source, path: str) -> bool:
        split = split_of_path(source.folder)
        if split and split_of_path(path) not in (0, split):
            return False
        # Images that have labels may have a second set nearby, but are not another dataset's.
        if path in self._taken and not paths.is_within(source.folder, folders.dataset_root(path)):
            return False
        # In a dataset of face masks, the word is in the labels' path too.
        shared = paths.common_folder([path, source.folder])
        return not folders.holds_drawings(paths.relative(path, shared))

    @cached_property
    def _mirrors(self) -> dict[tuple[str, str], list[str]]:
        """Image folders by their paths with one name left out: frames/clip mirrors boxes/clip."""
        found = defaultdict(list)
        for path in self._tree.image_folders():
            for key in _blanked(path):
                found[key].append(path)
        return dict(found)

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._tree.image_folders():
            for word in _WORD.findall(path):
                found[word].append(path)
        return dict(found)


def _blanked(path: str) -> Iterator[tuple[str, str]]:
    parts = path.split("/")
    return (("/".join(parts[:n]), "/".join(parts[n + 1 :])) for n in range(len(parts)))


def _overlap(tree: Tree, source: Source, folder: str) -> int:
    images = tree[folder].by_stem
    return sum(stem in images for stem in folders.sample(source.stems, 200)) or sum(
        stem in images for stem in source.stems
    )
