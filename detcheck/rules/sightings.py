"""Where each distinct image appears: which entries, in which splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from detcheck.model import paths
from detcheck.model.dataset import Dataset
from detcheck.model.parts import Naming
from detcheck.model.splits import SPLIT_NAMES
from detcheck.model.tables import EntryFlag, Mask, Rows


class Sighting(NamedTuple):
    entry: int
    split: int  # one bit, or 0


Pair = tuple[Sighting, Sighting]  # the one at fault, and the one to keep


class Sightings:
    def __init__(self, dataset: Dataset, readable: Mask) -> None:
        self._dataset = dataset
        links, entries = dataset.links, dataset.labels.entries
        # An entry with no image to compare equals just itself.
        self.content: Rows = len(dataset.images.paths) + np.arange(len(links))
        self._compared = readable & dataset.usable & (links.naming != Naming.AMBIGUOUS)
        self._compared &= entries.flags & EntryFlag.SHARED_ID == 0
        self.content[self._compared] = dataset.images.content[links.image[self._compared]]
        if dataset.labels_only and not dataset.part.traits.file_per_image:
            self._equate_paths()
        self._broken = (links.image >= 0) & ~readable & ~dataset.unfetched
        self._counted = dataset.usable & ((links.naming != Naming.MISSING) | dataset.unfetched)
        self.splits: Rows = links.splits * self._counted  # with reused splits made one
        self.reused = self._merge_reused()

    @property
    def repeats(self) -> list[Pair]:
        return self._faults[0]

    @property
    def leaks(self) -> list[Pair]:
        return self._faults[1]

    def listings_of(self, sighting: Sighting) -> list[int]:
        """The lines that put an entry in a split."""
        lists, file = self._dataset.part.lists, self._dataset.listings.file
        merged = next((s for s in self.reused if s & sighting.split), sighting.split)
        return [row for row in self.listings[sighting.entry] if lists[file[row]].splits & merged]

    @cached_property
    def listings(self) -> dict[int, list[int]]:
        """The rows of the listings of each entry."""
        rows = defaultdict(list)
        for row, entry in enumerate(self._dataset.listings.entry.tolist()):
            rows[entry].append(row)
        return rows

    def near_pairs(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Entries that show nearly the same picture, each pair with how that is known."""
        dataset = self._dataset
        if len(np.flatnonzero(np.bincount(self.splits)[1:])) < 2:
            return
        images = dataset.links.image
        copies = [row for row, path in enumerate(dataset.images.paths) if ".rf." in path]
        if not copies and not dataset.decoded:
            return
        entry_of = np.full(len(dataset.images.paths), -1)
        ranked = np.flatnonzero(self._compared)
        ranked = ranked[np.argsort(self.splits[ranked], kind="stable")]
        entry_of[images[ranked]] = ranked

        sources = defaultdict(list)
        for row in copies:
            source, found, _ = paths.name_of(dataset.images.paths[row]).partition(".rf.")
            if found and entry_of[row] >= 0:
                sources[source].append(int(entry_of[row]))
        for entries in sources.values():
            entries.sort(key=lambda entry: self.splits[entry] or 255)
            for entry in entries[1:]:
                yield (entries[0], entry), "is a Roboflow copy of the same source as"
        if dataset.decoded:
            from detcheck.images.similar import near_duplicates

            rows = np.flatnonzero(entry_of >= 0)
            sides = self.splits[entry_of[rows]]
            for one, other in entry_of[rows[near_duplicates(dataset.images.facts[rows], sides)]]:
                yield (int(one), int(other)), "is nearly the same picture as"

    def _equate_paths(self) -> None:
        """Label files of one folder mean one image by one path. A bare name may be two images."""
        dataset, entries = self._dataset, self._dataset.labels.entries
        if len({source.splits for source in dataset.part.sources} - {0}) < 2:
            return
        folders = [paths.parent(file) for file in dataset.files]
        rows = np.flatnonzero(dataset.usable & (entries.flags & EntryFlag.SHARED_ID == 0))
        first: dict[tuple[str, str], int] = {}
        for entry, file, name in zip(
            rows.tolist(), entries.file[rows].tolist(), entries.name[rows].tolist(), strict=True
        ):
            path = name.replace("\\", "/").removeprefix("./")
            if "/" in path and (same := first.setdefault((folders[file], path), entry)) != entry:
                self.content[entry] = self.content[same]

    def _merge_reused(self) -> list[int]:
        """Make splits that hold just the same images one, and return their bits."""
        size = len(self.content) + len(self._dataset.images.paths)
        # Broken images cannot be compared, so they are just counted, in the last place.
        content = np.where(self._broken, size, self.content)
        members = {}
        for bit in SPLIT_NAMES:
            if len(own := content[self.splits & bit != 0]):
                members[bit] = np.bincount(own, minlength=size + 1)
                members[bit][:size] = members[bit][:size] > 0
        reused: dict[int, int] = {}
        for first, second in combinations(members, 2):
            merged = any(bits & second for bits in reused.values())
            one, other = members[first], members[second]
            if not merged and one[:size].any() and np.array_equal(one, other):
                reused[first] = reused.get(first, first) | second
                moved = self.splits & second != 0
                self.splits[moved] = self.splits[moved] & (7 ^ second) | first
        return list(reused.values())

    @cached_property
    def _faults(self) -> tuple[list[Pair], list[Pair]]:
        several = self.splits & (self.splits - 1) != 0
        groups = defaultdict(list)
        repeated = np.bincount(self.content)[self.content] > 1
        for entry in np.flatnonzero((repeated | several) & self._counted).tolist():
            groups[self.content[entry]].append(entry)
        held = Counter(
            {bit: len(np.unique(self.content[self.splits & bit != 0])) for bit in SPLIT_NAMES}
            if groups
            else {}
        )
        repeats: list[Pair] = []
        leaks: list[Pair] = []
        for entries in groups.values():
            # The copy to keep is one that has boxes.
            entries.sort(key=lambda entry: not self._dataset.box_counts[entry])
            by_split = {
                bit: own
                for bit in SPLIT_NAMES
                if (own := [Sighting(entry, bit) for entry in entries if self.splits[entry] & bit])
            }
            # Test before val before train, but a split's last image stays in it.
            order = sorted(by_split, key=lambda bit: (held[bit] > 1, -bit))
            for bit in order[1:]:
                leaks.append((by_split[bit][0], by_split[order[0]][0]))
                held[bit] -= 1
            unsplit = [Sighting(entry, 0) for entry in entries if not self.splits[entry]]
            home = by_split[order[0]] if order else []
            for sightings in (home + unsplit, *(by_split[bit] for bit in order[1:])):
                # Reused splits that each have their own copy do not repeat it.
                by_origin = defaultdict(list)
                for sighting in sightings:
                    origin = self._dataset.links.splits[sighting.entry] if self.reused else 0
                    by_origin[origin].append(sighting)
                repeats += (pair for own in by_origin.values() for pair in self._repeats(own))
        return repeats, leaks

    def _repeats(self, sightings: list[Sighting]) -> Iterator[Pair]:
        """Two label files for one image, such as boxes and keypoints, are no repeat."""
        images, files = self._dataset.links.image, self._dataset.labels.entries.file
        by_image: dict[int, Sighting] = {}
        by_file: dict[tuple[int, int], Sighting] = {}
        for sighting in sightings:
            image = images[sighting.entry]
            in_file = by_file.setdefault((image, files[sighting.entry]), sighting)
            if in_file is not sighting:
                yield sighting, in_file
            elif by_image.setdefault(image, sighting) is sighting and sighting is not sightings[0]:
                yield sighting, sightings[0]
