"""`paste` and `segment` with polygons, oriented boxes and keypoints."""

import json

import numpy as np
import pytest
import shapely

import augforge
from augforge.engine.table import boxes_of
from augforge.plugin import UserError, decode, mask_of
from helpers import cli, recipe, rows, saved, write

WIDTH, HEIGHT = 200, 150
HOOK = np.array([(0, 0), (20, 0), (20, 30), (56, 30), (56, 52), (0, 52)])
BAR = np.array([(12, 0), (60, 36), (48, 52), (0, 16)])
SOLID = {"number": 3, "match": 0, "opacity": 1, "blend": ["sharp"], "patches": 0, "scale": [0.9, 1.2], "rotate": 180}


def scenes(outline=HOOK, keep=("segmentation",), left=30, **more):
    """A red object on grey in each of two images, with a green dot for its left keypoint. One more is a background."""
    files, objects = {}, []
    for index in range(3):
        image, points = np.full((HEIGHT, WIDTH, 3), 60, np.uint8), outline + np.array([left + 60 * index, 40])
        image[: 10 + 9 * index, -20:] = 90
        if index < 2:
            image[mask_of(polygon := shapely.Polygon(points), WIDTH, HEIGHT)] = 255, 0, 0
            first, second = points[0] + (8, 12), points[0] + (38, 40)
            image[mask_of(shapely.Point(first).buffer(4), WIDTH, HEIGHT), 1] = 255
            shapes = {"segmentation": [points.ravel().tolist()], "keypoints": np.r_[first, 2, second, 2].tolist()}
            box = [*polygon.bounds[:2], *np.ptp(points, axis=0).tolist()]
            objects.append(
                {"image_id": index, "category_id": 1, "bbox": box, **{key: shapes[key] for key in keep}, **more}
            )
        files[f"{index}.png"] = saved(image, "PNG")
    images = [{"id": index, "file_name": f"{index}.png"} for index in range(3)]
    categories = [{"id": 1, "name": "hook", "keypoints": ["left", "right"]}]
    write(files | {"labels.json": {"images": images, "annotations": objects, "categories": categories}})


def made(*steps, copies=3):
    run = augforge.run(recipe(*steps, copies=copies), workers=1, overwrite=True)
    return [(decode(row["image"]["bytes"]), boxes_of(row["objects"]), row) for row in rows(run)]


def iou_with_red(image, polygons):
    mask, red = mask_of(shapely.union_all(polygons), WIDTH, HEIGHT), image[..., 0] > 158
    return (mask & red).sum() / (mask | red).sum()


def test_objects_are_cut_along_their_polygons_and_keep_them_less_what_is_covered():
    scenes()
    covered = 0
    for image, boxes, _ in made({"paste": SOLID | {"number": 5, "max_cover": 0.5}}):
        assert len(boxes) > 2 and iou_with_red(image, boxes.polygons) >= 0.95
        assert shapely.area(boxes.polygons).sum() <= 1.02 * shapely.union_all(boxes.polygons).area
        np.testing.assert_allclose(boxes.xyxy, shapely.bounds(boxes.polygons), atol=1e-6)
        covered += sum(shapely.get_num_coordinates(boxes.polygons) > 7)
    assert covered


@pytest.mark.parametrize("keep", [("keypoints",), ("keypoints", "segmentation")])
def test_pasted_objects_bring_their_keypoints_and_a_mirror_swaps_them(keep):
    scenes(keep=keep)
    sides = []
    for image, boxes, _ in made({"paste": SOLID | {"masks": "grabcut", "max_cover": 0}}):
        for keypoints in boxes.keypoints.astype(int):
            colours = image[keypoints[:, 1], keypoints[:, 0]]
            assert (colours[:, 0] > 200).all() and (colours[:, 1] > 200).sum() == 1
            sides.append(colours[:, 1].argmax())
    assert set(sides) == {0, 1}


def test_a_pasted_oriented_box_is_a_rectangle_round_its_pixels():
    scenes(BAR, oriented=True)
    for image, boxes, _ in made({"paste": SOLID | {"masks": "grabcut", "max_cover": 0, "stretch": 1}}):
        assert len(boxes) > 1 and boxes.oriented.all() and iou_with_red(image, boxes.polygons) >= 0.9


def test_a_cut_out_without_a_polygon_gets_its_masks_where_the_data_has_polygons():
    scenes()
    alpha = 255 * mask_of(shapely.Polygon(BAR), 64, 56).view(np.uint8)
    write({"bar.png": saved(np.dstack([np.full_like(alpha, 255), 0 * alpha, 0 * alpha, alpha]), "PNG")}, "cut")
    for image, boxes, _ in made({"paste": SOLID | {"objects": "cut"}}, copies=1):
        assert len(boxes) > 1 and boxes.segmented.all() and iou_with_red(image, boxes.polygons) >= 0.9


def test_an_object_that_the_frame_cuts_is_not_pasted():
    scenes(keep=(), left=0)
    drawn = [
        each for _, _, row in made({"paste": SOLID | {"masks": "box"}}) for each in json.loads(row["trace"])[0]["drawn"]
    ]
    assert {each["from_image"] for each in drawn} == {"1.png"}
    scenes(HOOK - (0, 40), keep=())
    with pytest.raises(UserError, match="clear of the frame's edge"):
        made({"paste": {"masks": "box"}})


def test_segment_gives_boxes_model_labelled_polygons():
    scenes(keep=())
    assert (
        "The step `segment`"
        in cli("export", "data", "--format", "yolo", "--task", "segment", "--to", "a", status=2).stderr
    )
    ((image, boxes, row),) = [each for each in made("segment", copies=1) if each[2]["source_id"] == "0.png"]
    assert iou_with_red(image, boxes.polygons) >= 0.9
    assert (boxes.xyxy.tolist(), json.loads(row["trace"])[0]["drawn"][0]["model_labelled"]) == (
        [[30, 40, 86, 92]],
        True,
    )
