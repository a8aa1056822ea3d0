from dataclasses import replace

import pytest

from detcheck.model.tables import BoxFlag
from tests.formats.reading import notes, open_document, places, read, records
from tests.formats.samples import QUAD

CURVE = "10,20,20,21,30,21,50,20,50,40,30,39,20,39,10,40"

FORMS = {  # the line, its points, its text and its script
    "2013-spaces": ('10 20 50 40 "Tiredness"', 0, "Tiredness", None),
    "2013-commas": ('10, 20, 50, 40, "a \\"b\\", c"', 0, 'a "b", c', None),
    "2013-number": ('10, 20, 50, 40, "1, 2"', 0, "1, 2", None),
    "2015": (f"\ufeff{QUAD},Genaxis\r\n", 4, "Genaxis", None),
    "2015-ignored": (f"{QUAD},###", 4, "###", None),
    "2015-no-text": (QUAD, 4, "", None),
    "2015-amount": (f"{QUAD},1,000,000", 4, "1,000,000", None),
    "2015-not-quite-points": (f"{QUAD},1e5,2,3,4,inf,6,a", 4, "1e5,2,3,4,inf,6,a", None),
    "2015-decimals": ("10.0, 20, 50, 20, 50, 40.0, 10, 40,a", 4, "a", None),
    "several-marks": (f"\ufeff\ufeff\ufeff{QUAD},a", 4, "a", None),
    "mlt": (f"{QUAD},Arabic,مرحبا, بك", 4, "مرحبا, بك", "Arabic"),
    "mlt-ignored": (f"{QUAD},None,###", 4, "###", "None"),
    "curved": (f"{CURVE},word", 8, "word", None),
    "curved-no-text": (CURVE, 8, "", None),
}


@pytest.mark.parametrize(("line", "points", "text", "script"), FORMS.values(), ids=list(FORMS))
def test_forms(line, points, text, script):
    labels = read("icdar", line)
    (record,) = records(labels)
    assert (record.line, record.xyxy, notes(labels)) == (1, (10, 20, 50, 40), [])
    assert not record.flags & (BoxFlag.BAD_POLYGON | BoxFlag.COUNTER_CLOCKWISE)
    shape = open_document("icdar", line).shape(places(labels)[0])
    assert sum(map(len, shape.polygons)) == points
    assert (shape.text, shape.extras.get("script")) == (text, script)
    assert shape.illegible == (text == "###")


FAULTS = {
    "counter-clockwise": ("10,20,10,40,50,40,50,20,a", BoxFlag.COUNTER_CLOCKWISE),
    "bow-tie": ("10,20,50,40,50,20,10,40,a", BoxFlag.CROSSED),
    "on-a-slope": ("0,0,1,1,2,2,3,3,a", BoxFlag.FLAT_POLYGON | BoxFlag.FALLING),
    "cut-short": ("10,20,50,20,50,40,a", BoxFlag.MALFORMED),
    "cut-to-four": ("10,20,50,20", BoxFlag.MALFORMED),
}


@pytest.mark.parametrize(("line", "flag"), FAULTS.values(), ids=list(FAULTS))
def test_faults(line, flag):
    sound, faulty = records(read("icdar", f"{QUAD},a\n\n{line}\n"))
    assert (faulty.line, faulty.flags & ~sound.flags) == (3, flag)


@pytest.mark.parametrize("numbers", [QUAD, CURVE])
def test_spaces_become_commas(numbers):
    text = f"{numbers.replace(',', ' ')} two words\n"
    assert notes(read("icdar", text)) == [("label-syntax", 1)]
    document = open_document("icdar", text)
    document.tidy()
    assert document.dump().decode() == f"{numbers},two words\n"


def test_fewer_points_leave_a_spaced_lines_text_alone():
    text = f"{CURVE.replace(',', ' ')}, word"
    (place,), document = places(read("icdar", text)), open_document("icdar", text)
    shape = document.shape(place)
    document.update(place, replace(shape, polygons=(shape.polygons[0][::2],)))
    assert open_document("icdar", document.dump()).shape(place).text == "word"
