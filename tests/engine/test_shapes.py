"""Polygons and keypoints from a source through third parties' steps to a run, its export and a trainer."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import augforge
from augforge.engine.table import boxes_of
from augforge.plugin import Boxes, Transform, UserError
from helpers import FLIP, cli, photo, read, recipe, rows, shared, write, yolo

TRIANGLE = [10, 10, 30, 12, 14, 30]


def annotated(names=("left_eye", "right_eye")):
    shapes = {"segmentation": [TRIANGLE], "keypoints": [12, 12, 2, 20, 14, 1]}
    objects = [{"image_id": i, "category_id": 1, "bbox": [10, 10, 20, 20], **shapes} for i in range(2)]
    images = [{"id": i, "file_name": f"{i}.jpg"} for i in range(3)]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "fish", "keypoints": names}]}
    write({f"{i}.jpg": photo(i) for i in range(3)} | {"labels.json": document})


def shifting(change):
    class Mine(Transform):
        def apply(self, sample, draw):
            image = cv2.warpAffine(sample.image, np.float32([[1, 0, 9], [0, 1, 0]]), (sample.width, sample.height))
            return sample.with_image(image).with_boxes(sample.boxes and change(sample.boxes))

    return Mine


def in_place(boxes):
    boxes.xyxy[:, ::2] += 9
    return boxes


def test_shapes_reach_the_run_and_come_back_from_it():
    annotated()
    run = augforge.run(recipe(FLIP), workers=1)
    objects = run.dataset["train"][0]["objects"]
    assert (objects["polygons"], objects["keypoints"]) == ([[[[70, 10, 50, 12, 66, 30]]]], [[60, 14, 1, 68, 12, 2]])
    assert (
        boxes_of(objects).skeleton == read(run.path).records()[0].boxes.skeleton == read().records()[0].boxes.skeleton
    )
    twice = rows(augforge.run(recipe(FLIP), run.path, "again", workers=1))[0]["objects"]
    assert (twice["polygons"], twice["keypoints"]) == ([[[TRIANGLE]]], [[12, 12, 2, 20, 14, 1]])


@pytest.mark.parametrize(
    "step",
    [
        {"albumentations": {"transforms": [{"OneOf": [{"SquareSymmetry": {"p": 1e-9}}, "NoOp"]}]}},
        {"kornia": {"transforms": [{"RandomVerticalFlip": {"p": 1e-9}}]}},
        {"paste": {"masks": "box"}},
    ],
)
def test_a_step_that_may_mirror_unpaired_keypoints_is_refused_before_any_work(step):
    annotated(("head", "tail"))
    with pytest.raises(UserError, match=r"branches\.made\.steps\[0\].*`flip_idx: \[0, 1\]`"):
        augforge.run(recipe(step), workers=1)
    assert not Path("runs").exists()


def test_a_mirror_is_refused_until_the_pairs_are_given_and_init_writes_none():
    annotated(("head", "tail"))
    with pytest.raises(UserError, match=r"`flip_idx: \[0, 1\]` says that none of these swap: head, tail"):
        augforge.run(recipe(FLIP, on_error="skip"), workers=1)
    run = augforge.run(recipe(FLIP, data={"path": "data", "flip_idx": [0, 1]}), workers=1)
    assert rows(run)[0]["objects"]["keypoints"] == [[68, 12, 2, 60, 14, 1]]
    cli("init", "data")
    cli("run", "data.yaml", "--no-checks", "--workers", 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda boxes: boxes.moved(boxes.xyxy + np.array([9, 0, 9, 0])),
        lambda boxes: boxes.replace(xyxy=boxes.xyxy + np.array([9, 0, 9, 0])),
        lambda boxes: Boxes(boxes.xyxy + np.array([9, 0, 9, 0]), boxes.labels),
        in_place,
    ],
)
def test_a_step_that_moves_only_corners_gives_boxes_alone_which_an_export_counts(change):
    annotated()
    content = {"data": "data", "branches": {"original": {}, "made": {"copies": 2, "steps": ["mine"]}}}
    run = augforge.run(content, plugins=[shifting(change)], workers=1)
    made = next(row["objects"] for row in rows(run) if row["branch"] == "made")
    assert (made["bbox"], made["polygons"], made["keypoints"]) == ([[19, 10, 20, 20]], [None], [None])
    assert (
        "Left out 4 images with an object that lacks" in cli("export", run.path, "--format", "yolo", "--to", "a").stdout
    )


def test_a_step_that_gives_its_matrix_carries_every_shape():
    annotated()
    step = shifting(lambda boxes: boxes.warped([[1, 0, 9], [0, 1, 0], [0, 0, 1]], 80, 40))
    made = rows(augforge.run(recipe("mine"), plugins=[step], workers=1))[0]["objects"]
    assert (made["polygons"], made["keypoints"]) == ([[[[19, 10, 39, 12, 23, 30]]]], [[21, 12, 2, 29, 14, 1]])


def test_boxes_alone_never_load_shapely():
    yolo(train=2)
    code = f"import sys, augforge; augforge.run({recipe(FLIP)}, workers=1); sys.exit('shapely' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


TRAIN = """
import os, sys
from ultralytics import YOLO
for name, model in zip(sys.argv[1::2], sys.argv[2::2]):
    trainer = YOLO(f"yolo11n-{model}.yaml")
    small = {"epochs": 1, "imgsz": 64, "batch": 8, "workers": 0, "plots": False, "device": "cpu"}
    trainer.train(data=f"{name}-yolo/data.yaml", project=os.path.abspath("trained"), **small)
    for loader in (trainer.trainer.train_loader, trainer.trainer.test_loader):
        print("images", len(loader.dataset))
"""


def test_ultralytics_trains_on_each_tasks_export_and_skips_no_image():
    models = {"bolts-polygons": "seg", "gluetubes-keypoints": "pose", "pens-obb": "obb"}
    for name in models:
        cli("init", shared(name))
        changes = ["branches.classical.copies=1", "data.limit=5"]
        if name.startswith("bolts"):  # splits, as export advises, and fewer tiles than `init` proposes
            changes += ["data.split={train: 0.85, validation: 0.15}", "data.tile.size=1088"]
        cli("run", f"{name}.yaml", "--no-checks", "--workers", 1, *(f"--set={each}" for each in changes))
        assert "lacks" not in cli("export", f"runs/{name}", "--format", "yolo", "--to", f"{name}-yolo").stdout
    settings = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(Path.cwd()), "YOLO_AUTOINSTALL": "false"}
    command = [sys.executable, "-c", TRAIN, *(word for pair in models.items() for word in pair)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    counts = [int(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("images ")]
    assert counts == [
        len(list(Path(f"{name}-yolo/images/{split}").iterdir())) for name in models for split in ("train", "val")
    ]
