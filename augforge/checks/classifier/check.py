"""The `classifier` check."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from augforge.cache import cache_dir
from augforge.checks.classifier.task import CNN_SIDE, METHOD, Task, work
from augforge.checks.crops import Crop, background_crops, crop_pixels, object_crops, read_crops
from augforge.checks.features import Features, weights_of
from augforge.checks.jobs import Job, run_jobs
from augforge.checks.outcome import describe, outcome, seed_means
from augforge.checks.trials import Trial, TrialOptions, check_trial_options, trials_of
from augforge.checks.verdict import Resamples, mean_of_known
from augforge.data.records import Record
from augforge.engine.run import Run
from augforge.errors import UserError
from augforge.plugin import Check, OptionError, Outline
from augforge.recipe.schema import version_of
from augforge.seeds import fingerprint

BACKGROUND = "(background)"
BUDGETS = {"probe": (600, 128, 0.003), "cnn": (800, 32, 0.35), "cnn-augmented": (800, 32, 0.4)}  # steps, batch, core s

Cutter = Callable[[Sequence[Record]], list[Crop]]


class ClassifierOptions(TrialOptions):
    model: Literal["probe", "cnn", "cnn-augmented"] = "probe"
    """A linear probe on MobileNetV3 features, or UWCycleGAN's small CNN, without or with its own augmentation."""
    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps, the same in every arm: 600 for the probe, 800 for a CNN."""


class Classifier(Check):
    """Trains a classifier on box crops or labelled images, with and without the augmentation."""

    Options = ClassifierOptions
    libraries = ("torch", "timm")
    example = {"model": "probe", "seeds": 5}

    def prepare(self, outline: Outline) -> None:
        if not (outline.has_boxes or outline.has_labels):
            raise OptionError("it needs boxes or labels, and this data has neither.")
        if not outline.has_boxes and len(outline.classes) < 2:
            raise OptionError("it needs at least two classes of labelled images.")
        check_trial_options(self.options, outline)
        if self.options.model == "probe":
            weights_of("mobilenet")

    def score(self, run: Run, device: str) -> dict[str, Any]:
        classes, cut = _examples(run)
        with trials_of(run, self.options, device) as trials:
            scored = [cut(trial.held_out) for trial in trials]
            crops = [crop for each in scored for crop in each]
            truth = np.array([crop.label for crop in crops], int)
            clean = np.array([not crop.record.leaked for crop in crops], bool)
            if len(set(truth[clean])) < 2:
                raise UserError("the held-out images that did not leak show fewer than two classes.")
            predicted = self._predict(trials, scored, cut, len(classes), device)
        resamples = Resamples([crop.record.group for crop in crops if not crop.record.leaked])

        def recalls(chosen: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
            return {
                arm: np.array([_recalls(truth[chosen], each[chosen], weights, len(classes)) for each in seeds])
                for arm, seeds in predicted.items()
            }

        resampled, supplied = recalls(clean, resamples.weights), recalls(np.ones_like(clean), np.ones((1, len(clean))))
        balanced = [{arm: list(mean_of_known(table)) for arm, table in each.items()} for each in (resampled, supplied)]
        by_class = {
            name: seed_means({arm: table[:, 0, index].tolist() for arm, table in resampled.items()})
            for index, name in enumerate(classes)
        }
        return {
            **outcome("balanced accuracy", balanced[0], balanced[1], resamples, trials, self.options),
            "model": self.options.model,
            "classes": classes,
            "examples": int(clean.sum()),
            "slices": {"exploratory": True, "class": by_class},
            "rows": _mistakes_fixed(crops, truth, *list(predicted.values())[:2]),
            "confusion": {
                arm: _confusion(truth[clean], np.array(seeds)[:, clean], len(classes))
                for arm, seeds in predicted.items()
            },
        }

    def _predict(
        self, trials: list[Trial], scored: list[list[Crop]], cut: Cutter, class_count: int, device: str
    ) -> dict[str, list[np.ndarray]]:
        """Each arm's predictions for each seed, pooled over the folds."""
        model = self.options.model
        steps, batch, cost = BUDGETS[model]
        steps, device_for_training = self.options.steps or steps, "cpu" if model == "probe" else device
        inputs = trials[0].material.folder / "inputs.npy"
        rows: dict[object, tuple[int, Crop]] = {}

        def index(crops: list[Crop]) -> np.ndarray:
            return np.array(
                [rows.setdefault((crop.record.digest, crop.box), (len(rows), crop))[0] for crop in crops], int
            )

        tasks: dict[str, list[list[Task]]] = {arm: [[] for _ in range(self.options.seeds)] for arm in trials[0].arms}
        for trial, held_out in zip(trials, scored, strict=True):
            for arm, records in trial.arms.items():
                # In an order of content, so that names and branches do not change the training.
                if not (crops := cut(sorted(records, key=lambda record: str(record.labelled_picture())))):
                    raise UserError(f'the arm "{arm}" has nothing labelled to train on.')
                shared = model, class_count, steps, batch
                content = fingerprint(
                    METHOD,
                    version_of("torch"),
                    shared,
                    device[:3],
                    [[crop.key for crop in each] for each in (crops, held_out)],
                )
                data = inputs, index(crops), np.array([crop.label for crop in crops]), index(held_out)
                for seed, folds in enumerate(tasks[arm]):
                    folds.append(
                        Task(
                            *shared, seed, device_for_training, *data, cache_dir("classifier") / f"{content}-{seed}.npz"
                        )
                    )
        jobs = [Job(work, task, task.result, steps) for seeds in tasks.values() for folds in seeds for task in folds]
        if not all(job.done for job in jobs):
            _write_inputs(inputs, [crop for _, crop in rows.values()], model, device)
            run_jobs("classifier", jobs, device_for_training, cost, {}, trials[0].material.run.workers)
        return {
            arm: [np.concatenate([np.load(task.result)["predicted"] for task in folds]) for folds in seeds]
            for arm, seeds in tasks.items()
        }

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        return describe(result)


def _examples(run: Run) -> tuple[list[str], Cutter]:
    """The classes to tell apart, and how images become examples of them."""
    if not run.manifest["has_boxes"]:
        return run.classes, lambda records: [Crop(each, None, each.label) for each in records if each.label is not None]
    alone = len(run.classes) == 1

    def examples(record: Record) -> list[Crop]:
        if not record.id and record.boxes is None and record.label is not None:  # a sampler's picture of one object
            return [Crop(record, None, record.label)]
        return [*object_crops([record]), *(background_crops(record, 1) if alone else ())]

    return run.classes + [BACKGROUND] * alone, lambda records: [crop for each in records for crop in examples(each)]


def _write_inputs(path: Path, crops: list[Crop], model: str, device: str) -> None:
    if model == "probe":
        np.save(path, Features("mobilenet", device).of(read_crops(crops), len(crops), "the classifier's examples"))
        return
    pictures = np.lib.format.open_memmap(path, "w+", np.uint8, (len(crops), CNN_SIDE, CNN_SIDE, 3))
    for index, pixels in enumerate(crop_pixels(crops)):
        pictures[index] = Image.fromarray(pixels).resize((CNN_SIDE, CNN_SIDE), Image.Resampling.BILINEAR)
    pictures.flush()


def _recalls(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, class_count: int) -> np.ndarray:
    """(resamples, classes): the share of each class that is recognised, or NaN where it is absent."""
    member = (truth[:, None] == np.arange(class_count)).astype(float)
    with np.errstate(invalid="ignore"):
        return np.asarray(weights @ (member * (truth == predicted)[:, None]) / (weights @ member))


def _mistakes_fixed(
    crops: list[Crop], truth: np.ndarray, baseline: list[np.ndarray], augmented: list[np.ndarray]
) -> dict[str, dict[str, float]]:
    """For each held-out image, how many more of its examples the first arm gets right, over the seeds."""
    gains = (np.array(augmented) == truth).mean(axis=0) - (np.array(baseline) == truth).mean(axis=0)
    totals: dict[str, float] = defaultdict(float)
    for crop, gain in zip(crops, gains.tolist(), strict=True):
        totals[crop.record.columns["id"]] += gain
    leaked = {crop.record.columns["id"]: crop.record.leaked for crop in crops}
    return {key: {"mistakes_fixed": round(total, 3), "leaked": leaked[key]} for key, total in totals.items()}


def _confusion(truth: np.ndarray, predicted: np.ndarray, class_count: int) -> list[list[float]]:
    """Counts by true class (rows) and predicted class, averaged over the seeds."""
    counts = np.bincount((truth * class_count + predicted).ravel(), minlength=class_count**2) / len(predicted)
    return list(counts.reshape(class_count, class_count).round(2).tolist())
