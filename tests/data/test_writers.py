"""What each format makes of odd names, empty splits, crowd regions and scores."""

import json
from pathlib import Path

import datasets
import numpy as np
import pytest
from pycocotools.coco import COCO

from augforge.boxes import Boxes
from augforge.data.export import export
from augforge.errors import UserError
from helpers import BOX, cli, photo, read, write, writer, yolo


def opened():
    return datasets.load_dataset("./out", cache_dir="datasets-cache")


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_split_of_backgrounds_opens_in_datasets_and_reads_back(split):
    yolo(train=2, val=2)
    write({f"labels/{split}/{index}.txt": "" for index in range(2)})
    cli("export", "data", "--format", "imagefolder", "--to", "out")
    expected = [0, 0, 1, 1] if split == "train" else [1, 1, 0, 0]
    assert [len(row["objects"]["bbox"]) for rows in opened().values() for row in rows] == expected
    source = read("out")
    assert (source.classes, [len(record.boxes) for record in source.records()]) == (["bottle", "can"], expected)


def test_splits_with_only_boxes_only_labels_or_neither_open_in_datasets():
    source = read(yolo(train=1, val=1, test=1))
    _, labelled, background = source.records()
    labelled.boxes, labelled.label, background.boxes = None, 1, Boxes([], [])
    export(source, writer("imagefolder"), Path("out"))
    found = [(row["objects"] and row["objects"]["category"], row["label"]) for (row,) in opened().values()]
    assert found == [([0], None), (None, 1), ([], None)]


def test_a_split_of_unlabelled_images_opens_in_datasets():
    write({"train/a/0.jpg": photo(0), "train/b/1.jpg": photo(1), "test/2.jpg": photo(2)})
    cli("export", "data", "--format", "imagefolder", "--to", "out")
    assert [row["label"] for rows in opened().values() for row in rows] == [0, 1, None]


@pytest.mark.parametrize("format", ["yolo", "coco", "voc", "imagefolder"])
def test_unusual_spaces_in_a_class_name_read_back(format):
    names = ["sea\u00a0bag", "空き\u3000缶\u200d"]
    export(read(yolo(), classes=dict(zip(["bottle", "can"], names, strict=True))), writer(format), Path("out"))
    assert read("out").classes == names


@pytest.mark.parametrize("name", ["", " ", "\u3000"])
def test_a_blank_class_name_is_refused(name):
    with pytest.raises(ValueError, match="a class needs a name"):
        read(yolo(), classes={"can": name})
    source = read()
    source.classes[1] = name
    for format in ("yolo", "voc"):
        with pytest.raises(UserError, match="blank class name"):
            export(source, writer(format), Path("out"))
    assert not Path("out").exists()


@pytest.fixture
def source():
    """Train has an image with a crowd region, and one with a person's box and a model's."""
    source = read(yolo(train=3, val=1))
    crowded, scored, _ = source.splits["train"]
    crowded.boxes = Boxes([BOX, [0, 0, 80, 40]], [0, 0], crowd=[False, True])
    scored.boxes = Boxes([BOX, [40, 10, 60, 30]], [0, 1], scores=[np.nan, 0.75])
    return source


def test_coco_marks_crowds_and_scores(source):
    assert export(source, writer("coco"), Path("out")).boxes == {"train": 4, "validation": 1}
    found = COCO("out/annotations/instances_train.json").anns.values()
    assert [each["iscrowd"] for each in found] == [0, 1, 0, 0, 0]
    assert [each.get("score", "none") for each in found] == ["none", "none", "none", 0.75, "none"]


def test_imagefolder_marks_crowds_and_scores(source):
    export(source, writer("imagefolder"), Path("out"))
    objects = [row["objects"] for row in opened()["train"]]
    assert [each["iscrowd"] for each in objects] == [[False, True], [False, False], [False]]
    assert [each["score"] for each in objects] == [[None, None], [None, 0.75], [None]]


def test_imagefolder_has_only_the_fields_that_the_data_has(source):
    source.splits = {"validation": source.splits["validation"]}
    export(source, writer("imagefolder"), Path("out"))
    assert list(json.loads(Path("out/validation/metadata.jsonl").read_text())["objects"]) == [
        "id",
        "area",
        "bbox",
        "category",
    ]


@pytest.mark.parametrize("format", ["yolo", "voc"])
def test_a_format_without_crowds_leaves_their_images_out(source, format):
    done = export(source, writer(format), Path("out"))
    assert (done.left_out, done.images["train"], done.boxes["train"]) == ({"crowd": 1}, 2, 3)
    assert [Path(record.id).stem for record in read("out").splits["train"]] == ["1", "2"]
