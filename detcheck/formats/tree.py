"""The files under a folder, sorted by what they may be."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from detcheck.images.formats import EXTENSION_FORMATS
from detcheck.model import paths
from detcheck.model.parts import FileNote
from detcheck.runtime.files import read_bytes, read_head

_STRAY_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(eq=False)
class Folder:
    """The names of the files in one folder, each list in order."""

    images: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    xmls: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, names: Iterable[str]) -> "Folder":
        folder = cls()
        kinds = dict.fromkeys(EXTENSION_FORMATS, folder.images)
        kinds |= {"txt": folder.texts, "xml": folder.xmls}
        for name in sorted(names):
            stem, _, extension = name.rpartition(".")
            if name[:2] == "._" or name in _STRAY_NAMES:
                folder.strays.append(name)
            elif stem:
                kinds.get(extension.lower(), folder.others).append(name)
            else:
                folder.others.append(name)
        return folder

    @property
    def names(self) -> list[str]:
        return self.images + self.texts + self.xmls + self.others

    @cached_property
    def stems(self) -> list[str]:
        return [name.rpartition(".")[0] for name in self.images]

    @cached_property
    def by_stem(self) -> dict[str, int]:
        return {stem: index for index, stem in enumerate(self.stems)}

    @cached_property
    def by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.images)}

    @cached_property
    def by_folded_stem(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, stem in enumerate(self.stems):
            found[paths.folded(stem)].append(index)
        return dict(found)

    @cached_property
    def shared_stems(self) -> dict[str, list[int]]:
        """Stems that several images have, such as a.jpg and a.png."""
        if len(self.by_stem) == len(self.images):
            return {}
        found = defaultdict(list)
        for index, stem in enumerate(self.stems):
            found[stem].append(index)
        return {stem: indexes for stem, indexes in found.items() if len(indexes) > 1}

    def alike(self, name: str) -> list[int]:
        """The images that a name may mean, apart from case, Unicode form and extension."""
        folded = paths.folded(name)
        is_image = paths.extension_of(name) in EXTENSION_FORMATS or name.endswith(".*")
        found = self.by_folded_stem.get(paths.stem_of(folded) if is_image else folded, [])
        return [i for i in found if paths.folded(self.images[i]) == folded] or found


_NO_FILES = Folder()


@dataclass(eq=False)
class Tree:
    """Paths are relative to `root`; those of folders outside it start with `..`."""

    root: str
    folders: dict[str, Folder] = field(default_factory=dict)
    moved: Mapping[str, str] = field(default_factory=dict)  # files whose bytes are elsewhere
    notes: list[FileNote] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # folders that hold no data
    images_root: str | None = None  # --images
    focus: str | None = None  # the one file or folder to check, if not all

    def __getitem__(self, folder: str) -> Folder:
        return self.folders.get(folder, _NO_FILES)

    def files(self) -> Iterator[str]:
        for path, folder in self.folders.items():
            prefix = path + "/" if path else ""
            yield from (prefix + name for name in folder.names)

    def has_file(self, path: str) -> bool:
        folder, name = self[paths.parent(path)], paths.name_of(path)
        return name in folder.others or name in folder.texts

    def locate(self, path: str) -> str:
        return self.moved.get(path) or os.path.join(self.root, path)

    def locate_all(self, files: list[str]) -> list[str]:
        if self.moved or (os.name == "nt" and any(map(paths.is_absolute, files))):  # other drives
            return list(map(self.locate, files))
        prefix = os.path.join(self.root, "")
        return [prefix + path for path in files]

    def read(self, path: str, limit: int) -> bytes:
        return read_bytes(self.locate(path), limit)

    def head(self, path: str, size: int = 4096) -> bytes:
        """The start of a file, with what would hide the shape of UTF-16 or marked text removed."""
        return (
            read_head(self.locate(path), size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
        )

    def path_of(self, absolute: str) -> str:
        """The tree's name for a place on disk."""
        for root, place in ((self.root, absolute), map(os.path.realpath, (self.root, absolute))):
            try:
                path = paths.resolve("", os.path.relpath(place, root).replace(os.sep, "/"))
            except ValueError:  # another drive
                return absolute.replace(os.sep, "/")
            if not paths.is_outside(path):
                break
        return path

    def image_folders(self) -> list[str]:
        """Where images may be looked for."""
        return list(filter(self.offers_images, self.folders))

    def offers_images(self, path: str) -> bool:
        allowed = self.images_root is None or paths.is_within(path, self.images_root)
        return allowed and bool(self[path].images)

    def below(self, top: str) -> list[str]:
        """A folder and all those inside it."""
        if not top:
            return [path for path in self._sorted if not paths.is_outside(path)]
        # "0" follows "/".
        start, stop = (bisect_left(self._sorted, top + mark) for mark in "/0")
        return [top] * (top in self.folders) + self._sorted[start:stop]

    def forget_indexes(self) -> None:
        """After folders were added."""
        for index in ("_sorted", "folders_by_name", "folders_by_stem"):
            vars(self).pop(index, None)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.folders)

    @cached_property
    def folders_by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.folders:
            found[paths.name_of(path)].append(path)
        return dict(found)

    @cached_property
    def folders_by_stem(self) -> dict[str, list[str]]:
        """Where the images of each folded stem are. Built for datasets that need a search."""
        found = defaultdict(list)
        for path in self.image_folders():
            for stem in self[path].by_folded_stem:
                found[stem].append(path)
        return dict(found)
