"""Crowd regions, scores and parents, from a source to a run, its checks and its exports."""

import json
from pathlib import Path

import pytest

import augforge
from augforge.plugin import Boxes, Sample, Transform
from helpers import FLIP, cli, photo, read, recipe, rows, write, yolo


@pytest.fixture
def crowded():
    """In each split, the first image has a crowd region beside its object, and the second has only that."""
    for offset, split in enumerate(("train", "val")):
        objects = [{"image_id": i, "category_id": 1, "bbox": [10, 10, 20, 20]} for i in (0, 2, 3)]
        crowds = [{"image_id": i, "category_id": 1, "bbox": [40, 5, 30, 30], "iscrowd": 1} for i in (0, 1)]
        images = [{"id": i, "file_name": f"{i}.jpg"} for i in range(4)]
        document = {"images": images, "annotations": objects + crowds, "categories": [{"id": 1, "name": "fish"}]}
        write({f"{i}.jpg": photo(10 * offset + i) for i in range(4)} | {"labels.json": document}, f"data/{split}")


def test_a_crowd_region_follows_its_pixels_into_the_run_and_is_never_trained_on_or_exported_as_background(crowded):
    run = augforge.run(recipe(FLIP, checks=[{"yolo": {"seeds": 1, "steps": 1, "size": 64, "batch": 2}}]), workers=1)
    first = run.dataset["train"][0]["objects"]
    assert first == {"bbox": [[50, 10, 20, 20], [10, 5, 30, 30]], "category": [0, 0], "iscrowd": [False, True]}
    assert run.manifest["splits"]["train"]["boxes"] == 3
    assert run.checks["yolo"]["training_images"] == {"baseline": [2], "augmented": [2]}
    assert "Left out 4 images with a crowd" in cli("export", run.path, "--format", "yolo", "--to", "yolo").stdout
    cli("export", run.path, "--format", "coco", "--to", "coco")
    exported = json.loads(Path("coco/annotations/instances_train.json").read_text())["annotations"]
    assert [each["iscrowd"] for each in exported] == [0, 1, 1, 0, 0]


def step(change, adds=()):
    class Mine(Transform):
        adds_fields = adds

        def apply(self, sample, draw):
            return Sample(sample.image, change(sample.boxes))

    return [Mine]


def test_a_step_that_builds_its_own_boxes_cannot_drop_a_field(crowded):
    run = augforge.run(recipe("mine"), plugins=step(lambda boxes: Boxes(boxes.xyxy + 1, boxes.labels)), workers=1)
    assert rows(run)[0]["objects"]["iscrowd"] == [False, True]
    with pytest.raises(augforge.AugforgeError, match="it lost the boxes' `crowd`"):
        augforge.run(recipe("mine"), plugins=step(lambda boxes: Boxes(boxes.xyxy[-1:], boxes.labels[-1:])), workers=1)


def test_a_models_box_keeps_its_score_and_a_persons_has_none():
    def add(boxes):
        return Boxes.concatenate([boxes, Boxes([[40, 5, 60, 25]], [1], scores=[0.75])])

    yolo(train=2)
    with pytest.raises(augforge.AugforgeError, match="adds_fields"):
        augforge.run(recipe("mine"), plugins=step(add), workers=1)
    run = augforge.run(recipe("mine", FLIP), plugins=step(add, ("scores",)), workers=1)
    assert run.dataset["train"][0]["objects"]["score"] == [None, 0.75]
    cli("export", run.path, "--format", "coco", "--to", "coco")
    exported = json.loads(Path("coco/annotations/instances_train.json").read_text())["annotations"]
    assert [each.get("score") for each in exported] == [None, 0.75] * 2


def test_parents_name_every_image_that_gave_pixels_and_only_those_keep_a_row_out_of_new_splits():
    class Borrow(Transform):
        def apply(self, sample, draw):
            draw.record(from_image="images/train/9.jpg")
            return sample

    class Mention(Transform):
        def apply(self, sample, draw):
            draw.record(settings={"from_image": False})
            return sample

    yolo(train=10)
    write({"a.jpg": photo(77)}, "site")
    steps = {"borrowed": "borrow", "mentioned": "mention", "outside": {"images": {"path": "site", "empty": True}}}
    content = {"data": "data", "branches": {name: {"steps": [each]} for name, each in steps.items()}}
    run = augforge.run(content, plugins=[Borrow, Mention], out="run", workers=1)
    own = "images/train/0.jpg"
    assert [row["parents"] for row in rows(run)[::10]] == [[own, "images/train/9.jpg"], [own], ["outside:a.jpg"]]
    again = augforge.run(recipe(FLIP), "run", "again", workers=1)
    for name in (run.path, again.path):
        assert len(read(name, split={}).records()) == 30 - 9  # the tenth borrows from itself
