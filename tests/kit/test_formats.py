"""The kit passes the built-in readers and writers, and catches one that is broken in each way."""

from pathlib import Path

import pytest

from augforge.plugin import Annotation, Reader, Reading, Writer
from augforge.testing import conformance
from helpers import cli, photo, write, yolo

FORMATS = ["yolo", "coco", "voc", "imagefolder"]
calls = iter(range(10**9))  # unlike itertools.count, it can be pickled with a plugin


def run_cases(cases, starting=""):
    names = [name for name in dir(cases) if name.startswith(f"test_{starting}")]
    assert names
    for name in names:
        (folder := Path(f"{cases.__name__}-{name}").resolve()).mkdir()
        getattr(cases(), name)(folder)


@pytest.mark.parametrize("name", FORMATS)
def test_the_built_in_formats_conform(name):
    cli("export", yolo(val=2), "--format", name, "--to", "sample")
    run_cases(conformance(name, kind="writer"))
    run_cases(conformance(name, kind="reader", sample="sample"))


def reader(change=lambda tree, entry: None, detect=lambda tree: "a.boxes" in tree.files):
    class Broken(Reader):
        def detect(self, tree):
            return detect(tree)

        def read(self, tree, options, problems):
            entry = tree.entry("a.jpg")
            entry.add(Annotation("can", tuple(map(float, tree.text("a.boxes").split())), entry.where))
            change(tree, entry)
            return Reading([entry], box_format="xyxy")

    return Broken


def writer(text, crowd=False):
    class Broken(Writer):
        holds_crowd = crowd

        def image_folder(self, split, record):
            return split

        def annotations(self, splits):
            yield "labels.txt", str([text(record.boxes, splits) for record in splits["train"].values()])

    return Broken


BROKEN = [
    ("it_detects", "does not know its own", reader(detect=lambda tree: False)),
    ("it_detects", "has a fault", reader(lambda tree, entry: entry.add(entry.annotations[0]))),
    ("it_detects", "found no label", reader(lambda tree, entry: entry.annotations.clear())),
    ("a_moved", "read differently", reader(lambda tree, entry: setattr(entry, "id", entry.path))),
    ("reading_changes", "wrote into", reader(lambda tree, entry: Path(tree.path("index")).touch())),
    ("it_does_not_claim", "take over", reader(detect=lambda tree: True)),
    ("a_damaged", "raised ValueError", reader()),
    ("the_same_data", "two exports differ", writer(lambda boxes, splits: next(calls))),
    ("every_box", "box's place", writer(lambda boxes, splits: (boxes.xyxy[:1], boxes.labels))),
    ("every_box", "box's class", writer(lambda boxes, splits: boxes.xyxy)),
    (
        "every_shape",
        "a segment export",
        type("Broken", (writer(lambda boxes, splits: boxes.xyxy),), {"tasks": ("segment",)}),
    ),
    ("every_box", "crowd flag", writer(lambda boxes, splits: (boxes.xyxy, boxes.labels), crowd=True)),
    ("one_split", "KeyError", writer(lambda boxes, splits: len(splits["validation"]))),
]


@pytest.mark.parametrize(("case", "message", "plugin"), BROKEN)
def test_a_broken_one_is_caught(case, message, plugin):
    write({"a.jpg": photo(), "a.boxes": "1 2 30 20"}, "sample")
    with pytest.raises(AssertionError, match=message):
        run_cases(conformance(plugin, sample="sample"), case)


def test_a_writer_cannot_write_outside_its_folder():
    code = """
from augforge.plugin import Writer

class Astray(Writer):
    def image_folder(self, split, record):
        return "../elsewhere"

    def annotations(self, splits):
        return []
"""
    write({"astray.py": code}, ".")
    said = cli("export", yolo(), "--format", "astray", "--to", "out", "--plugin", "astray.py", status=2).stderr
    assert "would lie outside" in said and not Path("elsewhere").exists()
    assert 'Did you mean "coco"?' in cli("export", "data", "--format", "cocoo", "--to", "out", status=2).stderr
