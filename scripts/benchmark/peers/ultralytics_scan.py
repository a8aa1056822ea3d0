"""Scan a YOLO dataset as Ultralytics does before training; print how many images it keeps."""

import sys
from pathlib import Path

import yaml
from ultralytics import settings
from ultralytics.data.dataset import YOLODataset

if __name__ == "__main__":
    settings.update(sync=False)
    root = Path(sys.argv[1])
    config = yaml.safe_load((root / "data.yaml").read_bytes())
    data = {"names": dict(enumerate(config["names"])), "channels": 3}
    splits = (root / config["train"], root / config["val"])
    print(sum(len(YOLODataset(img_path=str(split), data=data, augment=False)) for split in splits))
