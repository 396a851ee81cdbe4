"""One training of a classifier, as a worker receives it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from augforge.checks.jobs import Tick

CNN_SIDE = 150
METHOD = 1  # raise it when a change to the training outdates cached results


@dataclass(frozen=True)
class Task:
    """`train` and `scored` index the rows of the array in `inputs`: features, or pictures for a CNN."""

    model: str
    class_count: int
    steps: int
    batch: int
    seed: int
    device: str
    inputs: Path
    train: np.ndarray
    labels: np.ndarray
    scored: np.ndarray
    result: Path


def work(task: Task, tick: Tick) -> None:
    from augforge.checks.classifier.training import train_and_predict

    train_and_predict(task, tick)
