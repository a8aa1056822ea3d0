"""An Albumentations flip over every image of a YOLO or COCO dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import albumentations
import numpy as np
from PIL import Image
from pycocotools.coco import COCO

Sample = tuple[Path, list[list[float]]]


def observe(folder: Path, train: bool) -> dict[str, Any]:
    layout = "yolo" if (folder / "data.yaml").exists() else "coco"
    samples = list(_yolo_samples(folder) if layout == "yolo" else _coco_samples(folder))
    flip = albumentations.Compose(
        [albumentations.HorizontalFlip(p=1)],
        bbox_params=albumentations.BboxParams(layout, label_fields=["labels"]),
    )
    kept = 0
    for path, boxes in samples:
        pixels = np.asarray(Image.open(path))
        kept += len(flip(image=pixels, bboxes=boxes, labels=[0] * len(boxes))["bboxes"])
    return {"outcome": "runs", "images": len(samples), "boxes": kept}


def _yolo_samples(folder: Path) -> Iterator[Sample]:
    for image in sorted(folder.glob("images/*/*")):
        label = folder / "labels" / image.parent.name / f"{image.stem}.txt"
        rows = label.read_text().splitlines()
        yield image, [[float(field) for field in row.split()[1:]] for row in rows]


def _coco_samples(folder: Path) -> Iterator[Sample]:
    coco = COCO(folder / "annotations/instances_train2017.json")
    for key, entry in coco.imgs.items():
        boxes = [annotation["bbox"] for annotation in coco.imgToAnns[key]]
        yield folder / "train2017" / entry["file_name"], boxes
