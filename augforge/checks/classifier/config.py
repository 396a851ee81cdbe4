"""One training of a classifier, as a worker receives it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

CNN_SIDE = 150
RESULT_FILE = "result.npz"


@dataclass(frozen=True)
class ClassifierTraining:
    """`train` and `scored` index the rows of the array in `inputs`: features, or images for a CNN."""

    model: str
    class_count: int
    steps: int
    batch: int
    seed: int
    inputs: Path
    train: np.ndarray
    labels: np.ndarray
    scored: np.ndarray
