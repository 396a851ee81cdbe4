"""Predictions whose ids are all valid may still belong to other images or classes. Their boxes show it."""

from collections.abc import Mapping, Sequence

import numpy as np

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.errors import UserError
from augforge.geometry.windows import iou, pairs

SPARE_DETECTIONS = 3  # looked at in each image, beyond the number of its objects
FEWEST_OBJECTS = 10  # that must agree before a pattern counts
CLEARLY = 2  # times as many
LOW_RECALL = 0.2


def refuse_mismatches(images: Sequence[Record], found: Mapping[str, Sequence[Boxes]], classes: Sequence[str]) -> None:
    """`found` holds each file's detections, most confident first."""
    truth = [image.boxes or Boxes([], []) for image in images]
    best_gain = best_hits = 0.0
    for name, detections in found.items():
        before, confusion, after = (_confusion(truth, detections, shift, len(classes)) for shift in (-1, 0, 1))
        hits, (fewest, most) = confusion.sum(), sorted((before.sum(), after.sum()))
        if most >= max(FEWEST_OBJECTS, CLEARLY * hits, CLEARLY * fewest):
            raise UserError(f"{name}: its boxes fit the next or the previous image, so its image ids are off by one.")
        _refuse_other_order(name, confusion, classes)
        best_gain, best_hits = max(best_gain, hits / max(most, 1)), max(best_hits, hits)
    objects = sum(map(len, truth))
    if objects >= FEWEST_OBJECTS and best_gain < CLEARLY and best_hits < LOW_RECALL * objects:
        raise UserError(
            "no file's boxes fit their own images better than they fit others. The image ids are not those of this "
            "split of augforge's export, or the models have learnt nothing."
        )


def _confusion(truth: Sequence[Boxes], detections: Sequence[Boxes], shift: int, class_count: int) -> np.ndarray:
    """Objects by their class, and by that of the best detection on them at IoU 0.5."""
    confusion = np.zeros((class_count, class_count), int)
    for place, objects in enumerate(truth):
        found = detections[(place + shift) % len(truth)][: len(objects) + SPARE_DETECTIONS]
        if objects and found:
            own, other = pairs(objects.xyxy, found.xyxy)
            on, best = iou(objects.xyxy[own], found.xyxy[other]) >= 0.5, np.full(len(objects), len(found))
            np.minimum.at(best, own[on], other[on])
            hit = best < len(found)
            np.add.at(confusion, (objects.labels[hit], found.labels[best[hit]]), 1)
    return confusion


def _refuse_other_order(name: str, confusion: np.ndarray, classes: Sequence[str]) -> None:
    # A weak model confuses two classes one way. In a new order, several are consistently taken for others.
    enough = np.maximum(FEWEST_OBJECTS / 2, CLEARLY * confusion.diagonal())
    if (confusion.max(axis=1, initial=0) >= enough).sum() < 2:  # the usual case, which spares a slow import
        return
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(confusion, maximize=True)
    agreeing = confusion[rows, columns]
    moved = (rows != columns) & (agreeing >= enough)
    if moved.sum() >= 2 and agreeing[moved].sum() >= CLEARLY * (confusion[moved].sum() - agreeing[moved].sum()):
        row = int((agreeing * moved).argmax())
        raise UserError(
            f"{name}: its classes seem to be in another order, as it calls most {classes[row]} objects "
            f"{classes[columns[row]]}. The data's order is {', '.join(classes)}."
        )
