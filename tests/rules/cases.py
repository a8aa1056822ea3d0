"""A case is a small dataset, something done to it, and every finding that it must give."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from PIL import Image

import detcheck
from tests.support import FORMATS, SIZE, Obj, build, edit_json, picture, rewrite

BOXES = ("voc", "yolo", "coco")
TEXT = ("icdar", "paddle")
SIZED = ("voc", "coco")
PER_IMAGE = ("voc", "yolo", "icdar")

A = "train/a"
SOUND = [Obj((20, 20, 60, 50), "cat"), Obj((110, 40, 150, 90), "dog")]


@dataclass
class Case:
    """`objects` are those of image A. Image train/b is sound, and has both classes."""

    expected: list[str]
    objects: list[Obj] = field(default_factory=lambda: SOUND)
    formats: tuple[str, ...] = FORMATS
    then: Callable = lambda built: None
    others: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    says: str = ""  # part of the first finding's message
    size: tuple[int, int] = SIZE

    def findings(self, root, format):
        built = build(root, format, {A: self.objects, "train/b": SOUND} | self.others, self.size)
        self.then(built)
        return detcheck.check(root, **self.options).findings

    def verify(self, root, format):
        findings = self.findings(root, format)
        assert [finding.rule for finding in findings] == self.expected, findings
        assert not self.says or self.says in findings[0].message


def each(cases):
    """Run a test on each case in each of its formats."""
    rows = [
        pytest.param(case, format, id=f"{name}-{format}")
        for name, case in cases.items()
        for format in case.formats
    ]
    return pytest.mark.parametrize(("case", "format"), rows)


def box(*corners, name="cat"):
    return [Obj(corners, name)]


def steps(*changes):
    def run(built):
        for change in changes:
            change(built)

    return run


def replacing(old, new, key=A):
    return lambda built: rewrite(built.label(key), old, new)


def in_coco(change, key=A):
    return lambda built: edit_json(built.label(key), change)


def annotation(index=0, **fields):
    return in_coco(lambda document: document["annotations"][index].update(fields))


def declaring(width, height):
    def declare(built):
        if built.format == "coco":
            in_coco(lambda d: d["images"][0].update(width=width, height=height))(built)
        else:
            sides = "<width>{}</width><height>{}</height>".format
            replacing(sides(*SIZE), sides(width, height))(built)

    return declare


def rotated(orientation, stored=SIZE, key=A):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return lambda built: picture(built.image(key), stored, seed=key, exif=exif)


def copied(source, target):
    return lambda built: built.image(target).write_bytes(built.image(source).read_bytes())
