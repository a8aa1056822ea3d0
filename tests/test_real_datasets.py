"""Real datasets, and cases modelled on bug reports, give the findings expected of them."""

import json
from collections import Counter
from pathlib import PurePosixPath

import pytest

from tests.support import SHARED, cli, needs_shared

pytestmark = needs_shared

CORPUS = {
    path.stem: json.loads(path.read_bytes())
    for path in sorted(SHARED.glob("corpus/expected/*.json"))
}
CASES = json.loads((SHARED / "cases/expected.json").read_bytes()) if CORPUS else {}


def checked(folder, arguments):
    run = cli("check", folder, "--output", "json", *arguments)
    assert run.returncode in (0, 1), run.stderr
    return run.returncode, json.loads(run.stdout)


@pytest.mark.parametrize("name", CORPUS)
def test_real_dataset(name):
    expected = CORPUS[name]
    first_copy = {stem: group[0] for group in expected["same_image"] for stem in group}

    def key(rule, stem):
        if any("*" in expected[kind].get(rule, ()) for kind in ("findings", "optional")):
            return rule, "*"
        any_copy = rule in ("image-duplicate", "split-leak")
        return rule, first_copy.get(stem, stem) if any_copy else stem

    def tally(by_rule):
        counts = Counter()
        for rule, stems in by_rule.items():
            for stem, count in stems.items():
                counts[key(rule, stem)] += count
        return counts

    _, report = checked(SHARED / "corpus" / name, expected["args"])
    found = Counter(
        key(finding["rule"], PurePosixPath(finding["image"] or finding["file"] or "").stem)
        for finding in report["findings"]
        if finding["severity"] != "info" and finding["rule"] not in expected["unjudged"]
    )
    required = tally(expected["findings"])
    assert required - found == Counter(), "missed"
    assert found - required - tally(expected["optional"]) == Counter(), "false alarms"
    assert report["summary"]["formats"] == [expected["format"]]
    assert report["summary"]["boxes"] == expected["boxes"]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    expected = CASES[name]
    status, report = checked(SHARED / "cases" / name, expected["args"])
    allowed = [f for f in report["findings"] if f["rule"] in expected["may"]]
    found = Counter(
        f["rule"]
        for f in report["findings"]
        if f["rule"] in expected["must"] or (f["severity"] != "info" and f not in allowed)
    )
    assert found == Counter(expected["must"])
    assert status == max(expected["exit"], any(f["severity"] == "error" for f in allowed))
    assert expected["boxes"] in (None, report["summary"]["boxes"])
