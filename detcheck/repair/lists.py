"""What a line of a list should say."""

from detcheck.model import paths
from detcheck.model.dataset import Dataset


def listed_name(dataset: Dataset, row: int) -> str:
    """The name that leads to a listing's image from the dataset's root."""
    listings = dataset.listings
    listed, item = dataset.part.lists[int(listings.file[row])], int(listings.item[row])
    entry = int(listings.entry[row])
    if listed.by_id:
        path = dataset.label_path(entry) or dataset.image_path(entry) or listed.targets[item]
        mark = listed.written[item][len(listed.targets[item]) :]
        return paths.stem_of(paths.name_of(path)) + mark
    path, folder = dataset.image_path(entry) or listed.targets[item], paths.parent(listed.path)
    if listed.dotted and paths.is_within(path, folder):
        return f"./{paths.relative(path, folder)}"
    return path
