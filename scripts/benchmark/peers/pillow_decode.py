"""Decode every JPEG under a folder with Pillow, in N processes; print how many decode."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image


def decodes(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            image.load()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    with ProcessPoolExecutor(int(sys.argv[2])) as pool:
        print(sum(pool.map(decodes, Path(sys.argv[1]).rglob("*.jpg"), chunksize=200)))
