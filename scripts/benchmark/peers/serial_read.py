"""Read the start of each file under a folder, one at a time; print how many there are."""

import os
import sys

if __name__ == "__main__":
    count = 0
    for folder, _, names in os.walk(sys.argv[1]):
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                count += bool(file.read(4096))
    print(count)
