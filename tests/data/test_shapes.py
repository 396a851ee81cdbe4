"""Polygons, masks, oriented boxes and keypoints in YOLO, COCO and Hugging Face data, in and out."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rles
from pycocotools.coco import COCO

from augforge.data.export import export
from augforge.geometry.keypoints import flip_idx_by_names
from augforge.plugin import mask_of
from helpers import (
    HEIGHT,
    ROW,
    WIDTH,
    cli,
    cli_json,
    photo,
    pixels,
    problems,
    read,
    refusal,
    saved,
    shared,
    write,
    writer,
)

TRIANGLE = [10, 10, 30, 12, 14, 30]
POSE = f"{ROW.strip()} 0.2 0.4 2 0.3 0.6 1"


def coco(*annotations, image=None, **category):
    items = [{"image_id": 1, "category_id": 1} | each for each in annotations]
    images, categories = [{"id": 1, "file_name": "a.jpg"}], [{"id": 1, "name": "can", **category}]
    return write(
        {"a.jpg": image or photo(), "ann.json": {"images": images, "categories": categories, "annotations": items}}
    )


def yolo(*texts, yaml="", root="data"):
    files = {f"images/{index}.jpg": photo(index) for index in range(len(texts))}
    files |= {f"labels/{index}.txt": text for index, text in enumerate(texts)}
    return write({"data.yaml": f"names: [can]\n{yaml}", **files}, root)


def boxes(path="data", **options):
    return read(path, **options).records()[0].boxes


def through(source, format, task=None):
    export(source, writer(format), folder := Path(f"out{len(list(Path().glob('out*')))}"), task=task)
    return read(folder)


@pytest.mark.parametrize("format", ["coco", "yolo", "imagefolder"])
@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_any_rle_mask_comes_back_pixel_for_pixel(format, seed):
    mask = pixels(seed)[..., 0] > 128
    rle = rles.encode(np.asfortranarray(mask.view(np.uint8)))
    source = read(coco({"segmentation": {**rle, "counts": rle["counts"].decode()}}))
    for each in (source, through(through(source, format), "coco")):
        # A bridge between parts has no width, but may pass through a pixel's centre.
        polygon = shapely.make_valid(each.records()[0].boxes.polygons[0], method="structure", keep_collapsed=False)
        assert (mask_of(polygon, WIDTH, HEIGHT) == mask).all()


@pytest.mark.parametrize("crowd", [0, 1])
def test_pycocotools_draws_an_export_with_its_parts_and_holes(crowd):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[5:30, 5:30], mask[10:20, 12:18], mask[8:12, 50:70] = 1, 0, 1
    runs = np.diff([0, *np.flatnonzero(np.diff(mask.T.ravel())) + 1, mask.size]).tolist()
    coco({"segmentation": {"size": [HEIGHT, WIDTH], "counts": runs}, "iscrowd": crowd})
    cli("export", "data", "--format", "coco", "--to", "out")
    exported = COCO("out/annotations/instances_train.json")
    assert (exported.annToMask(exported.anns[1]) == mask).all()
    assert (exported.anns[1]["area"], isinstance(exported.anns[1]["segmentation"], dict)) == (mask.sum(), crowd)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("trashbags-polygons", "segment"),
        ("bolts-polygons", "segment"),
        ("gluetubes-keypoints", "pose"),
        ("pens-obb", "obb"),
    ],
)
def test_a_round_trip_through_coco_and_yolo_moves_no_point(name, task):
    options = {"task": task} if name.startswith("bolts") else {}
    source = read(shared(name), limit={"train": 12, "validation": 3}, **options)
    back = through(through(through(source, "coco"), "imagefolder"), "yolo")
    assert f"task: {task}" in Path("out2/data.yaml").read_text()
    by_digest = {(split, each.digest): each.boxes for split, records in back.splits.items() for each in records}
    for split, records in source.splits.items():
        for record in (record for record in records if record.boxes):
            before, after = record.boxes, by_digest[split, record.digest]
            assert (before.skeleton, before.column("oriented").tolist()) == (
                after.skeleton,
                after.column("oriented").tolist(),
            )
            points = [shapely.get_coordinates(each.column("polygons")) for each in (before, after)]
            np.testing.assert_allclose(*points, rtol=0, atol=0.01)
            np.testing.assert_allclose(before.column("keypoints"), after.column("keypoints"), rtol=0, atol=0.01)
            np.testing.assert_allclose(before.xyxy, after.xyxy, rtol=0, atol=0.01)


def test_yolo_keypoints_with_and_without_visibility():
    found = boxes(yolo(f"{POSE}\n0 0.5 0.5 0.1 0.1", yaml="kpt_shape: [2, 3]\nflip_idx: [1, 0]"))
    np.testing.assert_allclose(found.keypoints, [[[16, 16, 2], [24, 24, 1]], np.full((2, 3), np.nan)])
    assert found.skeleton.flip_idx == (1, 0)
    found = boxes(yolo(f"{ROW.strip()} 0.2 0.4 -1 -1", yaml="kpt_shape: [2, 2]\nkpt_names: {0: [ear_l, ear_r]}"))
    assert (found.keypoints.tolist(), found.skeleton.flip_idx) == ([[[16, 16, 2], [0, 0, 0]]], (1, 0))


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("nose left_eye right_eye", (0, 2, 1)),
        ("RightPaw tail LeftPaw", (2, 1, 0)),
        ("L-fin1 L-fin2 R-fin1 R-fin2", (2, 3, 0, 1)),
        ("centre", (0,)),
        ("head tail", None),
        ("left_eye nose", None),
        ("0 1 2", None),
    ],
)
def test_names_give_the_flip_pairs_only_where_they_show_them(names, pairs):
    assert flip_idx_by_names(names.split()) == pairs


def test_wrong_flip_pairs_are_refused():
    assert "data.yaml: `flip_idx` must give each of the 2" in refusal(
        yolo(POSE, yaml="kpt_shape: [2, 3]\nflip_idx: [1, 1]")
    )
    assert "data.flip_idx" in refusal(flip_idx=[0, 1, 2])
    assert boxes(flip_idx=[0, 1]).skeleton.flip_idx == (0, 1)


def test_another_datasets_keypoints_are_matched_by_name():
    for root, names in {"data": "[head, tail]", "other": "[tail, head]", "third": "[a, b]"}.items():
        yolo(POSE, yaml=f"kpt_shape: [2, 3]\nkpt_names: {names}", root=root)
    first, second = (each.boxes.keypoints for each in read(test="other").records())
    assert second.tolist() == first[:, ::-1].tolist()
    assert "different keypoints" in refusal(test="third")


def test_shapes_drawn_before_an_exif_rotation_are_rotated_with_the_picture():
    (exif := Image.Exif())[274] = 6
    item = {"segmentation": [TRIANGLE], "keypoints": [12, 14, 2, 0, 0, 0]}
    found = boxes(coco(item, image=saved(pixels(), exif=exif)), box_frame="stored")
    np.testing.assert_allclose(shapely.get_coordinates(found.polygons)[:3], [[30, 10], [28, 30], [10, 14]])
    np.testing.assert_allclose(found.keypoints, [[[26, 12, 2], [0, 0, 0]]])


def test_two_objects_with_one_box_are_both_kept_and_a_repeat_is_not():
    crossed = "0 0.2 0.2 0.25 0.2 0.6 0.8 0.55 0.8\n0 0.55 0.2 0.6 0.2 0.25 0.8 0.2 0.8\n"
    assert boxes(yolo(crossed * 2)).oriented.tolist() == [True, True]
    assert boxes(task="segment").oriented is None
    assert not boxes(task="detect").has_shapes


def test_a_segmentation_that_only_repeats_the_box_is_no_polygon():
    assert not boxes(coco({"bbox": [10, 10, 20, 20], "segmentation": [[10, 10, 30, 10, 30, 30, 10, 30]]})).has_shapes


@pytest.mark.parametrize(
    "shape",
    [
        {"segmentation": [[10, 10, 30]]},
        {"segmentation": [[10, 10, 20, 20, 30, 30]]},
        {"segmentation": "mask.png"},
        {"segmentation": {"size": [40, 80], "counts": [0, 9999]}},
        {"keypoints": [1, 2, 2, 4]},
    ],
)
def test_a_damaged_shape_is_reported_and_its_box_kept(shape):
    assert problems(coco({"bbox": [10, 10, 20, 20], **shape})) == [
        ("warning", "bad_shape", "data/ann.json: annotations[0]")
    ]
    assert not boxes().has_shapes


def test_a_hugging_face_dataset_with_cocos_columns():
    objects = [{"bbox": [10, 10, 20, 20], "category": "can", "segmentation": [TRIANGLE], "keypoints": [12, 14, 1]}]
    found = boxes(
        write({"a.jpg": photo(), "metadata.jsonl": json.dumps({"file_name": "a.jpg", "objects": objects})}),
        box_format="xywh",
    )
    assert (found.polygons[0].area, found.keypoints.tolist()) == (196, [[[12, 14, 1]]])


def test_an_export_never_passes_a_box_off_as_a_polygon_and_says_what_it_leaves():
    polygon = "0 0.1 0.1 0.9 0.2 0.95 0.6 0.7 0.9 0.2 0.8"
    yolo(polygon, polygon, f"{polygon}\n{ROW}", "")
    assert cli_json("inspect", "data")["task"] == "segment"
    assert "Left out 1 image with an object that lacks" in cli("export", "data", "--format", "yolo", "--to", "a").stdout
    assert [len(path.read_text().split()) for path in sorted(Path("a/labels/train").iterdir())] == [11, 11, 0]
    assert "polygons of 3 objects are not written" in cli("export", "data", "--format", "voc", "--to", "b").stderr
    assert [len(each.boxes) for each in through(read(), "yolo", "detect").records()] == [1, 1, 2, 0]
    assert through(read(), "yolo", "obb").records()[0].boxes.oriented.all()
    for format, cause in {"yolo": "has no keypoints", "voc": "cannot hold keypoints"}.items():
        assert cause in cli("export", "data", "--format", format, "--task", "pose", "--to", "c", status=2).stderr
