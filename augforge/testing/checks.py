"""The properties that a check must have."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from augforge import api
from augforge.engine.run import StoredRun
from augforge.execution.local import LocalExecutor
from augforge.images import encode
from augforge.plugin import OptionError, Outline, Table
from augforge.testing.scenes import BOXES, CLASSES, HEIGHT, WIDTH, painted
from augforge.testing.subject import Subject

SPLITS = {"train": 6, "validation": 4, "test": 4}
FLIP = {"albumentations": {"transforms": [{"HorizontalFlip": {"p": 1}}]}}


def small_run(folder: Path, boxes: bool = True) -> StoredRun:
    """With boxes, one training image is a background and one is not annotated."""
    rows = zip(BOXES.labels, BOXES.yolo(WIDTH, HEIGHT), strict=True)
    text = "".join(f"{label} {' '.join(map(str, row))}\n" for label, row in rows)
    for seed, split in enumerate(split for split, count in SPLITS.items() for _ in range(count)):
        (folder / "data" / split).mkdir(parents=True, exist_ok=True)
        (folder / "data" / split / f"{seed}.png").write_bytes(encode(painted(seed, seed % 3, 17 * seed).image, True))
        if boxes and seed:
            (folder / "data" / split / f"{seed}.txt").write_text(text * (seed > 1))
    (folder / "data" / "classes.txt").write_text("\n".join(CLASSES))
    return api.run(
        {"branches": {"original": {}, "flipped": {"steps": [FLIP]}}}, folder / "data", folder / "run", workers=1
    )


class AnyCheck:
    subject: Subject

    def _score(self, run: StoredRun) -> dict[str, Any]:
        check = self.subject.step.build()
        check.prepare(Outline.of(run.manifest["splits"], run.branches, run.classes, run.manifest["has_boxes"], False))
        try:
            with LocalExecutor("cpu", 1) as executor:
                return dict(json.loads(json.dumps(check.score(run.for_checks(executor), "cpu"), allow_nan=False)))
        except Exception as error:
            self.subject.fail("", f"it gave no dict of JSON values without NaN: {type(error).__name__}: {error}")

    def test_the_same_run_gives_the_same_json(self, tmp_path: Path) -> None:
        run = small_run(tmp_path)
        if (first := self._score(run)) != (second := self._score(run)):
            self.subject.fail("", f"two scores of one run differ: {first} and {second}. Seed what it draws.")

    def test_the_dataset_is_not_modified(self, tmp_path: Path) -> None:
        def files() -> dict[Path, bytes]:
            paths = [run.path / "run.json", *(run.path / "dataset").rglob("*")]
            return {path: path.read_bytes() for path in paths if path.is_file()}

        run = small_run(tmp_path)
        before = files()
        self._score(run)
        if files() != before:
            self.subject.fail("", "it changed the run's dataset. Write only under `run.path / 'checks'`.")

    def test_data_without_boxes_is_scored_or_refused_before_the_build(self, tmp_path: Path) -> None:
        try:
            self._score(small_run(tmp_path, boxes=False))
        except OptionError:  # only `prepare` can raise it here
            return

    def test_its_summary_and_section_can_be_shown(self, tmp_path: Path) -> None:
        result, check = self._score(small_run(tmp_path)), self.subject.step.build()
        for method, kinds in (("summary", (str,)), ("section", (str, Table, np.ndarray))):
            parts = getattr(check, method)(result)
            if isinstance(parts, str) or not all(isinstance(part, kinds) for part in parts):
                self.subject.fail(
                    "", f"`{method}` must return a list of {' or '.join(kind.__name__ for kind in kinds)}."
                )
