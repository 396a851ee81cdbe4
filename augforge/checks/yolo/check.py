"""The `yolo` check."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from augforge.cache import holds_arrays, is_whole
from augforge.checks.jobs import Job, run_jobs
from augforge.checks.outcome import describe, outcome
from augforge.checks.trials import BASELINE, Trial, TrialOptions, check_trial_options, trials_of
from augforge.checks.verdict import Resamples, mean_of_known
from augforge.checks.weights import MOBILENET
from augforge.checks.yolo.keeping import keep
from augforge.checks.yolo.precision import Matches
from augforge.checks.yolo.slices import sliced
from augforge.checks.yolo.still_found import outputs_and_sources, still_found
from augforge.checks.yolo.task import (
    DEFAULT_MODEL,
    DEFAULT_RATE,
    Schedule,
    Task,
    budget_for,
    require_ultralytics,
    try_model,
    ultralytics_version,
    work,
    worker_environment,
)
from augforge.data.records import Record
from augforge.engine.executor import process_pool
from augforge.engine.run import Run
from augforge.errors import UserError, plural
from augforge.plugin import Check, OptionError, Outline, hub_weights
from augforge.progress import say
from augforge.seeds import digest

CORE_S_PER_PIXEL = 0.55e-6  # of a training step of the default model; only for the first estimate


class YoloOptions(TrialOptions):
    model: str = DEFAULT_MODEL
    """mobilenet is Ultralytics' detector on an ImageNet backbone. Or any Ultralytics .pt file or .yaml."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """Image side in pixels: 192 on a CPU, 416 on a GPU."""
    batch: int | None = Field(default=None, ge=2)
    """Images a step: 16."""
    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps, the same in every arm: 1,200 on a CPU, 4,000 on a GPU."""
    lr: float = Field(default=DEFAULT_RATE, gt=0, le=1)
    """AdamW's peak learning rate."""
    online_augmentation: bool = True
    """Ultralytics' own mosaic, flips, scaling and colour shifts, in every arm or in none."""
    still_found: int = Field(default=200, ge=0)
    """Outputs of each branch that the baseline detector is run on, beside their sources."""


class Yolo(Check):
    """Trains a detector with and without the augmentation, and says whether it helped."""

    Options = YoloOptions
    libraries = ("torch", "timm")
    example = {"seeds": 3}

    def prepare(self, outline: Outline) -> None:
        require_ultralytics()
        if not outline.has_boxes:
            raise OptionError("it needs boxes, and this data has none. For labelled images, use `classifier`.")
        check_trial_options(self.options, outline)
        model = self.options.model
        if model == DEFAULT_MODEL:
            hub_weights(MOBILENET)
            return
        if not model.endswith((".yaml", ".yml")) and not (model.endswith(".pt") and Path(model).is_file()):
            raise OptionError(
                f'no file "{model}". Give {DEFAULT_MODEL}, a .yaml, or a .pt that you have downloaded.', ("model",)
            )
        with process_pool(1, worker_environment()) as pool:
            if fault := pool.submit(try_model, self._model).result():
                raise OptionError(f"Ultralytics cannot use it: {fault}", ("model",))

    @property
    def _model(self) -> str:
        path = Path(self.options.model)
        return str(path.resolve()) if path.suffix and path.is_file() else str(self.options.model)

    def inputs(self) -> str:
        return f"{ultralytics_version()}:{self._model_digest()}"

    def _model_digest(self) -> str:
        path = Path(self._model)
        # A .yaml's name holds its scale: yolo11n.yaml and yolo11s.yaml may have one content.
        return f"{path.name}:{digest(path.read_bytes())}" if path.is_absolute() else self._model

    def score(self, run: Run, device: str) -> dict[str, Any]:
        options = self.options
        schedule = Schedule(
            self._model,
            self._model_digest(),
            len(run.classes),
            lr=options.lr,
            online_augmentation=options.online_augmentation,
            device=device,
            **budget_for(device, size=options.size, batch=options.batch, steps=options.steps),
        )
        with trials_of(run, options, device) as trials:
            tasks = _tasks(trials, schedule, options.seeds)
            held_out = [record for trial in trials for record in trial.held_out]
            clean = np.array([not record.leaked for record in held_out], bool)
            if not any(record.boxes for record in held_out if not record.leaked):
                raise UserError("no held-out image that did not leak has a box to score.")
            pairs = outputs_and_sources(trials[0].material, options.still_found)
            finder = tasks[BASELINE][0][0]
            finder.targets[:0] = [records for pair in pairs.values() for records in pair]
            self._train(tasks, schedule, run.workers)
            matches = {
                arm: [Matches(held_out, _pooled_detections(folds), len(run.classes)) for folds in seeds]
                for arm, seeds in tasks.items()
            }
            found = {branch: still_found(finder, pair) for branch, pair in pairs.items()}
            rows: dict[str, Any] = {
                record.columns["id"]: {"scored": True, "leaked": record.leaked} for record in held_out
            }
            if not options.folds:  # a fold's outputs are not the run's
                rows |= {key: {"objects_lost": count} for _, lost in found.values() for key, count in lost.items()}
            return {
                **self._outcome(matches, held_out, clean, trials),
                **sliced(matches, held_out, clean, run.classes),
                "still_found": {branch: scores for branch, (scores, _) in found.items()},
                "training": {key: value for key, value in asdict(schedule).items() if key != "model_digest"}
                | {"model": options.model},
                "files": keep(run, tasks),
                "rows": rows,
            }

    def _train(self, tasks: dict[str, list[list[Task]]], schedule: Schedule, workers: int | None) -> None:
        jobs = []
        for seed in range(self.options.seeds):
            for task in (task for seeds in tasks.values() for task in seeds[seed]):
                wanted = [task.detections_file(records) for records in task.targets]
                missing = next((path for path in reversed(wanted) if not holds_arrays(path)), task.folder)
                jobs.append(Job(work, task, missing, 0 if is_whole(task.folder) else schedule.steps))
        cost = CORE_S_PER_PIXEL * schedule.batch * schedule.size**2 if schedule.model == DEFAULT_MODEL else None
        run_jobs("yolo", jobs, schedule.device, cost, worker_environment(), workers)

    def _outcome(
        self, matches: dict[str, list[Matches]], held_out: list[Record], clean: np.ndarray, trials: list[Trial]
    ) -> dict[str, Any]:
        resamples = Resamples([record.group for record in held_out if not record.leaked])
        weights = np.zeros((len(resamples.weights), len(held_out)), np.float32)
        weights[:, clean] = resamples.weights

        def scores(weights: np.ndarray) -> dict[str, list[np.ndarray]]:
            return {arm: [mean_of_known(each.precision(weights)) for each in seeds] for arm, seeds in matches.items()}

        return outcome("mAP50", scores(weights), scores(np.ones((1, len(held_out)))), resamples, trials, self.options)

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        strict = ", ".join(f"{arm} {score:.3f}" for arm, score in result["overall"]["mAP50-95"].items())
        found = [
            f"In {branch}, the baseline detector finds {each['outputs']['recall']:.0%} of the objects; "
            f"in their sources, {each['sources']['recall']:.0%}."
            for branch, each in result["still_found"].items()
        ]
        return [*describe(result), f"mAP50-95: {strict}. checks.json has scores by class, size and look.", *found]


def _tasks(trials: list[Trial], schedule: Schedule, seeds: int) -> dict[str, list[list[Task]]]:
    """By arm, seed and fold. Images that are not annotated are neither trained on nor scored."""
    for trial in trials:
        trial.held_out = [record for record in trial.held_out if record.boxes is not None]
        for arm, records in trial.arms.items():
            if not any(record.boxes for record in records):
                raise UserError(f'the arm "{arm}" has no box to train on.')
            if unused := sum(record.boxes is None for record in records):
                say(f"note: the arm {arm} has {plural(unused, 'image')} not annotated, which it cannot train on.")
            # In an order of content, so that names and branches do not change the training.
            trial.arms[arm] = sorted(
                (each for each in records if each.boxes is not None), key=lambda each: str(each.labelled_picture())
            )
    return {
        arm: [[Task(schedule, seed, trial.arms[arm], [trial.held_out]) for trial in trials] for seed in range(seeds)]
        for arm in trials[0].arms
    }


def _pooled_detections(folds: list[Task]) -> np.ndarray:
    parts, offset = [], 0
    for task in folds:
        parts.append(np.load(task.detections_file(task.targets[-1])))
        parts[-1][:, 0] += offset
        offset += len(task.targets[-1])
    return np.concatenate(parts)
