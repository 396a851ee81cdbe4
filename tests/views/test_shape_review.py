"""Polygons, oriented boxes and keypoints are drawn, and stay right through a review."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely

import augforge
from app import notebook
from augforge.engine.labels import Labels
from augforge.engine.review import Correction, Review
from augforge.plugin import Boxes, Skeleton, UserError, digest
from augforge.views.fiftyone.documents import label_fields, shown_labels
from augforge.views.tiles import CAPTION, Tiles
from helpers import FLIP, cli, photo, rows, write
from reviewing import build

SIZE = 200, 100
RING = shapely.box(10, 10, 50, 50).difference(shapely.box(20, 20, 30, 30))
PARTS = shapely.MultiPolygon([RING, shapely.box(55, 10, 60, 20)])
DIAMOND = shapely.Polygon([(100, 30), (120, 10), (150, 40), (130, 60)])
EYES = Skeleton(("left_eye", "right_eye"), (1, 0), ((0, 1),))
OBJECTS = Boxes(
    [PARTS.bounds, DIAMOND.bounds, (160, 10, 190, 40)],
    [0, 1, 0],
    polygons=[PARTS, DIAMOND, None],
    oriented=[False, True, False],
    keypoints=[np.full((2, 3), np.nan), np.full((2, 3), np.nan), [(165, 15, 2), (185, 35, 1)]],
    skeleton=EYES,
)
CLASSES = ["fish", "pen"]
LABELS = Labels.of_boxes(OBJECTS, CLASSES)


@pytest.fixture
def sample():
    return {"metadata": {"width": SIZE[0], "height": SIZE[1]}, **label_fields(LABELS, SIZE)}


def shown(sample):
    return shown_labels(sample).boxes(CLASSES)


def set_box(sample, index, *box):
    sample["ground_truth"]["detections"][index]["bounding_box"] = np.divide(box, SIZE * 2).tolist()


def test_untouched_shapes_are_no_edit_and_a_changed_shape_alone_is_one(sample):
    assert shown_labels(sample).key() == LABELS.key()
    sample["polygons"]["polylines"][0]["points"][1][0][0] += 0.01  # a corner of the hole
    assert shown_labels(sample).key() != LABELS.key()
    boxes = shown(sample)
    assert boxes.xyxy.tolist() == OBJECTS.xyxy.tolist()
    assert [len(part.interiors) for part in boxes.polygons[0].geoms] == [1, 0]


def test_outlines_follow_their_boxes_and_an_oriented_box_stays_a_rectangle(sample):
    set_box(sample, 0, 20, 30, 100, 40)
    set_box(sample, 1, 100, 10, 75, 50)
    boxes = shown(sample)
    assert boxes.polygons[0].bounds == pytest.approx((20, 30, 120, 70))
    assert boxes.polygons[0].area == pytest.approx(2 * PARTS.area)
    assert boxes.polygons[1].area == pytest.approx(shapely.oriented_envelope(boxes.polygons[1]).area)
    assert boxes.oriented.tolist() == [False, True, False] and boxes.polygons[1].bounds[2] >= 175


def test_a_box_follows_its_edited_outline_as_far_as_the_border_and_takes_its_class(sample):
    polyline = sample["polygons"]["polylines"][0]
    polyline |= {"points": [[[-0.1, 0.1], [0.3, 0.1], [0.3, 0.9], [-0.1, 0.9]]], "label": "pen"}
    boxes = shown(sample)
    assert (boxes.xyxy[0].tolist(), boxes.labels[0], boxes.polygons[0].area) == ([0, 10, 60, 90], 1, 60 * 80)


def test_keypoints_stay_in_an_adjusted_box_and_follow_one_that_leaves_them(sample):
    set_box(sample, 2, 162, 12, 30, 30)
    assert shown(sample).keypoints[2].tolist() == [[165, 15, 2], [185, 35, 1]]
    set_box(sample, 2, 60, 60, 30, 30)
    assert shown(sample).keypoints[2].tolist() == [[65, 65, 2], [85, 85, 1]]
    sample["keypoints"]["keypoints"][0]["points"] = [[np.nan, np.nan], [0.35, 0.7]]
    assert shown(sample).keypoints[2].tolist() == [[0, 0, 0], [70, 70, 1]]


def test_a_deleted_box_takes_its_shapes_and_a_new_outline_joins_a_box_or_makes_one(sample):
    del sample["ground_truth"]["detections"][0]
    for points in ([[0.8, 0.1], [0.95, 0.1], [0.9, 0.4]], [[0.1, 0.7], [0.2, 0.7], [0.2, 0.9]], [[0.5, 0.5]]):
        sample["polygons"]["polylines"].append({"label": "pen", "points": [points]})
    boxes = shown(sample)
    assert (boxes.labels.tolist(), boxes.segmented.tolist()) == ([1, 0, 1], [False, True, True])
    assert boxes.xyxy[2].tolist() == [20, 70, 40, 90] and boxes.keypoints[1, 0].tolist() == [165, 15, 2]


def test_a_deleted_outline_leaves_its_box_and_a_deleted_field_changes_nothing(sample):
    assert shown_labels(sample | {"polygons": None, "keypoints": None}).key() == LABELS.key()
    sample["polygons"]["polylines"].clear()
    assert [each is None for each in shown(sample).polygons] == [True, False, True]


def test_the_preview_draws_holes_parts_corners_and_keypoints():
    tile = np.asarray(
        Tiles(["fish"], *SIZE).draw(np.zeros((100, 200, 3), np.uint8), OBJECTS.replace(labels=[0] * 3), None, "")
    )
    drawn = tile[CAPTION:].any(axis=2)
    places = {"hole": (20, 25), "part": (57, 20), "slant": (110, 20), "keypoint": (165, 15), "edge": (175, 25)}
    assert [name for name, (x, y) in places.items() if not drawn[y - 1 : y + 1, x - 1 : x + 1].any()] == []
    assert not drawn[58:62, 98:103].any()  # the corner of the upright box


def posed(names=("head", "tail")):
    shapes = {"segmentation": [[10, 10, 30, 12, 14, 30]], "keypoints": [12, 12, 2, 20, 14, 1]}
    objects = [{"image_id": i, "category_id": 1, "bbox": [10, 10, 20, 20], **shapes} for i in range(3)]
    images = [{"id": i, "file_name": f"{i}.jpg"} for i in range(3)]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "fish", "keypoints": names}]}
    write({f"{i}.jpg": photo(i) for i in range(3)} | {"labels.json": document})


def test_a_correction_takes_mirror_pairs_that_are_given_later_and_is_refused_for_other_keypoints():
    posed()
    run = build({"original": {}})
    labels = Labels.of_row(rows(run)[0], run.classes)
    labels.objects[0]["keypoints"][0] = 16
    Review(run.path, corrections={digest(photo(0)): Correction("", digest(photo(0)), "0.jpg", False, labels)}).write()
    run = build({"made": {"steps": [FLIP]}}, {"path": "data", "flip_idx": [1, 0]})
    assert rows(run)[0]["objects"]["keypoints"] == [[60, 14, 1, 64, 12, 2]] and not run.corrections.outdated
    page = Path("run/report.html").read_text()
    assert '<path d="M70 10 50 12 66 30 70 10"' in page and '<circle cx="64.0" cy="12.0"' in page
    posed(("tail", "head"))
    with pytest.raises(UserError, match="the keypoints head, tail, and the data has tail, head"):
        build({"original": {}})


def test_edits_in_the_database_are_exported_redrawn_restored_and_rebuilt():
    posed(("left_eye", "right_eye"))
    branches = {"original": {}, "flipped": {"steps": [FLIP]}}
    build(branches)
    answer = notebook("""
from augforge.views.fiftyone.mirror import mirror_showing
from augforge.views.fiftyone.entries import SampleEntries
mirror = mirror_showing(dataset)
first, second, third = dataset.match({"branch": "original"})
first.ground_truth.detections[0].bounding_box[0] += 0.5
first.ground_truth.detections[0].tags.append("mine")
second.keypoints.keypoints[0].points[0] = (0.25, 0.5)
third.polygons.polylines[0].points[0][0] = (0, 0)
for sample in (first, second, third):
    sample.save()
mirror.sync()
mirror.sync(SampleEntries.accept, [first._id])
mirror.sync(SampleEntries.restore, [third._id])
answer = dataset.values(["review", "polygons.polylines.points", "ground_truth.detections.tags"])
answer += dataset.active_label_schemas, dataset.default_skeleton.labels
""")
    review, points, tags, editable, names = answer
    assert sorted(map(str, review)) == ["None", "None", "corrected", "corrected", "outdated", "outdated"]
    corners = sorted(round(80 * each[0][0][0][0]) for each in points)
    assert corners == [10, 10, 50, 70, 70, 70] and tags.count([["mine"]]) == 1
    assert (editable, names) == (["ground_truth", "polygons"], ["left_eye", "right_eye"])
    expected = [([50, 10, 70, 12, 54, 30], [52, 12, 2, 60, 14, 1]), ([10, 10, 30, 12, 14, 30], [20, 20, 2, 20, 14, 1])]
    for name, count in (("reviewed", 4), ("rebuilt", 6)):
        cli("export", "run", "--format", "coco", "--to", name)
        found = json.loads(Path(name, "annotations/instances_train.json").read_text())["annotations"]
        shapes = [(each["segmentation"][0], each["keypoints"]) for each in found]
        assert len(shapes) == count and all(each in shapes for each in expected)
        build(branches)
    assert not augforge.Run("run").corrections.outdated
