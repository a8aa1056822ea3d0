"""Boxes must still cover their objects, shown with painted rectangles."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as masks
from pycocotools.coco import COCO

import detcheck
from tests.support import FORMATS, SIZE, Obj, build, contents, edit_json, picture, rewrite, write

BOX = (120, 20, 180, 60)
# What turns the displayed picture into the stored one.
STORING = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}


def painted(size=SIZE, box=BOX):
    image = Image.new("RGB", size, "black")
    image.paste("white", box)
    return image


def save_oriented(image, path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image.save(path, quality=95, exif=exif)


def object_and_box(root):
    """Where the paint is in the one image of a dataset, and where its label says it is."""
    out = root.parent / "as-coco"
    detcheck.export(root, out, to="coco")
    (path,) = root.rglob("*.jpg")
    with Image.open(path) as image:
        assert 0x0112 not in image.getexif() or image.getexif()[0x0112] == 1
        paint = image.convert("L").point(lambda value: 255 * (value > 128)).getbbox()
    (labels,) = out.rglob("instances_train*.json")
    x, y, width, height = json.loads(labels.read_text())["annotations"][0]["bbox"]
    return paint, pytest.approx((x, y, x + width, y + height), abs=1.5)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_on_the_displayed_image(tmp_path, format, orientation):
    built = build(tmp_path / "source", format, {"train/a": [Obj(BOX)]})
    stored = painted().transpose(STORING[orientation]) if orientation > 1 else painted()
    save_oriented(stored, built.image("train/a"), orientation)
    with Image.open(built.image("train/a")) as image:
        assert ImageOps.exif_transpose(image).size == SIZE
    assert detcheck.fix(built.root, tmp_path / "copy", fail_on="warning").ok
    paint, box = object_and_box(tmp_path / "copy")
    assert paint == box


@pytest.mark.parametrize("format", ["voc", "coco", "icdar"])
@pytest.mark.parametrize("orientation", range(5, 9))
def test_labels_on_the_stored_pixels(tmp_path, format, orientation):
    built = build(tmp_path / "source", format, {"train/a": [Obj(BOX)]})
    save_oriented(painted(), built.image("train/a"), orientation)
    detcheck.fix(built.root, tmp_path / "copy")
    paint, box = object_and_box(tmp_path / "copy")
    assert paint == box
    before, after = (Image.open(next(r.rglob("*.jpg"))) for r in (built.root, tmp_path / "copy"))
    assert before.tobytes() == after.tobytes()


def test_a_half_turn_follows_the_datasets_other_rotated_images(tmp_path):
    built = build(tmp_path / "source", "voc", {"train/a": [Obj(BOX)], "train/b": [Obj()]})
    save_oriented(painted(), built.image("train/a"), 3)
    save_oriented(painted(box=Obj().box), built.image("train/b"), 6)
    detcheck.fix(built.root, tmp_path / "copy")
    assert Image.open(tmp_path / "copy/JPEGImages/a.jpg").getpixel((150, 40))[0] > 200


@pytest.mark.parametrize("format", ["voc", "coco"])
@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((100, 50), {}),
        ((64, 64), {"size_mismatch": "rescale"}),
        ((400, 200), {"size_mismatch": "rescale"}),
    ],
)
def test_boxes_follow_a_resized_image(tmp_path, format, size, options):
    built = build(tmp_path / "source", format, {"train/a": [Obj(BOX)]})
    painted().resize(size).save(built.image("train/a"))
    assert detcheck.fix(built.root, tmp_path / "copy", **options).ok
    paint, box = object_and_box(tmp_path / "copy")
    assert paint == box


def test_masks_keypoints_and_areas_are_rescaled_too(tmp_path):
    polygon = Obj(BOX, polygon=Obj(BOX).points)
    built = build(tmp_path / "source", "coco", {"train/a": [polygon, Obj(BOX, "dog")]})
    pixels = np.asfortranarray(np.array(painted().convert("1"), np.uint8))

    def add(document):
        document["annotations"][0]["keypoints"] = [130, 30, 2, 0, 0, 0]
        counts = masks.encode(pixels)["counts"].decode()
        document["annotations"][1]["segmentation"] = {"size": [100, 200], "counts": counts}

    edit_json(built.label("train/a"), add)
    painted().resize((100, 50)).save(built.image("train/a"))
    detcheck.fix(built.root, tmp_path / "copy")
    coco = COCO(tmp_path / "copy/annotations/instances_train.json")
    assert coco.anns[1]["keypoints"] == [65, 15, 2, 0, 0, 0]
    for annotation in coco.anns.values():
        assert (annotation["bbox"], annotation["area"]) == ([60, 10, 30, 20], 600)
        assert Image.fromarray(coco.annToMask(annotation)).getbbox() == (60, 10, 90, 30)


CORNER, FAR = Obj((5, 5, 30, 30)), Obj((150, 60, 190, 95))
SIZES = {
    "fits-just-the-real-size": ({"a": ((400, 300), [Obj((150, 60, 390, 95))])}, ["kept"]),
    "off-by-two": ({"a": ((198, 101), [CORNER])}, ["kept"]),
    "no-boxes": ({"a": ((77, 99), [])}, ["kept"]),
    "same-shape": ({"a": ((100, 50), [FAR])}, ["rescaled"]),
    "another-shape": ({"a": ((90, 90), [FAR])}, ["aside"]),
    "the-datasets-size": (dict.fromkeys("abc", ((90, 90), [FAR])), ["rescaled"] * 3),
    "turned": (dict.fromkeys("abc", ((100, 200), [FAR])), ["aside"] * 3),
    "fits-both": ({"a": ((100, 50), [CORNER])}, ["aside"]),
    "fits-both-among-resized": (
        {"a": ((100, 50), [CORNER]), "b": ((100, 50), [FAR])},
        ["rescaled"] * 2,
    ),
    "fits-both-among-misdeclared": (
        {"a": ((400, 200), [CORNER]), "b": ((400, 300), [Obj((150, 60, 390, 95))])},
        ["kept"] * 2,
    ),
    "many-in-a-corner": (
        dict.fromkeys(
            "abc", ((400, 200), [Obj((5 + 20 * n, 9, 22 + 20 * n, 90)) for n in range(8)])
        ),
        ["rescaled"] * 3,
    ),
}


@pytest.mark.parametrize(("images", "wanted"), SIZES.values(), ids=list(SIZES))
def test_a_size_mismatch_is_decided_by_evidence(tmp_path, images, wanted):
    samples = {f"train/{stem}": own for stem, (_, own) in images.items()}
    built = build(tmp_path / "source", "voc", samples | {"train/sound": [Obj()]})
    for stem, (size, _) in images.items():
        picture(built.image(f"train/{stem}"), size)
    changes = detcheck.fix(built.root, tmp_path / "copy").changes
    outcomes = []
    for stem in images:
        last = [change for change in changes if change.file == f"Annotations/{stem}.xml"][-1]
        if last.action == "set-aside":
            assert "--size-mismatch" in last.reason
        outcomes.append(
            "aside" if last.action == "set-aside" else last.reason.split("; ")[1].split()[0]
        )
    assert outcomes == wanted


def test_a_missing_size_is_written(tmp_path):
    built = build(tmp_path / "source", "voc", {"train/a": [Obj()]})
    wanted = contents(built.root)
    rewrite(built.label("train/a"), "<width>200</width><height>100", "<width>0</width><height>0")
    detcheck.fix(built.root, tmp_path / "copy")
    assert contents(tmp_path / "copy") == wanted


@pytest.mark.parametrize(
    ("cut", "box", "kept"),
    [
        (12, (20, 20, 60, 50), True),
        (12, (700, 700, 800, 800), False),
        (4000, (20, 20, 60, 50), False),
    ],
    ids=["a-corner", "a-corner-with-a-box", "much"],
)
def test_a_truncated_image_is_kept_if_nothing_of_worth_is_lost(tmp_path, cut, box, kept):
    built = build(
        tmp_path / "source", "yolo", {"train/a": [Obj(box)], "train/b": [Obj()]}, (800, 800)
    )
    write(built.image("train/a"), built.image("train/a").read_bytes()[:-cut])
    assert detcheck.fix(built.root, tmp_path / "copy").ok
    assert (tmp_path / "copy/labels/train/a.txt").exists() == kept
    if kept:
        Image.open(tmp_path / "copy/images/train/a.jpg").load()


def test_content_is_made_to_agree_with_its_extension(tmp_path):
    built = build(tmp_path / "source", "voc", {"train/a": [Obj(BOX)]})
    painted().save(built.image("train/a"), format="WEBP")
    detcheck.fix(built.root, tmp_path / "copy")
    assert Image.open(tmp_path / "copy/JPEGImages/a.jpg").format == "JPEG"
    paint, box = object_and_box(tmp_path / "copy")
    assert paint == box


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("harm", ["missing", "empty"])
def test_a_label_without_a_usable_image_is_set_aside_with_its_record(tmp_path, format, harm):
    built = build(
        tmp_path / "source", format, {"train/a": [Obj((21, 20, 60, 50))], "train/b": [Obj()]}
    )
    built.image("train/a").unlink() if harm == "missing" else write(built.image("train/a"), b"")
    assert detcheck.fix(built.root, tmp_path / "copy", fail_on="warning").ok
    assert [path.stem for path in (tmp_path / "copy").rglob("*.jpg")] == ["b"]
    lines = (tmp_path / "copy/.detcheck/changes.jsonl").read_text().splitlines()
    (record,) = (r for r in map(json.loads, lines) if r["action"] == "set-aside")
    assert (record["schema"], record["boxes"]) == (1, 1)
    assert ("0.202500" if format == "yolo" else "21") in record["before"]


def test_a_dataset_without_images_is_refused_unless_labels_only(tmp_path):
    built = build(tmp_path / "source", "yolo", {"train/a": [Obj((60, 20, 20, 50))]})
    built.image("train/a").unlink()
    with pytest.raises(detcheck.CannotRun, match=r"--images DIR.*--labels-only"):
        detcheck.fix(built.root, tmp_path / "copy")
    assert detcheck.fix(built.root, tmp_path / "copy", labels_only=True).boxes.changed == 1


def test_labels_only_leaves_no_false_background(tmp_path):
    built = build(tmp_path / "source", "yolo", {"train/a": [Obj((9, 9, 9, 9))], "train/b": [Obj()]})
    detcheck.fix(built.root, tmp_path / "copy", labels_only=True)
    assert [path.name for path in (tmp_path / "copy").rglob("*.jpg")] == ["b.jpg"]
