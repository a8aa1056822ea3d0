"""Finding ICDAR datasets."""

from detcheck.formats import folders
from detcheck.formats.icdar.read import looks_like_icdar
from detcheck.formats.tree import Tree
from detcheck.formats.yolo.rows import looks_like_rows
from detcheck.model.parts import Part, Source, Traits

TRAITS = Traits("icdar", "ICDAR", "corners", file_per_image=True, text=True)


def find(tree: Tree, named: bool) -> list[Part]:
    sources = []
    for path, folder in tree.folders.items():
        names = [name for name in folder.texts if name[0] in "gG" and name[:3].lower() == "gt_"]
        if names and _holds_ground_truth(tree, path, names):
            own = folder.by_stem
            stems = [name[:-4] if name[:-4] in own else name[3:-4] for name in names]
            sources.append(Source(path, names, stems=stems))
        elif folder.texts and (names := _unprefixed(tree, path, named)):
            sources.append(Source(path, names, stems=[name[:-4] for name in names]))
    folders.pair_folders(tree, sources)
    return folders.parts_by_root(TRAITS, sources)


def _holds_ground_truth(tree: Tree, path: str, names: list[str]) -> bool:
    if folders.majority(tree, path, names, looks_like_icdar):
        return True
    # Empty or damaged files, which their images vouch for.
    has_image = any(name[3:-4].casefold() in tree.folders_by_stem for name in folders.sample(names))
    return has_image and not folders.majority(tree, path, names, looks_like_rows)


def _unprefixed(tree: Tree, path: str, named: bool) -> list[str]:
    """Quadrilaterals in files named just like their images, as in SROIE."""

    def fits(head: bytes) -> bool:
        return looks_like_icdar(head, strictly=not named)

    if not folders.majority(tree, path, tree[path].texts, fits):
        return []
    return folders.label_names(tree, path, [path])
