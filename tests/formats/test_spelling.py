"""An edit leaves each number that it does not change as it was written."""

from dataclasses import replace

import pytest

from tests.formats.reading import open_document, places, read

CASES = {  # @ is the x of the second point
    "yolo": ("0 0 0.0 @ -0 0.50 1 0.000 1.0\n", "0.75", "0.250000"),
    "icdar": ("10,20.0,@,20,50,40,10.0,40,a\n", "60", "55"),
    "paddle": ('a.jpg\t[{"points": [[10, 20.0], [@,20], [50, 4e1], [10.0, 40]]}]\n', "60", "55"),
}


@pytest.mark.parametrize("format", CASES)
def test_equal_numbers_keep_their_own_spellings(format):
    template, old, new = CASES[format]
    text = template.replace("@", old)
    (place,), document = places(read(format, text)), open_document(format, text)
    shape = document.shape(place)
    first, (_, y), *rest = shape.polygons[0]
    document.update(place, replace(shape, polygons=((first, (float(new), y), *rest),)))
    assert document.dump().decode() == template.replace("@", new)
