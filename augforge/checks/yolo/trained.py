"""The `trained` detector."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from augforge.checks.yolo.detector import why_unusable
from augforge.checks.yolo.environment import configure, require_ultralytics, ultralytics_version
from augforge.plugin import Boxes, Detector, OptionError, Options, Record, Workload, digest, run_isolated

WEIGHTS_FILE = "model.pt"
ULTRALYTICS_SIZE = 640
PREDICT_S = 0.1  # for a small model at that size


class TrainedOptions(Options):
    weights: str
    """An Ultralytics .pt file."""
    classes: dict[str, str] = {}
    """Its class names, each with the data's name for it, where they differ. Classes that the data lacks are dropped."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """Image side in pixels. The default is the one that it was trained at."""


class Trained(Detector):
    """Your own Ultralytics weights as they are, for a teacher. It learns nothing."""

    Options = TrainedOptions
    libraries = ("torch",)
    handles_crowd = True
    example = {"weights": "best.pt"}

    def __init__(self, options: TrainedOptions) -> None:
        super().__init__(options)
        self.weights = Path(options.weights).expanduser().resolve()  # a worker may have another working directory

    def prepare(self) -> None:
        require_ultralytics()
        if self.weights.suffix != ".pt" or not self.weights.is_file():
            raise OptionError(f'no .pt file "{self.options.weights}".', ("weights",))
        if fault := run_isolated(partial(why_unusable, str(self.weights))):
            raise OptionError(f"Ultralytics cannot use it: {fault}", ("weights",))

    def fit_seconds(self, workload: Workload) -> float:
        return 0

    def predict_seconds(self, workload: Workload) -> float:
        return PREDICT_S

    def fingerprint(self) -> dict[str, Any]:
        content = digest(self.weights.read_bytes())
        return {**super().fingerprint(), "weights": content, "ultralytics": ultralytics_version()}

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        shutil.copyfile(self.weights, folder / WEIGHTS_FILE)

    def load(self, folder: Path) -> None:
        configure()
        from ultralytics.nn.tasks import load_checkpoint

        from augforge.checks.yolo.inference import Predictor

        model, _ = load_checkpoint(str(folder / WEIGHTS_FILE))
        self.labels = self._labels(list(model.names.values()))
        stride = int(model.stride.max())
        size = self.options.size or np.max(model.args.get("imgsz", ULTRALYTICS_SIZE))
        self.predictor = Predictor(model, int(np.ceil(size / stride)) * stride, self.device)

    def _labels(self, names: list[str]) -> np.ndarray:
        """The data's label for each of its classes, or -1. They go by name, as the order is often another."""
        renamed, ours = self.options.classes, {name.casefold(): label for label, name in enumerate(self.classes)}
        labels = np.array([ours.get(renamed.get(name, name).casefold(), -1) for name in names])
        if (labels < 0).all() or any(old not in names or new.casefold() not in ours for old, new in renamed.items()):
            raise OptionError(
                f"{self.weights.name} finds {', '.join(names)}, and the data has {', '.join(self.classes)}. Pair "
                f"them: `teacher: {{trained: {{weights: {self.options.weights}, classes: {{ITS_NAME: YOURS}}}}}}`."
            )
        return labels

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        renamed = [boxes.replace(labels=self.labels[boxes.labels]) for boxes in self.predictor(images)]
        return [boxes[boxes.labels >= 0] for boxes in renamed]
