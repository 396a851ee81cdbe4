"""COCO's average precision, under any weighting of the images.

pycocotools matches detections to objects. Only the last sum is done here, so that it can be repeated for
hundreds of resamples.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import chain
from typing import Any

import numpy as np

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.evaluation.match_parts import match_parts
from augforge.evaluation.whole_frames import TiledFrame

SIZES = ("all", "small", "medium", "large")
RECALLS = np.linspace(0, 1, 101)
THRESHOLDS = 10  # of IoU, from 0.5 to 0.95


def _annotations(image: int, boxes: Boxes | None) -> list[dict[str, Any]]:
    if not boxes:
        return []
    columns = (each.tolist() for each in (boxes.xywh, boxes.labels, boxes.column("scores"), boxes.column("crowd")))
    return [
        {"image_id": image, "category_id": label, "bbox": box, "score": score, "iscrowd": int(crowd)}
        for box, label, score, crowd in zip(*columns, strict=True)
    ]


def _coco(annotations: list[dict[str, Any]], images: int, classes: int) -> Any:
    from pycocotools.coco import COCO

    for number, annotation in enumerate(annotations, 1):
        annotation |= {"id": number, "area": annotation["bbox"][2] * annotation["bbox"][3]}
    coco = COCO()
    listed = {"images": range(images), "categories": range(classes)}
    coco.dataset = {key: [{"id": each} for each in ids] for key, ids in listed.items()} | {"annotations": annotations}
    coco.createIndex()
    return coco


class Matches:
    """Each image's detections, matched to its objects. A detection on a crowd region is ignored, as in COCO."""

    def __init__(self, records: Sequence[Record], detections: Sequence[Boxes], class_count: int) -> None:
        from pycocotools.cocoeval import COCOeval

        by_image = [
            match_parts(record.boxes or Boxes([], []), boxes)
            if isinstance(record, TiledFrame)
            else [(record.boxes, boxes)]
            for record, boxes in zip(records, detections, strict=True)
        ]
        parts, images = list(chain(*by_image)), np.repeat(np.arange(len(records)), list(map(len, by_image)))
        sides = ([each for at, part in enumerate(parts) for each in _annotations(at, part[side])] for side in (0, 1))
        with redirect_stdout(io.StringIO()):
            evaluation = COCOeval(*(_coco(each, len(parts), class_count) for each in sides), "bbox")
            if any(isinstance(record, TiledFrame) for record in records):  # it may have more than COCO's 100 objects
                evaluation.params.maxDets = [max(map(len, detections))]
            evaluation.evaluate()
        cells = np.array(evaluation.evalImgs, object).reshape(class_count, len(SIZES), len(parts))
        self.curves = {
            size: [_Curve(cells[label, index], images) for label in range(class_count)]
            for index, size in enumerate(SIZES)
        }

    def average_precision(self, weights: np.ndarray, size: str = "all", threshold: int = 0) -> np.ndarray:
        """(resamples, classes) average precision, for (resamples, images) weights. Threshold 0 is IoU 0.5."""
        return np.stack([curve.average(weights, threshold) for curve in self.curves[size]], axis=1)

    def scores(self, chosen: np.ndarray, size: str = "all") -> np.ndarray:
        """(2, classes): AP50 and AP50-95 on the chosen images."""
        table = np.concatenate(
            [self.average_precision(chosen[None].astype(float), size, each) for each in range(THRESHOLDS)]
        )
        return np.stack([table[0], table.mean(axis=0)])

    def ranked(self, label: int) -> tuple[np.ndarray, np.ndarray, int]:
        """A class's scores, highest first; whether each is a hit at IoU 0.5; and how many objects there are."""
        curve = self.curves["all"][label]
        return curve.confidence[curve.counted[0]], curve.hit[0][curve.counted[0]], int(curve.objects.sum())

    def best_threshold(self, label: int | None = None) -> float | None:
        """The score of the best F1 at IoU 0.5, for one class or all together. None if nothing is found at any."""
        ranked = [self.ranked(each) for each in (range(len(self.curves["all"])) if label is None else [label])]
        scores, hits = (np.concatenate([each[column] for each in ranked]) for column in (0, 1))
        if not hits.any():
            return None
        levels, level_of = np.unique(-scores, return_inverse=True)  # equal scores cannot be told apart
        found, boxes = (np.cumsum(np.bincount(level_of, each)) for each in (hits, None))
        best = int((found / (boxes + sum(each[2] for each in ranked))).argmax())
        # Midway to the first detection that is left out, so that rounding a score moves none across it.
        return float(-np.append(levels, 0)[best : best + 2].mean())

    def found(self, confidence: float) -> np.ndarray:
        """How many of each image's objects are found at IoU 0.5 with at least this confidence."""
        curves = self.curves["all"]
        images = np.concatenate([curve.image[curve.hit[0] & (curve.confidence >= confidence)] for curve in curves])
        return np.bincount(images, minlength=len(curves[0].objects))


class _Curve:
    """One class's detections, most confident first. `images` says which image each cell is, or is a part of."""

    def __init__(self, cells: np.ndarray, images: np.ndarray) -> None:
        self.objects = np.bincount(images, [(cell["gtIgnore"] == 0).sum() if cell else 0 for cell in cells]).astype(int)
        present = [cell for cell in cells if cell]
        confidence = np.array([score for cell in present for score in cell["dtScores"]])
        order = np.argsort(-confidence, kind="stable")
        self.confidence = confidence[order]
        self.image = images[np.array([cell["image_id"] for cell in present for _ in cell["dtScores"]], int)[order]]
        matched, ignored = (
            np.hstack([np.empty((THRESHOLDS, 0)), *(cell[key] for cell in present)])[:, order] > 0
            for key in ("dtMatches", "dtIgnore")
        )
        self.hit, self.counted = matched & ~ignored, ~ignored

    def average(self, weights: np.ndarray, threshold: int) -> np.ndarray:
        images, hits = self.image[self.counted[threshold]], np.flatnonzero(self.hit[threshold][self.counted[threshold]])
        result = np.full(len(weights), np.nan)
        for row, weight in enumerate(weights):
            if objects := weight @ self.objects:
                each = weight[images].astype(np.float64)
                true = np.cumsum(each[hits])
                detected = np.cumsum(each)[hits]
                precision = true / np.maximum(detected, 1e-9)
                best = np.maximum.accumulate(precision[::-1])[::-1]
                result[row] = np.append(best, 0)[np.searchsorted(true / objects, RECALLS)].mean()
        return result
