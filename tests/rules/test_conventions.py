"""Other conventions are told from honest data that has some bad boxes, in both directions."""

import numpy as np
import pytest

import detcheck
from tests.rules.cases import BOXES, SOUND, A, Case, box, each, in_coco, steps
from tests.support import FORMATS, SIZE, Obj, build, write

RULE = "coords-convention"
OWN = {"voc": "corners", "yolo": "center", "coco": "top-left"}


def scattered(count, seed, smallest=0.1, largest=0.4):
    """Sound boxes in whole pixels, anywhere in the image."""
    random = np.random.default_rng(seed)
    sides = random.uniform(smallest, largest, (count, 2)) * SIZE
    low = 1 + random.uniform(0, 1, (count, 2)) * (np.array(SIZE) - 1 - sides)
    return np.hstack([low, low + sides]).round().tolist()


def miswritten(corners, format, layout=None, other_units=False):
    """The object whose numbers, as `format` writes them, are those of `corners` in `layout`."""
    low, high = np.reshape(corners, (2, 2))
    own = OWN.get(format, "corners")
    first, second = {
        "corners": (low, high),
        "top-left": (low, high - low),
        "center": ((low + high) / 2, high - low),
    }[layout or own]
    if other_units:
        scale = np.array(SIZE, float) ** (1 if format == "yolo" else -1)
        first, second = first * scale, second * scale
    start = first - second / 2 if own == "center" else first
    end = second if own == "corners" else start + second
    return Obj(tuple(np.hstack([start, end]).round(6).tolist()))


def samples(images, each_has, format, layout=None, other_units=False, **sizes):
    return {
        f"train/{image}": [
            miswritten(corners, format, layout, other_units)
            for corners in scattered(each_has, image, **sizes)
        ]
        for image in range(images)
    }


def checked(root, format, dataset, **options):
    build(root, format, dataset, **options)
    return detcheck.check(root, ignore=["class-unused"]).findings


def label_files(format, images):
    return images if format in ("voc", "yolo", "icdar") else 1


def rows(*lines, key=A):
    return lambda built: write(built.label(key), "\n".join(lines))


def bboxes(*fields):
    def change(document):
        for record, own in zip(document["annotations"], fields, strict=True):
            record.update(own)

    return in_coco(change)


YOLO, COCO = ("yolo",), ("coco",)
TOP_LEFT_CORNER = ["0 .02 .02 .2 .2", "0 .03 .05 .3 .3", "0 .05 .01 .4 .5"]
CASES = {
    "one-file-in-pixels": Case([RULE], SOUND, YOLO, rows("0 40 35 40 30"), says="(40, 35, 40, 30)"),
    "pixels-from-the-origin": Case([RULE], SOUND, YOLO, rows("0 0 0 200 100")),
    "pixels-with-a-thin-box": Case([RULE], SOUND, YOLO, rows("0 40 35 1 30", "0 0.5 9 40 30")),
    "pixel-polygon": Case([RULE], SOUND, YOLO, rows("0 20 20 60 20 60 50")),
    "one-row-in-pixels": Case(
        ["box-out-of-image"], SOUND, YOLO, rows("0 .5 .5 .2 .2", "0 40 35 9 9")
    ),
    "one-number-in-pixels": Case(["box-out-of-image"], SOUND, YOLO, rows("0 40 .5 .2 .2")),
    "nan-among-pixels": Case([RULE], SOUND, YOLO, rows("0 nan 9 9 9", "0 40 35 40 30")),
    "one-file-in-fractions": Case([RULE], box(0.1, 0.2, 0.3, 0.5), ("voc", "icdar")),
    "one-pixel-at-the-origin": Case(["box-tiny"], box(0, 0, 1, 1), ("coco", "icdar")),
    "one-record-in-fractions": Case(["box-tiny"], box(0.1, 0.2, 0.3, 0.5), ("coco", "paddle")),
    "one-file-in-corners": Case(
        [RULE], SOUND, YOLO, rows("0 .7 .7 .9 .9", "0 .8 .1 .95 .3", "0 .1 .8 .3 1"), says="corners"
    ),
    "two-rows-could-be-corners": Case(
        ["box-negative"] * 2, SOUND, YOLO, rows(*TOP_LEFT_CORNER[:2])
    ),
    "a-row-that-cannot-be-corners": Case(
        ["box-negative"] * 3, SOUND, YOLO, rows(*TOP_LEFT_CORNER, "0 .5 .5 .2 .2")
    ),
    "overhang-is-a-habit": Case(
        ["box-negative"] * 6,
        SOUND,
        YOLO,
        steps(rows(*TOP_LEFT_CORNER), rows(*TOP_LEFT_CORNER, "1 .5 .5 .2 .2", key="train/b")),
    ),
    "areas-show-corners": Case(
        [RULE], SOUND, COCO, bboxes(*[{"bbox": [20, 20, 60, 50]}, {"bbox": [5, 5, 45, 55]}] * 2)
    ),
    "masks-show-corners": Case(
        [RULE],
        SOUND,
        COCO,
        bboxes(*[{"bbox": [20, 20, 60, 50], "segmentation": [[20, 20, 60, 20, 60, 50]]}] * 4),
    ),
    "masks-show-overhang": Case(
        ["box-out-of-image"] * 4,
        SOUND,
        COCO,
        bboxes(*[{"bbox": [90, 9, 140, 40], "segmentation": [[90, 9, 230, 9, 230, 49]]}] * 4),
        options={"ignore": ["box-class-conflict"]},
    ),
    "a-few-swapped": Case(["box-inverted"] * 5, box(60, 50, 20, 20) * 5, BOXES),
}


@each(CASES)
def test_findings(tmp_path, case, format):
    case.verify(tmp_path, format)


@pytest.mark.parametrize(("images", "each_has"), [(1, 1), (3, 2), (25, 1), (12, 60)])
@pytest.mark.parametrize("format", FORMATS)
def test_other_units_are_one_finding_a_file(tmp_path, format, images, each_has):
    findings = checked(tmp_path, format, samples(images, each_has, format, other_units=True))
    assert [f.rule for f in findings] == [RULE] * label_files(format, images)


@pytest.mark.parametrize(
    ("format", "layout", "images", "each_has"),
    [
        *((format, "corners", *n) for format in YOLO + COCO for n in [(1, 8), (8, 1), (30, 5)]),
        ("voc", "top-left", 1, 20),
        ("voc", "top-left", 30, 1),
        ("yolo", "top-left", 30, 5),
        ("coco", "center", 30, 5),
    ],
)
def test_other_layouts_are_one_finding_a_file(tmp_path, format, layout, images, each_has):
    findings = checked(tmp_path, format, samples(images, each_has, format, layout))
    assert [f.rule for f in findings] == [RULE] * label_files(format, images)
    assert {f.fix for f in findings} == {"convert the coordinates"}


@pytest.mark.parametrize(
    ("format", "layout", "other_units", "odd_one"),
    [
        ("yolo", "corners", False, (100, 20, 206, 50)),
        ("yolo", "center", True, (170, 20, 206, 50)),
        ("yolo", "top-left", True, (-6, 20, 40, 50)),
        ("voc", None, True, (100, 20, 230, 50)),
        ("voc", None, True, (0, 0, 200, 100)),
        ("voc", "top-left", True, (5, 5, 100, 50)),
    ],
)
def test_an_odd_file_follows_its_dataset(tmp_path, format, layout, other_units, odd_one):
    dataset = samples(20, 3, format, layout, other_units)
    dataset["val/odd"] = [miswritten(odd_one, format, layout, other_units)]
    findings = checked(tmp_path, format, dataset)
    assert [(f.rule, f.fix) for f in findings] == [(RULE, "convert the coordinates")] * 21


def test_a_sound_file_is_spared_among_others_in_corners(tmp_path):
    findings = checked(tmp_path, "yolo", samples(30, 3, "yolo", "corners") | {A: SOUND[1:]})
    assert [f.rule for f in findings] == [RULE] * 30


def test_a_file_that_fits_just_another_reading_is_not_converted_with_the_rest(tmp_path):
    dataset = samples(20, 3, "yolo", "center", other_units=True)
    dataset[A] = [miswritten((150, 60, 190, 95), "yolo", "corners", other_units=True)]
    undecided = [f.file for f in checked(tmp_path, "yolo", dataset) if "--coords" in f.fix]
    assert undecided == ["labels/train/a.txt"]


def test_percentages_are_not_converted_as_pixels(tmp_path):
    built = build(tmp_path, "yolo", {A: SOUND}, size=(640, 480))
    write(built.label(A), "".join(f"{n % 2} {n} {7 * n} 30 20\n" for n in range(12)))
    (finding,) = detcheck.check(tmp_path).findings
    assert ("percentages" in finding.message, "--coords" in finding.fix) == (True, True)


@pytest.mark.parametrize("fault", ["left", "right", "swapped"])
@pytest.mark.parametrize("sizes", [(0.05, 0.2), (0.7, 0.95)], ids=["small", "large"])
@pytest.mark.parametrize(("images", "faulty"), [(12, 3), (40, 8)])
@pytest.mark.parametrize("format", BOXES)
def test_honest_data_has_just_its_own_faults(tmp_path, format, images, faulty, sizes, fault):
    dataset = samples(images, 1, format, smallest=sizes[0], largest=sizes[1])
    for key in list(dataset)[:faulty]:
        left, top, right, bottom = dataset[key][0].box
        left, right = {"left": (-25, right), "right": (left, 225), "swapped": (right, left)}[fault]
        dataset[key] = box(left, top, right, bottom)
    rule = {"left": "box-negative", "right": "box-out-of-image", "swapped": "box-inverted"}[fault]
    assert [f.rule for f in checked(tmp_path, format, dataset)] == [rule] * faulty


@pytest.mark.parametrize("format", BOXES)
def test_boxes_that_were_never_clipped_are_no_convention(tmp_path, format):
    def grown(corners):
        return Obj(tuple((np.array(corners) * 1.4 - np.tile(SIZE, 2) * 0.2).tolist()))

    dataset = {f"train/{n}": [*map(grown, scattered(4, n))] for n in range(40)}
    rules = [f.rule for f in checked(tmp_path, format, dataset)]
    assert RULE not in rules
    assert rules.count("box-negative") > 20
