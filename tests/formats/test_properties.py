"""Fast paths give the plain paths' tables, and editors keep their promises, on generated files."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.against_json import check_against_json
from tests.formats.promises import check_format
from tests.formats.reading import read_several, tables
from tests.formats.samples import SAMPLES, annotation, coco, declaring

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
one_of = st.sampled_from


def mostly(usual, *odd):
    """Oddities are rare, so that many whole files take the fast path."""
    return st.integers(0, 11).flatmap(lambda roll: one_of(odd) if roll == 11 else usual)


def joined(gap, *parts):
    return st.tuples(*parts).map(gap.join)


def lines(line):
    endings = mostly(st.just("\n"), "\r\n", "\r", "\n\n", " \n", "")
    return st.lists(joined("", line, endings), max_size=4).map("".join)


def element(tag, *children):
    whole = joined("", *children).map(lambda inner: f"<{tag}>{inner}</{tag}>")
    return joined("", mostly(whole, "", f"<{tag}/>"), one_of(["", "\n\t", "\r\n"]))


def several(part):
    return st.lists(part, max_size=3).map("".join)


whole = st.integers(0, 99)
pixel = mostly(whole.map(str), "-3", "4.5", "007", "", "nan", "1e2", " 5", "2,5")
fraction = mostly(whole.map("0.{:02}".format), "1", "-0.5", ".5", "1e-3", ".", "1-2", "inf", "0,5")
class_id = mostly(one_of("012"), "01", "1.0", "-1", "", "1e1", "cat")
odd_values = None, "7", "a", 2.5, -1, True, [], float("nan"), 2**70
value = mostly(whole, *odd_values)
key = mostly(st.integers(0, 2), *odd_values, ...)

yolo = lines(
    mostly(joined(" ", class_id, *[fraction] * 4), "0 0.1 0.1 0.9 0.1 0.5 0.9", "0 .5 .5 .2 .2 .9")
)
icdar = lines(
    joined(",", *[pixel] * 8, one_of(["a", "###", "", "1,000", "1,2,3,4,5,6", "1e5,2,3,4,5,6,a"]))
)
voc_object = element(
    "object",
    element("name", mostly(st.just("cat"), "é", "a&amp;b", "a>b", " a\n", "]]>", "<!--b-->a")),
    element("difficult", st.just("0")),
    element("bndbox", *(element(tag, pixel) for tag in ("xmin", "ymin", "xmax", "ymax"))),
)
voc = joined(
    "",
    mostly(st.just(""), declaring("utf-8"), declaring("utf-8") + "x", " ", "\ufeff"),
    element(
        "annotation",
        element("filename", st.just("a.jpg")),
        element("size", element("width", pixel), element("height", pixel)),
        several(voc_object),
    ),
)
points = st.lists(mostly(st.tuples(value, whole), [1], [1, 2, 3]), min_size=2, max_size=5)
word = st.fixed_dictionaries({"transcription": one_of(["a", "###", "é", 1]), "points": points})
paddle = lines(
    joined(
        "",
        mostly(st.just("a b.jpg"), '["a.jpg"]', "\ufeffa.jpg", ""),
        mostly(st.just("\t"), " ", "\t\t", "\t "),
        st.lists(word, max_size=2).map(json.dumps),
    )
)
masks = [{"size": [6, 8], "counts": counts} for counts in ("8420l0", "84", [8, 40], [1])]
annotations = st.builds(
    annotation,
    id=key,
    image_id=key,
    category_id=key,
    area=key,
    iscrowd=key,
    bbox=mostly(st.tuples(value, whole, whole, whole), [], None, ...),
    segmentation=st.lists(st.lists(value, max_size=8), max_size=2) | one_of([..., [1, 2], *masks]),
)
cocos = st.builds(
    lambda found, indent: coco(*found, indent=indent),
    st.lists(annotations, max_size=4),
    one_of([None, 1]),
)
FILES = {"yolo": yolo, "voc": voc, "icdar": icdar, "paddle": paddle, "coco": cocos}


@pytest.mark.parametrize("format", FILES)
@seeded
@given(st.data())
def test_any_file(format, data):
    check_format(format, data.draw(FILES[format]).encode())


@pytest.mark.parametrize("format", ["yolo", "voc", "icdar"])
@settings(seeded, max_examples=40)
@given(st.data())
def test_files_read_together(format, data):
    contents = data.draw(st.lists(FILES[format].map(str.encode), min_size=2, max_size=4))
    fast, plain = (tables(read_several(format, contents, fast=fast)) for fast in (True, False))
    assert fast == plain


@seeded
@given(cocos)
def test_coco_is_read_as_json_reads_it(text):
    check_against_json(text.encode())


@pytest.mark.parametrize("format", SAMPLES)
def test_the_fuzzers_seeds(format):
    for data in SAMPLES[format]:
        check_format(format, data)
