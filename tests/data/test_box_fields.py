"""What a format keeps beside a box's four numbers: a rotation, a crowd flag and a score."""

import json

import numpy as np
import pytest

from helpers import BOX, cli_json, only, photo, read, refusal, write

MASK = {"segmentation": {"size": [40, 80], "counts": [0, 3200]}, "iscrowd": 1}


def coco(*annotations):
    items = [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20]} | each for each in annotations]
    images, categories = [{"id": 1, "file_name": "a.jpg"}], [{"id": 1, "name": "can"}]
    return {"ann.json": {"images": images, "categories": categories, "annotations": items}}


def voc(inside):
    box = "<bndbox><xmin>31</xmin><ymin>16</ymin><xmax>50</xmax><ymax>25</ymax></bndbox>"
    return {"a.xml": f"<annotation><object><name>can</name>{box}{inside}</object></annotation>"}


def cvat(name, value):
    return f"<attributes><attribute><name>{name}</name><value>{value}</value></attribute></attributes>"


def csv(column, value):
    return {"ann.csv": f"filename,class,xmin,ymin,xmax,ymax,{column}\na.jpg,can,30,15,50,25,{value}"}


def rows(**columns):
    objects = {"bbox": [[30, 15, 20, 10]], "category": ["can"], "area": [200]} | columns
    card = "---\nbox_format: xywh\n---\n"
    return {"metadata.jsonl": json.dumps({"file_name": "a.jpg", "objects": objects}), "README.md": card}


def boxes(files, **options):
    return read(write({"a.jpg": photo(), **files}), **options).records()[0].boxes


@pytest.mark.parametrize("angle", np.random.default_rng(0).uniform(-360, 360, 5).tolist())
@pytest.mark.parametrize("format", ["coco", "voc"])
def test_cvats_rotation_gives_the_box_around_the_rotated_corners(format, angle):
    files = coco({"bbox": [30, 15, 20, 10], "attributes": {"rotation": angle}})
    corners = 40 + 20j + np.array([-10 - 5j, 10 - 5j, 10 + 5j, -10 + 5j]) * np.exp(1j * np.radians(angle))
    expected = [corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()]
    assert boxes(files if format == "coco" else voc(cvat("rotation", angle))).xyxy[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "files",
    [coco({"bbox": [30, 15, 20, 10], "angle": 90}), voc("<angle>90</angle>"), csv("Rotation", 90), rows(angle=[90])],
)
def test_any_other_angle_needs_its_unit(files):
    assert "Set `rotation`" in refusal(write({"a.jpg": photo(), **files}))
    assert only(read(rotation="degrees")) == [("can", [35, 10, 45, 30])]
    assert only(read(rotation="ignore")) == [("can", [30, 15, 50, 25])]


@pytest.mark.parametrize(
    "files",
    [
        coco({"iscrowd": 1}),
        coco({"iscrowd": "1"}),
        coco({"ignore": True}),
        coco(MASK),
        coco({"attributes": {"occluded": False, "is_crowd": True}}),
        voc("<iscrowd>1</iscrowd>"),
        voc(cvat("is_crowd", "True")),
        csv("IsGroupOf", 1),
        csv("iscrowd", "TRUE"),
        rows(iscrowd=[True]),
        rows(is_crowd=[1]),
    ],
)
def test_a_crowd_is_neither_an_object_nor_a_background(files):
    assert boxes(files).crowd.tolist() == [True]
    counts = cli_json("inspect", "data")["splits"]["train"]
    assert (counts["boxes"], counts["crowd_regions"], counts["backgrounds"]) == (0, 1, 0)


@pytest.mark.parametrize("files", [coco({"iscrowd": 0}), csv("IsGroupOf", -1), rows(iscrowd=[False], score=[None])])
def test_an_ordinary_box_has_no_optional_field(files):
    found = boxes(files)
    assert (len(found), found.crowd, found.scores) == (1, None, None)


def test_cvats_masks_are_objects_and_an_option_decides_for_other_tools():
    mask = coco(MASK | {"attributes": {"occluded": False}})
    assert (boxes(mask).xyxy.tolist(), boxes(mask).crowd) == ([BOX], None)
    assert boxes(mask, iscrowd="crowd").has_crowd
    assert not boxes(coco(MASK), iscrowd="object").has_crowd


@pytest.mark.parametrize(
    "files",
    [
        coco({"score": 0.75}, {"bbox": [40, 0, 9, 9], "iscrowd": 1}),
        rows(bbox=[BOX, [40, 0, 9, 9]], category=["can"] * 2, score=[0.75, None], iscrowd=[False, True]),
    ],
)
def test_a_models_score_stays_with_its_box(files):
    found = boxes(files)
    np.testing.assert_equal(found.scores, [0.75, np.nan])
    assert found.crowd.tolist() == [False, True]
