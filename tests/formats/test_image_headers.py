"""Differences between the image-header walker and Pillow that fuzzing has shown."""

import pytest

from detcheck.model.image_facts import ImageState
from tests.formats.against_pillow import check_against_pillow
from tests.images.pictures import encoded, exif, facts, scene, with_last_chunk

JPEG = encoded(scene(size=(24, 16)))
PNG = encoded(scene(size=(24, 16)), "PNG")
LENGTH = PNG.index(b"IDAT") - 4

CASES = {
    "jpeg": (JPEG, ImageState.SOUND),
    "hierarchical-jpeg": (JPEG.replace(b"\xff\xc0", b"\xff\xc5", 1), ImageState.CORRUPT),
    "png": (PNG, ImageState.SOUND),
    "png-chunk-past-the-end": (PNG[:LENGTH] + b"\0\1" + PNG[LENGTH + 2 :], ImageState.CORRUPT),
}


@pytest.mark.parametrize(("data", "state"), CASES.values(), ids=list(CASES))
def test_states(data, state):
    assert facts(data)["state"] == state
    check_against_pillow(data)


def test_a_second_exif_chunk_does_not_hide_the_first():
    data = with_last_chunk(encoded(scene(), "PNG", exif=exif(6)), b"eXIf", b"")
    assert facts(data)["orientation"] == 6
    check_against_pillow(data)
