"""The base class for detectors."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from augforge.batching import Batcher
from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.interfaces.options import Plugin
from augforge.interfaces.workload import Workload

BATCH = 16


class Detector(Plugin, ABC):
    """A model that a check or a step trains. `fit`, `load` and `predict` run in a worker process."""

    plugin_kind = "detector"
    #: Whether `fit` ignores crowd regions. If not, it is not given the images that have one.
    handles_crowd: ClassVar[bool] = False
    #: What the verdict should say, if augforge cannot vouch that the arms are trained equally.
    caveat: ClassVar[str] = ""
    #: How many processes `fit` can keep busy as a teacher, and how many it may.
    fit_processes: ClassVar[int] = 1
    processes: int = 1
    #: The class names, which labels index; the device; and the cores that `fit` may use. All are set after __init__.
    classes: Sequence[str] = ()
    device: str = "cpu"
    cores: int = 1

    def prepare(self) -> None:
        """Called before any work, in the user's process. Raise OptionError for anything missing."""

    def adapt(self, images: Sequence[Record]) -> None:
        """A check calls it once with the source training split, for settings that follow the data in every arm."""

    def fingerprint(self) -> Mapping[str, Any]:
        """JSON of what a training depends on, beside the code, `libraries`, images and seed. Trainings are cached."""
        return dict(self.options.model_dump(mode="json"))

    def gpu_gigabytes(self) -> float | None:
        """About the most GPU memory that it needs, so that trainings can share a GPU. None takes a whole one."""
        return None

    def fit_seconds(self, workload: Workload) -> float | None:
        """About how long one `fit` takes on one core, for a run's plan. None is shown as unknown."""
        return None

    def predict_seconds(self, workload: Workload) -> float | None:
        """The same for detecting in one image."""
        return None

    @abstractmethod
    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        """Train, and save all that `load` needs in `folder`. Each image is an upright JPEG or PNG file, with boxes.

        For a fair comparison, take the same number of optimiser steps however many images there are.
        """

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Take up what `fit` saved. It is called on a fresh instance."""

    @abstractmethod
    def predict(self, images: Sequence[np.ndarray]) -> Sequence[Boxes]:
        """For each RGB uint8 image, boxes in its own pixels, with `scores`. Keep the faint ones: mAP needs them."""

    def predict_all(self, images: Iterable[np.ndarray]) -> Iterable[Boxes]:
        """What a check calls, with a whole split. Define it if each call to `predict` has a slow start."""
        return Batcher(BATCH).map(self.predict, images)

    def can_train_on(self, boxes: Boxes | None) -> bool:
        return boxes is not None and (self.handles_crowd or not boxes.has_crowd)
