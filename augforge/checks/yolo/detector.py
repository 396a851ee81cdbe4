"""The `ultralytics` detector."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from augforge.checks.yolo.environment import configure, require_ultralytics, ultralytics_version
from augforge.checks.yolo.options import CPU_BUDGET, DEFAULT_MODEL, GPU_BUDGET, TrainConfig, UltralyticsOptions
from augforge.checks.yolo.sizing import size_and_batch
from augforge.plugin import (
    MOBILENET,
    Boxes,
    Detector,
    OptionError,
    Record,
    Workload,
    digest,
    hub_weights,
    run_isolated,
    say,
)

WEIGHTS_FILE = "model.safetensors"
# A generous allowance for the default model: CUDA's own context, and activations for each pixel of a batch.
GIGABYTES_FIXED, GIGABYTES_A_PIXEL = 2, 2e-6
STEP_S, PREDICT_S = 0.21, 0.01  # at the default size


class Ultralytics(Detector):
    """Ultralytics' detection head, loss and augmentation on MobileNetV3, or any Ultralytics model."""

    Options = UltralyticsOptions
    libraries = ("torch", "timm")
    example = {"size": 320}

    def __init__(self, options: UltralyticsOptions) -> None:
        super().__init__(options)
        path = Path(options.model)  # made absolute here, since a worker may have another working directory
        self.model_name = str(path.resolve()) if path.suffix and path.is_file() else options.model

    @property
    def budget(self) -> dict[str, int]:
        return CPU_BUDGET if self.device == "cpu" else GPU_BUDGET

    def adapt(self, images: Sequence[Record]) -> None:
        if not self.options.size and (larger := size_and_batch(images, self.budget, self.options.batch)):
            self.options = self.options.model_copy(update=larger)
            say("The objects are small, so the detector takes {size} px images, {batch} a step.".format(**larger))

    @property
    def config(self) -> TrainConfig:
        options, on_cpu = self.options, self.device == "cpu"
        budget = {key: getattr(options, key) or value for key, value in self.budget.items()}
        return TrainConfig(
            self.model_name,
            len(self.classes),
            lr=options.lr,
            online_augmentation=options.online_augmentation,
            device=self.device,
            loader_processes=0 if on_cpu else self.cores - 1,
            **budget,
        )

    def prepare(self) -> None:
        require_ultralytics()
        model = self.options.model
        if model == DEFAULT_MODEL:
            hub_weights(MOBILENET)
        elif not model.endswith((".yaml", ".yml")) and not (model.endswith(".pt") and Path(model).is_file()):
            message = f'no file "{model}". Give {DEFAULT_MODEL}, a .yaml, or a .pt that you have downloaded.'
            raise OptionError(message, ("model",))
        elif fault := run_isolated(partial(why_unusable, self.model_name)):
            raise OptionError(f"Ultralytics cannot use it: {fault}", ("model",))

    def fingerprint(self) -> dict[str, Any]:
        path, config = Path(self.model_name), self.config
        # A .yaml's name holds its scale: yolo11n.yaml and yolo11s.yaml may have one content.
        model = {"model": path.name} | ({"model_digest": digest(path.read_bytes())} if path.is_absolute() else {})
        settings = {key: getattr(config, key) for key in ("size", "batch", "steps", "lr", "online_augmentation")}
        return model | settings | {"ultralytics": ultralytics_version()}

    def fit_seconds(self, workload: Workload) -> float:
        return self.config.steps * STEP_S

    def predict_seconds(self, workload: Workload) -> float:
        return PREDICT_S

    def gpu_gigabytes(self) -> float | None:
        config = self.config
        return (
            GIGABYTES_FIXED + GIGABYTES_A_PIXEL * config.batch * config.size**2
            if config.model == DEFAULT_MODEL
            else None
        )

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        configure()
        from augforge.checks.yolo.training import train

        train(self.config, images, seed, folder / WEIGHTS_FILE, folder / "training.json")

    def load(self, folder: Path) -> None:
        configure()
        from safetensors.torch import load_file

        from augforge.checks.yolo.inference import Predictor
        from augforge.checks.yolo.model import build_model

        model = build_model(self.model_name, len(self.classes))
        model.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self.predictor = Predictor(model, self.config.size, self.device)

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        return self.predictor(images)


def why_unusable(name: str) -> str | None:
    configure()
    from augforge.checks.yolo.model import build_model

    try:
        head = type(build_model(name, 1).model[-1]).__name__
    except Exception as error:
        return str(error)
    return None if head.endswith("Detect") else f"its head is {head}, not a detector's."
