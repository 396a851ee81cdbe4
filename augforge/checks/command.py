"""The `command` detector."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augforge.checks.script_progress import wait_showing_progress
from augforge.checks.yolo.environment import worker_environment
from augforge.plugin import (
    Boxes,
    Detector,
    ExportedImage,
    OptionError,
    Options,
    Record,
    UserError,
    digest,
    encode,
    export_records,
    read_predictions,
)

STAND_IN_VALIDATION = 8  # training images. Trainers insist on such a split, and must not choose weights on the real one
LINES_SHOWN = 20


class CommandOptions(Options):
    format: str = "yolo"
    """The export format that your script trains on."""
    arguments: list[str] = []
    """More arguments for your script, after augforge's own."""


class Command(Detector):
    """Your own training script, which `--script` names."""

    Options = CommandOptions
    caveat = "That the arms were trained equally rests on your script."

    def prepare(self) -> None:
        if not self.script:
            raise OptionError(
                "a recipe cannot name a program to run. Give yours on the command line: --script train.py"
            )
        if not self.script.is_file():
            raise UserError(f"--script {self.script}: no such file.")
        if self.script.suffix != ".py" and not os.access(self.script, os.X_OK):
            raise UserError(f"--script {self.script} is neither a .py file nor executable.")

    def fingerprint(self) -> dict[str, Any]:
        return {**super().fingerprint(), "script": self.script and digest(self.script.read_bytes())}

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        (model := folder / "model").mkdir()
        with tempfile.TemporaryDirectory() as work:
            splits = {"train": images, "validation": images[:STAND_IN_VALIDATION]}
            data = export_records(splits, self.classes, self.options.format, Path(work, "data"))
            self._call(["train", "--data", data, "--model", model, "--seed", seed], folder / "train.log")

    def load(self, folder: Path) -> None:
        self.model = folder / "model"

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        return self.predict_all(images)

    def predict_all(self, images: Iterable[np.ndarray]) -> list[Boxes]:
        with tempfile.TemporaryDirectory() as work:
            for folder in (inputs := Path(work, "images"), out := Path(work, "predictions")):
                folder.mkdir()
            files = []
            for number, image in enumerate(images, 1):  # so that a name is a COCO image_id too
                (path := inputs / f"{number}.png").write_bytes(encode(image, lossless=True))
                record = Record(path.name, str(path), "", image.shape[1], image.shape[0], None, None)
                files.append(ExportedImage("", number, path.stem, record))
            # A copy, so that what the script writes beside its weights cannot spoil the cached training.
            model = shutil.copytree(self.model, Path(work, "model"))
            self._call(["predict", "--model", model, "--images", inputs, "--out", out], Path(work, "predict.log"))
            return read_predictions(out, files, len(self.classes))

    def _call(self, arguments: list[object], log: Path) -> None:
        assert self.script
        with self.script.open("rb") as file:
            names_interpreter = file.read(2) == b"#!" and os.access(self.script, os.X_OK)
        program = [self.script] if names_interpreter or self.script.suffix != ".py" else [sys.executable, self.script]
        command = [*map(str, (*program, *arguments, "--device", self.device)), *self.options.arguments]
        # This worker may have trained a teacher, whose settings are not the script's.
        environment = dict(os.environ.items() - worker_environment().items())
        environment["PYTHONUNBUFFERED"] = "1"  # or its progress would reach the log only at its end
        with (
            log.open("wb") as output,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment) as done,
        ):
            if arguments[0] == "train":
                wait_showing_progress(done, log)
        if done.returncode:
            last = "\n".join(log.read_text("utf-8", "replace").splitlines()[-LINES_SHOWN:])
            raise UserError(f"{self.script.name} {arguments[0]} ended with status {done.returncode}:\n{last}")
