import numpy as np
import pytest

import augforge
from augforge.boxes import Boxes
from augforge.engine.box_filter import filter_boxes
from augforge.errors import UserError
from augforge.images import decode
from augforge.recipe.schema import BoxPolicy
from helpers import extent, recipe, rows, saved, write, yolo

SAFE = [0, 0, 10, 10]


def filtered(*boxes):
    before = Boxes(boxes, range(len(boxes)))
    return filter_boxes(before, before.clipped(100, 100), BoxPolicy())


def test_a_cut_box_is_clipped_and_counted():
    kept = filtered(SAFE, [80, 0, 120, 40])
    assert (kept.boxes.xyxy.tolist(), kept.clipped, kept.dropped) == ([SAFE, [80, 0, 100, 40]], 1, 0)


@pytest.mark.parametrize("remnant", [[95, 0, 135, 40], [98.5, 0, 102, 40], [200, 0, 240, 40]])
def test_a_remnant_is_dropped_with_its_label_and_counted(remnant):
    kept = filtered(remnant, SAFE)
    assert (kept.boxes.labels.tolist(), kept.dropped) == ([1], 1)


def test_a_draw_is_refused_if_a_dropped_object_plainly_shows_or_no_box_is_left():
    assert filtered(SAFE, [90, 0, 190, 40]) is None
    assert filtered([200, 0, 240, 40]) is None


def test_a_box_that_was_tiny_in_the_source_is_kept():
    assert len(filtered([5, 5, 6, 6]).boxes) == 1


def crop(name, width):
    return {"albumentations": {"transforms": [{name: {"height": 40, "width": width}}]}}


def test_no_output_shows_an_object_without_its_box():
    image = np.zeros((40, 200, 3), np.uint8)
    image[10:30, :100, 0] = image[10:30, 110:130, 1] = 255
    write({"classes.txt": "net\ncan", "a.png": saved(image, "PNG"), "a.txt": "0 .25 .5 .5 .5\n1 .6 .5 .1 .5"})
    run = augforge.run(recipe(crop("RandomCrop", 50), copies=200), workers=1)
    for row in rows(run):
        assert row["objects"]["category"]
        for label in {0, 1} - set(row["objects"]["category"]):
            shows = decode(row["image"]["bytes"])[..., label] > 0
            assert not shows.any() or extent(shows)[2] - extent(shows)[0] < 8
    counts = run.manifest["branches"]["made"]
    assert counts["redrawn"] > 20
    assert counts["boxes"] + counts["boxes_dropped"] == 2 * counts["rows"] == 400


def test_an_output_that_no_draw_can_save_is_skipped_and_count_is_still_exact():
    yolo(train=4)
    write({f"labels/train/{index}.txt": "0 0.5 0.5 0.1 0.5" for index in range(3)})
    run = augforge.run(recipe(crop("CenterCrop", 16)), out="copies", workers=1)
    assert (len(rows(run)), [each["source_id"] for each in run.manifest["skipped"]]) == (3, ["images/train/3.jpg"])
    exact = {"data": "data", "branches": {"made": {"count": 10, "steps": [crop("CenterCrop", 16)]}}}
    made = rows(augforge.run(exact, out="count", workers=1))
    assert len(made) == len({row["id"] for row in made}) == 10


def test_a_branch_that_can_make_nothing_is_an_error():
    yolo()
    with pytest.raises(UserError, match=r"branches\.made: only 0 of 6 outputs could be made"):
        augforge.run(recipe(crop("CenterCrop", 16)), workers=1)


def test_scores_and_crowd_flags_are_indexed_and_joined_with_their_boxes():
    plain = Boxes([SAFE], [0], ids=[4])
    joined = Boxes.concatenate([plain, Boxes([SAFE, [90, 0, 130, 9]], [1, 2], scores=[0.5, 0.7], crowd=[False, True])])
    assert (joined.ids.tolist(), joined.crowd.tolist()) == ([4, 5, 6], [False, False, True])
    cut = joined[::-1].warped(np.eye(3), 100, 100).covered(np.zeros((100, 100), bool))
    np.testing.assert_array_equal(cut.scores, [0.7, 0.5, np.nan])
    assert cut.without_crowd().labels.tolist() == [1, 0]
