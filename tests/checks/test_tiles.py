"""Checks of a tiled run merge detections, and score whole frames."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import augforge
from augforge.checks.yolo.options import CPU_BUDGET, GPU_BUDGET
from augforge.checks.yolo.sizing import size_and_batch
from augforge.evaluation.merging import merge_detections
from augforge.evaluation.whole_frames import TiledFrame, whole_images
from augforge.execution.local import LocalExecutor
from augforge.geometry.windows import grid
from augforge.plugin import Boxes, Matches, Record, dataset_of
from helpers import cli, pixels, recipe_file, rows, saved, write
from reviewing import TEACH, build, correct, reject

DETECTOR = """
import cv2
import numpy as np
from augforge.plugin import Boxes, Detector

class White(Detector):
    '''It boxes whatever is white.'''

    def fit(self, images, seed, folder):
        pass

    def load(self, folder):
        pass

    def predict(self, images):
        found = [cv2.connectedComponentsWithStats(np.uint8(each[..., 0] == 255))[2][1:, :4] for each in images]
        return [Boxes(np.hstack([each[:, :2], each[:, :2] + each[:, 2:]]), [0] * len(each), scores=each[:, 2] / 200)
                for each in found]
"""
OBJECTS = [[10, 10, 20, 20], [50, 30, 60, 40], [100, 10, 190, 40]]  # in one tile, in two, and larger than a tile
DECOY = [140, 100, 240, 150]  # in tiles without an object


def tiled_run(decoy=False, **check):
    files = {}
    for split, seeds in (("train", range(3)), ("valid", range(3, 5))):
        for seed in seeds:
            image = pixels(seed, 256, 160) // 2
            for left, top, right, bottom in OBJECTS + [DECOY] * decoy:
                image[top:bottom, left:right] = 255
            files[f"images/{split}/{seed}.png"] = saved(image, "PNG")
            objects = Boxes(OBJECTS, [0] * 3).yolo(256, 160)
            files[f"labels/{split}/{seed}.txt"] = "".join(f"0 {' '.join(map(str, each))}\n" for each in objects)
    write(files | {"data.yaml": "names: [net, rope]"})
    write({"white.py": DETECTOR}, ".")
    checks = [{"detection": {"detector": "white", "seeds": 1, **check}}] if check else []
    data = {"path": "data", "tile": {"size": 64, "overlap": 0.25, "empty": 0}}
    content = {"data": data, "branches": {"original": {}}, "checks": checks}
    said = cli("run", recipe_file(content), "--out", "run", "--plugin", "white.py", "--workers", 1).stdout
    return augforge.Run("run"), said


@given(st.sampled_from([0, 0.1, 0.2, 0.5]), st.integers(0, 999))
def test_a_perfect_detectors_parts_merge_into_the_objects(overlap, seed):
    rng = np.random.default_rng(seed)
    cells = np.stack(np.meshgrid(range(3), range(2)), axis=-1).reshape(-1, 2) * 250
    low = cells + rng.integers(0, 100, (6, 2))
    truth = Boxes(np.hstack([low, low + rng.integers(5, 140, (6, 2))]), rng.integers(0, 2, 6))
    windows = grid(750, 500, 100, overlap)
    found = [truth.replace(scores=rng.random(6)).cropped(*window) for window in windows]
    merged = merge_detections(found, windows)
    assert sorted(merged.xyxy.tolist()) == sorted(truth.xyxy.tolist())
    assert (np.diff(merged.scores) <= 0).all()


def test_neighbours_and_rival_classes_stay_apart():
    truth = Boxes([[82, 10, 90, 30], [88, 10, 96, 30], [88, 10, 96, 30]], [0, 0, 1], scores=[0.9, 0.8, 0.7])
    windows = grid(180, 100, 100, 0.2)
    merged = merge_detections([truth.cropped(*window) for window in windows], windows)
    assert (merged.xyxy.tolist(), merged.labels.tolist()) == (truth.xyxy.tolist(), [0, 0, 1])
    assert not merge_detections([truth[:0]] * 2, windows)


@given(st.integers(0, 999))
def test_a_frame_that_is_matched_in_parts_scores_as_pycocotools_scores_it_whole(seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 150, (20, 2))
    truth = Boxes(np.hstack([low, low + rng.uniform(15, 60, (20, 2))]), rng.integers(0, 2, 20), crowd=low[:, 0] < 9)
    picked = truth[rng.integers(0, 20, 30)]
    found = Boxes(picked.xyxy + rng.uniform(-7, 7, (30, 4)), picked.labels, scores=rng.random(30))
    whole, in_parts = (
        Matches([kind("", "", "", 300, 300, each, None) for each in (truth[:3], truth)], [found[:0], found], 2)
        for kind in (Record, TiledFrame)
    )
    assert in_parts.scores(np.ones(2, bool)) == pytest.approx(whole.scores(np.ones(2, bool)), nan_ok=True)
    assert in_parts.found(0.3).tolist() == whole.found(0.3).tolist()


def test_a_frame_may_have_more_than_a_hundred_objects():
    low = np.arange(300)[:, None] * (10, 0)
    truth = Boxes(np.hstack([low, low + 8]), [0] * 300)
    frame = TiledFrame("", "", "", 3000, 10, truth, None)
    assert Matches([frame], [truth.replace(scores=np.ones(300))], 1).found(0).tolist() == [300]


@pytest.mark.parametrize(("check", "frames"), [({"split": "validation"}, 2), ({"folds": 2}, 5)])
def test_whole_frames_are_scored_and_false_detections_in_empty_tiles_count(check, frames):
    run, said = tiled_run(decoy=True, **check)
    result = run.checks["detection"]
    assert (result["held_out"]["images"], result["baseline"]) == (frames, pytest.approx(0.75))
    assert result["precision_recall"]["baseline"]["net"] == {"precision": 0.75, "recall": 1, "objects": 3 * frames}
    assert all("It scores whole frames" in text for text in (said, (run.path / "report.html").read_text()))
    tiles = {row["id"] for row in rows(run, "validation")}
    found = json.loads((run.path / result["files"]["baseline"][0] / "detections.json").read_text())
    assert tiles <= run.row_values("detection").keys() and tiles & {each["id"] for each in found}


def test_a_frame_takes_its_tiles_corrections_and_is_not_scored_with_a_rejected_one():
    run, _ = tiled_run()
    tiles = {row["source_id"]: row["image"]["bytes"] for row in rows(run, "validation")}
    for name, boxes in {
        "x0_y0": [[11, 11, 10, 10], [50, 30, 10, 10], [52, 2, 8, 8]],  # one moved, and one new
        "x48_y0": [[2, 30, 10, 10], [4, 2, 8, 8], [53, 10, 11, 30]],  # the same new one, and a part adjusted
    }.items():
        correct(tile := f"images/valid/3_tile_{name}.png", tiles[tile], *(("net", box) for box in boxes))
    reject(tile := "images/valid/4_tile_x192_y96.png", tiles[tile])
    with LocalExecutor("cpu", 1) as executor, dataset_of(run.for_checks(executor)) as dataset:
        corrected, rejected = whole_images(dataset, "validation")
    assert sorted(corrected.boxes.xyxy.round(3).tolist()) == sorted([[11, 11, 21, 21], [52, 2, 60, 10], *OBJECTS[1:]])
    assert rejected.boxes is None


def test_a_reviewed_tile_of_footage_becomes_a_training_image_in_its_frames_group():
    tiled_run()
    write({"dive.png": saved(pixels(9, 112, 64), "PNG")}, "footage")
    branches = {"original": {}, "more": {"source": "footage", "steps": [TEACH]}}
    data = {"path": "data", "tile": {"size": 64, "overlap": 0.25}}
    tiles = rows(build(branches, data), "footage")
    assert [each["source_id"] for each in tiles] == [f"outside:footage/dive_tile_x{x}_y0.png" for x in (0, 48)]
    for each in tiles:
        correct(each["source_id"], each["image"]["bytes"], ("net", [5, 5, 9, 9]), frame=True)
    made = [each for each in rows(build(branches, data)) if each["source_id"].startswith("outside:")]
    assert [(each["branch"], each["group"]) for each in made] == [("original", made[0]["group"])] * 2


@pytest.mark.parametrize(
    ("image_px", "object_px", "budget", "batch", "expected"),
    [
        (640, 60, CPU_BUDGET, None, None),
        (640, 30, CPU_BUDGET, None, {"size": 256, "batch": 9}),
        (4000, 10, CPU_BUDGET, None, {"size": 384, "batch": 4}),
        (4000, 10, GPU_BUDGET, None, {"size": 832, "batch": 4}),
        (4000, 10, CPU_BUDGET, 16, None),
        (160, 3, CPU_BUDGET, None, None),
    ],
)
def test_small_objects_raise_the_image_size_within_the_budget(image_px, object_px, budget, batch, expected):
    image = Record("", "", "", image_px, 100, Boxes([[0, 0, object_px, object_px]], [0]), None)
    assert size_and_batch([image], budget, batch) == expected
