"""From each arm's detections to its scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augforge.checks.detection.slices import sliced
from augforge.checks.detection.thresholds import at_thresholds
from augforge.plugin import Boxes, Matches, Record, UserError, nanmean


class DetectionScores:
    """`detections` are by arm, seed and image. `chosen` are the classes that the verdict is about, if not all."""

    def __init__(
        self,
        held_out: Sequence[Record],
        detections: Mapping[str, Sequence[list[Boxes]]],
        classes: list[str],
        chosen: Sequence[int],
    ) -> None:
        self.held_out, self.detections, self.classes = held_out, detections, classes
        self.labels = list(chosen or range(len(classes)))
        self.matches = {
            arm: [Matches(held_out, each, len(classes)) for each in seeds] for arm, seeds in detections.items()
        }

    @staticmethod
    def require_objects(held_out: Sequence[Record], classes: Sequence[str], chosen: Sequence[int]) -> None:
        if not any(record.shows(chosen or range(len(classes))) for record in held_out if not record.leaked):
            names = " or ".join(classes[label] for label in chosen)
            of = f" of {names}. Choose other `classes`" if chosen else " to score"
            raise UserError(f"no held-out image that did not leak has a box{of}.")

    def map50(self, weights: np.ndarray) -> dict[str, list[np.ndarray]]:
        return {
            arm: [nanmean(each.average_precision(weights)[:, self.labels]) for each in seeds]
            for arm, seeds in self.matches.items()
        }

    def details(self) -> dict[str, Any]:
        held_out, classes = self.held_out, self.classes
        return sliced(self.matches, held_out, classes) | at_thresholds(held_out, self.detections, classes)
