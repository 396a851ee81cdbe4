"""Small inputs, shaped after files that people have reported, with their right values."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from augforge.images import decode, portable
from helpers import ROOT, ids, labels, only, read, refusal

# For a case that is refused: what the message must name, and the options that then give its boxes.
CASES = {
    "yolo-landmarks": ("labels/a.txt:1", {"yolo_rows": "box"}),
    "yolo-angle": ("`rotation: degrees`", {"rotation": "degrees"}),
    "yolo-confidence-and-track": ("`yolo_rows: box`", {"yolo_rows": "box"}),
    "yolo-blank-class-line": ("classes.txt:2: the line is blank", None),
    "csv-backup-copy": ('annotations: "ann.csv"', None),
    "kitti": ("KITTI", None),
    **dict.fromkeys(["yolo-only-nc", "yolo-xmp-orientation", "cvat-coco-rotation", "cvat-coco-mask"], (None, {})),
    **dict.fromkeys(["label-studio-portrait", "coco-missing-namesake", "csv-all-beside-splits"], (None, {})),
    "twelve-bit": (None, {}),
}


def cases(kind):
    folder = Path(os.environ.get("AUGFORGE_TEST_DATA", ROOT.parent / "shared" / "data")).parent / "cases" / kind
    if not folder.is_dir():
        required = os.environ.get("CI") and not os.environ.get("AUGFORGE_TEST_DATA_OPTIONAL")
        (pytest.fail if required else pytest.skip)(f"{folder} is missing; set AUGFORGE_TEST_DATA")
    return folder


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_its_right_value(name):
    folder, (cause, options) = cases("misread"), CASES[name]
    expected = json.loads((folder / "expected.json").read_bytes())[name]
    if cause:
        assert expected["or_refusal"]
        assert cause in refusal(folder / name)
    if options is None:
        return
    source = read(folder / name, **options)
    found = sorted(box for boxes in labels(source).values() for box in boxes or ())
    for (label, corners), (right, *edges) in zip(found, expected["boxes"], strict=True):
        assert right in (label, None)
        assert corners == pytest.approx(edges, abs=1)
    for record in source.records():
        assert np.ptp(decode(portable(record.read())[0])) >= expected.get("grey_levels_at_least", 0)


def test_the_test_image_of_a_file_of_everything_stays_out_of_train():
    source = read(cases("misread") / "csv-all-beside-splits")
    assert ids(source) == {"train": ["images/a.jpg", "images/b.jpg"], "test": ["images/c.jpg"]}


@pytest.mark.parametrize("name", ["biigle", "cvat-xml", "dota", "labelme", "viame", "label-studio-json"])
def test_another_tools_plainest_file_is_read(name):
    source, expected = read(cases("formats") / name), json.loads((cases("formats") / "expected.json").read_text())
    assert [[label, *box] for label, box in only(source)] == expected[name]["boxes"]
    assert not source.problems
