"""Finding the images that a COCO or PaddleOCR file names. Neither says where they start from."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from detcheck.formats import folders
from detcheck.formats.tree import Tree
from detcheck.formats.walk import list_files
from detcheck.images.formats import EXTENSION_FORMATS, format_of
from detcheck.loading.gallery import Gallery, add_unlabelled
from detcheck.model import paths
from detcheck.model.dataset import Links
from detcheck.model.parts import Naming, Part, Source
from detcheck.model.splits import split_of_path
from detcheck.model.tables import EntryFlag, Labels
from detcheck.runtime.files import read_head

_VOTERS = 60


def link_by_name(
    tree: Tree, part: Part, labels: Labels, links: Links, gallery: Gallery, foreign: set[str]
) -> Links:
    """The images under the `foreign` folders are other datasets'."""
    places = _Places(tree, part.root, foreign)
    named = (labels.entries.name != "") & (labels.entries.flags & EntryFlag.NO_IMAGE == 0)
    starts = np.searchsorted(links.source, np.arange(len(part.sources) + 1)).tolist()
    claims: dict[int, list[Source]] = defaultdict(list)
    finders = []
    for source, (start, stop) in zip(part.sources, pairwise(starts), strict=True):
        entries = (start + np.flatnonzero(named[start:stop])).tolist()
        names = dict(zip(entries, labels.entries.name[entries].tolist(), strict=True))
        finders.append(_Finder(tree, part, source, names, places, links, gallery, claims))
    for in_own_split in (True, False):
        for finder in finders:
            finder.match_exactly(in_own_split)
    for finder in finders:
        finder.match_loosely()
    rows = gallery.unclaimed(links)
    more = Links.blank(len(rows))
    more.image[:] = rows
    return add_unlabelled(labels, links, more)


class _Places:
    """The folders where one dataset's images may be."""

    def __init__(self, tree: Tree, root: str, foreign: set[str]) -> None:
        self._tree, self._root, self._foreign = tree, root, foreign
        self.allow = cache(self._allow)

    @cached_property
    def all(self) -> list[str]:
        return list(filter(self.allow, self._tree.folders))

    def near(self, source: Source) -> list[str]:
        """Those at or below a label file, and those of the dataset that are named after it."""
        namesakes = self._tree.folders_by_name.get(paths.stem_of(source.names[0]), ())
        found = [path for path in namesakes if paths.is_within(path, self._root)]
        found += self._tree.below(source.folder) if source.folder else ()
        return [path for path in found if self.allow(path) and not folders.holds_drawings(path)]

    def _allow(self, path: str) -> bool:
        return self._tree.offers_images(path) and (
            self._tree.images_root is not None or self._foreign.isdisjoint(paths.ancestors(path))
        )


class _Finder:
    """For one label file."""

    def __init__(
        self,
        tree: Tree,
        part: Part,
        source: Source,
        names: dict[int, str],
        places: _Places,
        links: Links,
        gallery: Gallery,
        claims: dict[int, list[Source]],
    ) -> None:
        self._tree, self._part, self._source = tree, part, source
        self._places = places
        self._links, self._gallery, self._claims = links, gallery, claims
        self._names = names
        self._left = names
        self._base: str | None = None
        self._used: set[str] = set()

    def match_exactly(self, in_own_split: bool) -> None:
        """From the one folder that most names start at.

        A folder named for another split is a last resort, and not if that split has the images.
        """
        if self._base is not None:
            return
        tree = self._tree
        for base in self._bases:
            if self._suits(base) != in_own_split:
                continue
            folder_of = cache(lambda written, base=base: paths.resolve(base, written))
            found = {}
            for entry, written in self._names.items():
                inner, _, name = written.rpartition("/")
                folder = folder_of(inner)
                index = tree[folder].by_name.get(name)
                if index is not None and written[0] != "/" and self._places.allow(folder):
                    found[entry] = self._gallery.start(folder) + index
                    self._used.add(folder)
            if in_own_split or 2 * sum(row in self._claims for row in found.values()) < len(found):
                self._base = base
                self._links.image[list(found)] = list(found.values())
                for row in found.values():
                    self._claims[row].append(self._source)
                self._left = {e: name for e, name in self._names.items() if e not in found}
                return

    def match_loosely(self) -> None:
        links, found = self._links, {}
        for entry, written in self._left.items():
            plain = written.replace("\\", "/").strip()
            if (unusual := self._with_unusual_extension(written)) is not None:
                links.image[entry] = self._gallery.add(unusual)
                continue
            rows = self._candidates(plain) or self._outside(plain)
            if not rows:
                links.naming[entry] = Naming.MISSING
                links.remark[entry] = paths.resolve(self._base or "", plain) or plain
                continue
            links.image[entry] = rows[0]
            if len(rows) > 1:
                links.naming[entry] = Naming.AMBIGUOUS
                links.remark[entry] = " and ".join(self._gallery.paths[row] for row in rows)
            else:
                found[entry] = self._gallery.paths[rows[0]]
        base = self._base
        if base is None:
            # PaddleOCR's data_dir is by custom the top folder; COCO's is that of the images.
            homes = [] if self._part.traits.text else list(map(paths.parent, found.values()))
            base = paths.common_folder(homes)
        for entry, path in found.items():
            links.naming[entry] = self._naming(self._names[entry], path)
            links.remark[entry] = paths.relative(path, base)

    @cached_property
    def _bases(self) -> list[str]:
        """The folders that names lead to images from, likeliest first."""
        source = self._source
        voters = folders.sample(list(self._names.values()), _VOTERS)
        votes = self._votes(voters, self._places.near(source))
        if not any(2 * count > len(voters) and self._suits(base) for base, count in votes.items()):
            votes = self._votes(voters, self._places.all)
        most = max(votes.values(), default=0)
        own_words = source.names[0].lower()
        return sorted(
            votes,
            key=lambda base: (
                2 * votes[base] < most,
                folders.holds_drawings(base),
                -paths.shared_depth(base, source.folder),
                split_of_path(base) != source.splits,
                -votes[base],
                paths.name_of(base).lower() not in own_words,
                not folders.IMAGE_FOLDER.fullmatch(paths.name_of(base)),
                base.count("/"),
                base,
            ),
        )

    def _votes(self, names: Iterable[str], places: list[str]) -> Counter[str]:
        tree, votes = self._tree, Counter[str]()
        above = list(paths.ancestors(self._source.folder))
        for written in (name for name in names if name[0] != "/"):
            inner, _, name = written.removeprefix("./").rpartition("/")
            ending = f"/{inner}" if inner else ""
            found = {
                place[: len(place) - len(inner)].rstrip("/")
                for place in places
                if f"/{place}".endswith(ending) and name in tree[place].by_name
            }
            for base in above:  # the name may climb with `..`
                place = paths.resolve(base, inner)
                if name in tree[place].by_name and self._places.allow(place):
                    found.add(base)
            votes.update(found)
        return votes

    def _suits(self, folder: str, written: str = "") -> bool:
        split = split_of_path(paths.parent(written)) or self._source.splits
        inside = paths.relative(folder, paths.common_folder([folder, self._part.root]))
        return not split or split_of_path(inside) in (0, split)

    def _candidates(self, written: str) -> list[int]:
        """The rows of the images that fit a stale name best."""
        tree, name = self._tree, paths.name_of(written)
        folded = paths.folded(name)
        places = {*tree.folders_by_stem.get(paths.stem_of(folded), ())}
        places.update(tree.folders_by_stem.get(folded, ()))
        tail = "/".join(paths.folded(written).split("/")[-2::-1])
        ranked = defaultdict(list)
        for place in filter(self._places.allow, places):
            agreeing = paths.shared_depth(tail, "/".join(paths.folded(place).split("/")[::-1]))
            if place not in self._used and not self._is_plausible(place, written, agreeing):
                continue
            for index in tree[place].alike(name):
                exact = tree[place].images[index] == name
                start = self._gallery.starts.get(place)
                owners = () if start is None else self._claims.get(start + index, ())
                if owners and (not exact or any(owner is self._source for owner in owners)):
                    continue
                nearness = paths.shared_depth(place, self._source.folder)
                own_split = split_of_path(place) == self._source.splits
                ranked[agreeing, place in self._used, nearness, own_split, exact].append(
                    (place, index)
                )
        best = sorted(ranked[max(ranked)]) if ranked else []
        return [self._gallery.start(place) + index for place, index in best]

    def _is_plausible(self, place: str, written: str, agreeing: int) -> bool:
        """Where most names are right, a missing image is not some namesake in a far folder."""
        if folders.holds_drawings(place) and not agreeing:
            return False
        if 2 * len(self._left) >= len(self._names):
            return self._suits(place, written)
        inside = any(paths.is_within(paths.parent(place), used) for used in self._used)
        unsplit = not self._source.splits and split_of_path(place)
        return bool(agreeing or inside or unsplit) and self._suits(place, written)

    def _with_unusual_extension(self, written: str) -> str | None:
        """An image that is where its name says, though the name is not an image's."""
        if "\0" in written or paths.extension_of(paths.name_of(written)) in EXTENSION_FORMATS:
            return None
        root, tree = self._part.root, self._tree
        usual = [tree.images_root, self._source.folder, root, paths.join(root, "images")]
        for base in usual if self._base is None else [self._base]:
            path = paths.resolve(base or "", written)
            if paths.parent(path) in tree.folders and format_of(read_head(tree.locate(path))):
                return path
        return None

    def _outside(self, written: str) -> list[int]:
        """An image that is where its name says, though that is outside the checked folder."""
        place = os.path.join(self._tree.locate(self._source.folder), written)
        if not (paths.is_outside(written) and os.path.isfile(place)):
            return []
        folder = self._tree.path_of(os.path.dirname(os.path.normpath(place)))
        if folder not in self._tree.folders and paths.is_outside(folder):
            list_files(self._tree, folder)
        index = self._tree[folder].by_name.get(paths.name_of(written))
        return [] if index is None else [self._gallery.start(folder) + index]

    def _naming(self, written: str, path: str) -> int:
        tree = self._tree
        place = os.path.normpath(tree.locate(path)).replace(os.sep, "/")
        if os.sep == "\\":
            written = written.replace("\\", "/")
        if os.path.isabs(written) or paths.is_outside(written):
            meant = os.path.join(tree.locate(self._source.folder), written)
            same = "\0" not in meant and os.path.realpath(meant) == os.path.realpath(place)
            return Naming.ANCHORED if same else Naming.MISMATCH
        if not place.endswith(f"/{written}"):
            return Naming.MISMATCH
        if len(written) > len(path):  # it starts with the name of the checked folder
            return Naming.ANCHORED
        # One file for all splits, whose images are sorted into a folder for each.
        sorted_by_split = not self._source.splits and split_of_path(paths.parent(path))
        return Naming.EXACT if sorted_by_split else Naming.MISMATCH
