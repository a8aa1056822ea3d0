"""Finding ICDAR datasets."""

from detcheck.formats import folders
from detcheck.formats.icdar.read import looks_like_icdar
from detcheck.formats.pairing import pair_folders
from detcheck.formats.tree import Tree
from detcheck.formats.yolo.rows import looks_like_rows
from detcheck.images.formats import EXTENSION_FORMATS
from detcheck.model import paths
from detcheck.model.parts import Part, Source, Traits

TRAITS = Traits("icdar", "ICDAR", "corners", file_per_image=True, text=True)


def find(tree: Tree, named: bool) -> list[Part]:
    with_texts = [path for path, folder in tree.folders.items() if folder.texts]
    found = {path: source for path in with_texts if (source := _source(tree, path, named))}
    for path in folders.other_splits(found, with_texts):
        if source := _source(tree, path, named, vouched=True):
            found[path] = source
    sources = [found[path] for path in with_texts if path in found]
    pair_folders(tree, sources)
    return folders.parts_by_root(TRAITS, sources)


def _source(tree: Tree, path: str, named: bool, vouched: bool = False) -> Source | None:
    folder = tree[path]
    names = [name for name in folder.texts if name[0] in "gG" and name[:3].lower() == "gt_"]
    if names and (vouched or _holds_ground_truth(tree, path, names)):
        own = folder.by_stem
        return Source(path, names, stems=[n[:-4] if n[:-4] in own else n[3:-4] for n in names])
    return _unprefixed(tree, path, named, vouched)


def _holds_ground_truth(tree: Tree, path: str, names: list[str]) -> bool:
    if folders.majority(tree, path, names, looks_like_icdar):
        return True
    # Empty or damaged files, which their images vouch for.
    has_image = any(name[3:-4].casefold() in tree.folders_by_stem for name in folders.sample(names))
    return has_image and not folders.majority(tree, path, names, looks_like_rows)


def _unprefixed(tree: Tree, path: str, named: bool, vouched: bool) -> Source | None:
    """Quadrilaterals in files named after their images: SROIE's a.txt, DBNet's a.jpg.txt."""

    def fits(head: bytes) -> bool:
        return looks_like_icdar(head, strictly=not named)

    if not folders.majority(tree, path, tree[path].texts, fits):
        return None
    known = tree.folders_by_stem
    names, stems = [], []
    for name in folders.label_names(tree, path, [path]):
        stem = name[:-4]
        if paths.folded(stem) not in known:
            if stem.startswith("res_"):  # a submission's results
                continue
            if paths.extension_of(stem) in EXTENSION_FORMATS:
                stem = paths.stem_of(stem)
        names.append(name)
        stems.append(stem)
    # Other tables, such as MOT's gt.txt, have nine columns too.
    has_images = any(paths.folded(stem) in known for stem in stems) if known else len(names) > 1
    return Source(path, names, stems=stems) if names and (has_images or named or vouched) else None
