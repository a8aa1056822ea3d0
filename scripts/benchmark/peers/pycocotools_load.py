"""Load a COCO file with pycocotools; print how many annotations it holds."""

import sys

from pycocotools.coco import COCO

if __name__ == "__main__":
    print(len(COCO(sys.argv[1]).anns))
