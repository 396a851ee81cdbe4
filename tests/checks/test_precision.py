"""mAP against pycocotools' own evaluation."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.evaluation.average_precision import SIZES, Matches
from augforge.evaluation.verdict import nanmean


def scene(rng):
    """An image with some of three classes, a few crowd regions, and detections that are near, wrong or missing."""
    count = rng.integers(0, 6)
    corners = rng.uniform(0, 300, (count, 2))
    boxes = Boxes(np.hstack([corners, corners + rng.uniform(8, 160, (count, 2))]), rng.integers(0, 3, count))
    boxes = boxes.replace(crowd=rng.random(count) < 0.15)
    guesses = boxes[rng.integers(0, count, 2 * count)] if count else Boxes([[5, 5, 50, 50]], [0])
    xyxy = guesses.xyxy + rng.normal(0, 0.07, (len(guesses), 4)) * np.tile(guesses.sizes, 2)
    labels = np.where(rng.random(len(guesses)) < 0.2, rng.integers(0, 4, len(guesses)), guesses.labels)
    return Record("", "", "", 500, 500, boxes, None), np.column_stack([xyxy, rng.random(len(guesses)), labels])


def matches(scenes):
    detections = [Boxes(found[:, :4], found[:, 5], scores=found[:, 4]) for _, found in scenes]
    return Matches([record for record, _ in scenes], detections, 4)


def coco_statistics(scenes):
    truth, found = COCO(), []
    truth.dataset = {"info": {}, "images": [], "annotations": [], "categories": [{"id": each} for each in range(4)]}
    annotations = truth.dataset["annotations"]
    for index, (record, detections) in enumerate(scenes):
        truth.dataset["images"].append({"id": index})
        boxes = record.boxes
        for box, label, crowd in zip(boxes.xywh.tolist(), boxes.labels.tolist(), boxes.crowd.tolist(), strict=True):
            shape = {"bbox": box, "area": box[2] * box[3], "iscrowd": int(crowd)}
            annotations.append({"id": len(annotations) + 1, "image_id": index, "category_id": label, **shape})
        for x1, y1, x2, y2, score, label in detections.tolist():
            found.append(
                {"image_id": index, "category_id": int(label), "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
            )
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_overall_and_by_size(seed):
    rng = np.random.default_rng(seed)
    scenes = [scene(rng) for _ in range(60)]
    ours = {size: nanmean(matches(scenes).scores(np.ones(60, bool), size)) for size in SIZES}
    assert 0.2 < ours["all"][0] < 0.9
    assert [*ours["all"][::-1], *(ours[size][1] for size in SIZES[1:])] == pytest.approx(
        coco_statistics(scenes)[[0, 1, 3, 4, 5]], abs=1e-6
    )


def test_a_weight_counts_as_that_many_copies_of_the_image():
    rng = np.random.default_rng(0)
    scenes, weights = [scene(rng) for _ in range(60)], rng.integers(0, 3, 60)
    repeated = [each for each, weight in zip(scenes, weights, strict=True) for _ in range(weight)]
    assert nanmean(matches(scenes).average_precision(weights[None]))[0] == pytest.approx(
        coco_statistics(repeated)[1], abs=1e-6
    )
