"""Writing a collection as COCO."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from detcheck.formats.writing import Output, by_split, is_ignored, rounded, signed_area
from detcheck.model.shapes import Collection, Picture, Shape

DIGITS = 4
# Their stock configurations name train2017, val2017 and annotations/instances_train2017.json.
_YEAR_TRAINERS = ("yolox", "detr", "mmdetection", "detectron2", "torchvision")
_ZERO_IS_BACKGROUND = ("torchvision", "tf-od", "faster-rcnn", "caffe-ssd")
_OWN_KEYS = ("images", "annotations", "categories")

Record = dict[str, Any]


def write(collection: Collection, trainer: str | None = None) -> Output:
    output = Output()
    native = collection.format == "coco"
    year = "2017" if trainer in _YEAR_TRAINERS else ""
    categories = _categories(collection, trainer)
    # A parent category may repeat the name of a real one, which then wins.
    ranked = sorted(
        zip(collection.classes, categories, strict=True), key=lambda pair: pair[0].placeholder
    )
    category_ids = {each.name: category["id"] for each, category in reversed(ranked)}
    header: Record = {"info": {}, "licenses": []}
    if native:
        header |= {key: value for key, value in collection.extras.items() if key not in _OWN_KEYS}
    else:
        output.lose_metadata(collection, held=("kpt_shape",))

    image_ids, annotation_ids = count(1), count(1)
    for split, pictures in by_split(collection.pictures).items():
        images, annotations = [], []
        files = output.add_images(pictures, split + year, unique_stems=False)
        for picture, file in zip(pictures, files, strict=True):
            image = _image(picture, file, next(image_ids), native)
            images.append(image)
            for shape in picture.shapes:
                ids = {
                    "id": next(annotation_ids),
                    "image_id": image["id"],
                    "category_id": category_ids[shape.label],
                }
                annotations.append(_annotation(shape, ids, native, output))
        tables = {"categories": categories, "images": images, "annotations": annotations}
        text = "".join(_document(header, tables))
        output.files[f"annotations/instances_{split}{year}.json"] = text.encode()
    return output


def _categories(collection: Collection, trainer: str | None) -> list[Record]:
    """A COCO source keeps its ids, since trained weights depend on them."""
    classes = collection.classes
    native = collection.format == "coco"
    ids = [each.id for each in classes if each.id is not None]
    if not native or len(set(ids)) < len(classes):
        ids = list(range(1, len(classes) + 1))
    elif trainer in _ZERO_IS_BACKGROUND and any(
        each.id == 0 and not each.placeholder for each in classes
    ):
        ids = [number + 1 for number in ids]

    joints = max((len(s.keypoints) for each in collection.pictures for s in each.shapes), default=0)
    fields: Record = {"supercategory": "none"}
    if joints and not native:
        fields |= {"keypoints": [str(joint) for joint in range(joints)], "skeleton": []}
    return [
        _with_extras({"id": number, "name": each.name}, each.extras if native else fields)
        for number, each in zip(ids, classes, strict=True)
    ]


def _image(picture: Picture, file: str, number: int, native: bool) -> Record:
    record = {"id": number, "file_name": file, "width": picture.width, "height": picture.height}
    return _with_extras(record, picture.extras) if native else record


def _annotation(shape: Shape, ids: Record, native: bool, output: Output) -> Record:
    left, top, right, bottom = (rounded(edge, DIGITS) for edge in shape.box)
    width, height = (
        max(rounded(side, DIGITS), 10**-DIGITS) for side in (right - left, bottom - top)
    )
    polygons = [
        [rounded(value, DIGITS) for point in polygon for value in point]
        for polygon in shape.polygons
    ]
    area = shape.area or sum(abs(signed_area(part)) for part in shape.polygons) or width * height
    record = ids | {
        "bbox": [left, top, width, height],
        "area": shape.area or rounded(area, DIGITS) or area,
        "iscrowd": int(is_ignored(shape)),
        "segmentation": shape.mask or polygons,
    }
    if shape.keypoints:
        record["keypoints"] = [rounded(v, DIGITS) for point in shape.keypoints for v in point]
        record["num_keypoints"] = sum(visibility > 0 for _, _, visibility in shape.keypoints)
    if shape.text is not None:
        record["text"] = shape.text
    output.lose("difficult flags (written as iscrowd)", shape.difficult)
    output.lose("### marks (written as iscrowd)", shape.illegible)
    if native:
        return _with_extras(record, shape.extras)
    output.lose_fields(shape.extras)
    return record


def _with_extras(record: Record, extras: Record) -> Record:
    return record | {key: value for key, value in extras.items() if key not in record}


def _document(header: Record, tables: dict[str, list[Record]]) -> Iterator[str]:
    """A record on each line, so that findings and diffs have lines to point at.

    ASCII, since pycocotools opens the file in the locale's encoding.
    """
    encode = json.JSONEncoder(separators=(",", ":")).encode
    yield encode(header)[:-1]
    for key, records in tables.items():
        yield f',\n"{key}":[\n' + ",\n".join(map(encode, records)) + "\n]"
    yield "}\n"
