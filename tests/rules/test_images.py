import pytest
from PIL import Image

from tests.rules.cases import (
    SIZED,
    SOUND,
    TEXT,
    A,
    Case,
    box,
    declaring,
    each,
    replacing,
    rotated,
    steps,
)
from tests.support import FORMATS, picture, write

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 9\n"
OUTSIDE = box(150, 20, 260, 50)
NAMED = ("voc", "coco", "paddle")
LABELS_ONLY = {"labels_only": True}


def holding(content, key=A):
    return lambda built: write(built.image(key), content)


def removed(key=A):
    return lambda built: built.image(key).unlink()


def saved(size=(200, 100), **options):
    return lambda built: picture(built.image(A), size, **options)


def in_mode(mode):
    return lambda built: Image.new(mode, (200, 100)).save(built.image(A))


def altered(change):
    return lambda built: write(built.image(A), change(built.image(A).read_bytes()))


def second_image(built):
    picture(built.image(A).with_suffix(".png"))


cut_short = altered(lambda data: data[: len(data) * 2 // 3])
appended = altered(lambda data: data + b"maker's notes")
both_removed = steps(removed(), removed("train/b"))

CASES = {
    "none-on-disk": Case(["images-not-fetched"], then=both_removed, says="2 images"),
    "all-pointers": Case(
        ["images-not-fetched"], then=steps(holding(POINTER), holding(POINTER, "train/b"))
    ),
    "labels-are-still-checked": Case(
        ["images-not-fetched", "box-zero-area"], box(20, 20, 20, 50), then=both_removed
    ),
    "none-wanted": Case([], then=both_removed, options=LABELS_ONLY),
    "one-missing": Case(["image-missing"], then=removed()),
    "missing-and-unsized": Case(["image-missing"], SOUND, SIZED, steps(removed(), declaring(0, 0))),
    "stale-extension": Case(
        ["image-name-mismatch"], SOUND, NAMED, replacing("a.jpg", "a.png"), says="a.png"
    ),
    "other-case": Case(["image-name-mismatch"], SOUND, NAMED, replacing("a.jpg", "A.JPG")),
    "names-another-image": Case(["image-name-mismatch"], SOUND, ("voc",), replacing("a.j", "b.j")),
    "name-not-looked-up": Case([], SOUND, NAMED, replacing("a.jpg", "a.png"), options=LABELS_ONLY),
    "empty": Case(["image-unreadable"], then=holding(b""), says="empty"),
    "web-page": Case(["image-unreadable"], then=holding("<html>404</html>")),
    "one-pointer": Case(["image-unreadable"], then=holding(POINTER), says="LFS"),
    "two-empty-are-no-copies": Case(
        ["image-unreadable"] * 2,
        others={"val/c": SOUND, "val/d": SOUND},
        then=steps(holding(b""), holding(b"", "val/c")),
    ),
    "empty-and-unsized": Case(
        ["image-unreadable"], SOUND, SIZED, steps(holding(b""), declaring(0, 0))
    ),
    "not-opened": Case([], then=holding(b""), options=LABELS_ONLY),
    "cut-short": Case(["image-truncated"], then=cut_short),
    "cut-short-decoded": Case(["image-truncated"], then=cut_short, options={"deep": True}),
    "bytes-after-the-end": Case([], then=appended),
    "bytes-after-the-end-selected": Case(
        ["image-trailing-bytes"], then=appended, options={"select": ["image-trailing-bytes"]}
    ),
    "nothing-after-the-end": Case([], options={"select": ["image-trailing-bytes"]}),
    "png-named-jpg": Case(["image-format-mismatch"], then=saved(format="PNG"), says="PNG"),
    "cmyk": Case(["image-mode"], then=in_mode("CMYK"), says="CMYK"),
    "grey": Case([], then=in_mode("L")),
    "small": Case(["image-tiny"], then=saved((200, 9)), options={"select": ["image-tiny"]}),
    "just-large-enough": Case([], then=saved((10, 10)), options={"select": ["image-tiny"]}),
    "size-zero": Case(["image-size-missing"], SOUND, SIZED, declaring(0, 100), says="is 200x100"),
    "size-negative": Case(["image-size-missing"], SOUND, SIZED, declaring(-200, 100)),
    "size-absent": Case(
        ["image-size-missing"],
        SOUND,
        ("voc",),
        replacing("<width>200</width>", ""),
        says="no width",
    ),
    "size-zero-labels-only": Case(
        ["image-size-missing"], SOUND, SIZED, declaring(0, 0), options=LABELS_ONLY
    ),
    "size-zero-is-judged-by-the-real": Case(
        ["image-size-missing", "box-out-of-image"], OUTSIDE, SIZED, declaring(0, 0)
    ),
    "size-off-by-one": Case(["image-size-mismatch"], SOUND, SIZED, declaring(201, 100), says="201"),
    "size-swapped": Case(["image-size-mismatch"], SOUND, SIZED, declaring(100, 200)),
    "fits-the-declared": Case(["image-size-mismatch"], OUTSIDE, SIZED, declaring(400, 200)),
    "fits-the-real": Case(["image-size-mismatch"], SOUND, SIZED, declaring(100, 50)),
    "fits-neither": Case(
        ["image-size-mismatch", "box-out-of-image"], OUTSIDE, SIZED, declaring(240, 120)
    ),
    "upright": Case([], then=rotated(1)),
    "mirrored": Case(["image-exif-rotated"], then=rotated(2), says="displayed"),
    "labelled-as-displayed": Case(
        ["image-exif-rotated"], then=rotated(6, (100, 200)), says="displayed"
    ),
    "labelled-as-stored": Case(
        ["image-exif-rotated"], SOUND, SIZED + TEXT, rotated(8), says="stored"
    ),
    "fractions-follow-the-display": Case(
        ["image-exif-rotated"], SOUND, ("yolo",), rotated(6), says="displayed"
    ),
    "upside-down-like-its-neighbour": Case(
        ["image-exif-rotated"] * 2,
        SOUND,
        SIZED + TEXT,
        steps(rotated(3), rotated(6, key="train/b")),
        says="stored pixels, like the dataset's other",
    ),
    "outside-its-frame": Case(
        ["box-out-of-image", "image-exif-rotated"],
        box(20, 60, 60, 150),
        SIZED,
        rotated(6, (100, 200)),
    ),
    "rotated-and-resized": Case(
        ["image-size-mismatch", "image-exif-rotated"], SOUND, SIZED, rotated(6, (50, 100))
    ),
    "upside-down-explains-no-swap": Case(
        ["image-size-mismatch", "image-exif-rotated"], SOUND, SIZED, rotated(3, (100, 200))
    ),
    "two-images-one-label": Case(["label-ambiguous"], SOUND, ("yolo", "icdar"), second_image),
    "two-images-one-named": Case(["label-missing"], SOUND, NAMED, second_image),
    "unlabelled": Case(["label-missing"], then=lambda built: picture(built.image("train/c"))),
    "no-boxes": Case(["image-no-boxes"], []),
    "unlabelled-and-empty": Case(["image-unreadable"], then=holding(b"", "train/c")),
}


@each(CASES)
def test_findings(tmp_path, case, format):
    case.verify(tmp_path, format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_broken_image_is_the_file_to_open(tmp_path, format):
    (finding,) = CASES["cut-short"].findings(tmp_path, format)
    assert finding.file == finding.image
    assert (finding.file.endswith("/a.jpg"), finding.line) == (True, None)


@pytest.mark.parametrize("format", FORMATS)
def test_images_optional_makes_absent_images_one_info(tmp_path, format):
    case = Case([], then=both_removed, options={"images_optional": True})
    found = [(f.rule, f.severity) for f in case.findings(tmp_path, format)]
    assert found == [("images-not-fetched", "info")]


def test_an_overhang_names_the_size_that_it_was_measured_by(tmp_path):
    _, finding = CASES["fits-neither"].findings(tmp_path, "voc")
    assert "20 px past the right edge of the declared 240x120" in finding.message
