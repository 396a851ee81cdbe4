"""The `classifier` check."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field

from augforge.checks.classifier.config import CNN_SIDE, RESULT_FILE, ClassifierTraining
from augforge.plugin import (
    CacheEntry,
    Check,
    ComparisonOptions,
    Crop,
    Executor,
    Experiment,
    Features,
    OptionError,
    Outline,
    Record,
    StoredRun,
    UserError,
    Workload,
    background_crops,
    check_comparison_options,
    crop_pixels,
    experiments_of,
    feature_weights,
    fill_cache,
    fingerprint,
    missing_entries,
    nanmean,
    object_crops,
    plugin_digest,
    plural,
    read_crops,
    say,
    seed_means,
    verdict_result,
    verdict_summary,
    version_of,
)

BACKGROUND = "(background)"
BUDGETS = {"probe": (600, 128), "cnn": (800, 32), "cnn-augmented": (800, 32)}  # steps, batch
CNN_GIGABYTES = 2
FEATURES_S, STEP_S = 0.006, {"probe": 0.001, "cnn": 0.15, "cnn-augmented": 0.17}

Cutter = Callable[[Sequence[Record]], list[Crop]]


class ClassifierOptions(ComparisonOptions):
    model: Literal["probe", "cnn", "cnn-augmented"] = "probe"
    """A linear probe on MobileNetV3 features, or UWCycleGAN's small CNN, without or with its own augmentation."""
    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps, the same in every arm: 600 for the probe, 800 for a CNN."""
    added_images: int | None = Field(default=None, ge=1)
    """Of the images that an arm adds to the baseline's, use a sample of this many, or as many as the baseline has."""

    def for_quick_run(self) -> Self:
        return self.at_most(seeds=3, steps=300, added_images=1000)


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
        check_comparison_options(self.options, outline)
        if self.options.model == "probe":
            feature_weights("mobilenet")

    def score_seconds(self, workload: Workload) -> float | None:
        options = self.options
        if options.folds:  # each builds the recipe again
            return None
        images = min(workload.rows, workload.images + max(options.added_images or workload.rows, workload.images))
        crops = images * (max(workload.objects_an_image, 1) + (len(workload.objects) == 1))
        training = (options.steps or BUDGETS[options.model][0]) * STEP_S[options.model]
        inputs = crops * FEATURES_S / workload.cores if options.model == "probe" else 0
        return workload.reading_seconds + inputs + workload.side_by_side(options.trainings, training)

    def score(self, run: StoredRun, device: str) -> dict[str, Any]:
        classes, cut = _examples(run)
        with experiments_of(run, self.options) as experiments:
            scored = [cut(experiment.held_out) for experiment in experiments]
            crops = [crop for each in scored for crop in each]
            truth = np.array([crop.label for crop in crops], int)
            clean = np.array([not crop.record.leaked for crop in crops], bool)
            if len(set(truth[clean])) < 2:
                raise UserError("the held-out images that did not leak show fewer than two classes.")
            predicted = self._predict(run.executor, experiments, scored, cut, len(classes), device)
        positions = {record: index for index, record in enumerate(dict.fromkeys(crop.record for crop in crops))}
        image_of = [positions[crop.record] for crop in crops]
        for experiment in experiments:  # an image without an example is not scored
            experiment.held_out = [record for record in experiment.held_out if record in positions]

        def recalls(weights: np.ndarray) -> dict[str, np.ndarray]:
            return {
                arm: np.array([_recalls(truth, each, weights, len(classes)) for each in seeds])
                for arm, seeds in predicted.items()
            }

        def balanced_accuracy(weights: np.ndarray) -> dict[str, list[np.ndarray]]:
            return {arm: list(nanmean(table)) for arm, table in recalls(weights[:, image_of]).items()}

        by_arm, chance = recalls(clean[None].astype(float)), 1 / len(set(truth[clean]))
        by_class = {
            name: seed_means({arm: table[:, 0, index].tolist() for arm, table in by_arm.items()})
            for index, name in enumerate(classes)
        }
        return {
            **verdict_result("classifier", "balanced accuracy", balanced_accuracy, experiments, self.options, chance),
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
        self,
        executor: Executor,
        experiments: list[Experiment],
        scored: list[list[Crop]],
        cut: Cutter,
        class_count: int,
        device: str,
    ) -> dict[str, list[np.ndarray]]:
        """Each arm's predictions for each seed, pooled over the folds."""
        model = self.options.model
        steps, batch = self.options.steps or BUDGETS[model][0], BUDGETS[model][1]
        settings = model, class_count, steps, batch
        code = [plugin_digest(type(self)), [version_of(name) for name in self.libraries], executor.device]
        gpu = 0 if model == "probe" else executor.gpu_share(CNN_GIGABYTES)
        inputs = experiments[0].dataset.folder / "inputs.npy"
        rows: dict[object, tuple[int, Crop]] = {}

        def index(crops: list[Crop]) -> np.ndarray:
            return np.array(
                [rows.setdefault((crop.record.digest, crop.box), (len(rows), crop))[0] for crop in crops], int
            )

        entries: dict[str, list[list[CacheEntry]]] = {
            arm: [[] for _ in range(self.options.seeds)] for arm in experiments[0].arms
        }
        for experiment, held_out in zip(experiments, scored, strict=True):
            baseline = next(iter(experiment.arms.values()))
            for arm, records in experiment.arms.items():
                if not (crops := cut(_with_fewer_added(records, baseline, self.options.added_images))):
                    raise UserError(f'the arm "{arm}" has nothing labelled to train on.')
                key = fingerprint(code, settings, [[crop.key for crop in each] for each in (crops, held_out)])
                data = inputs, index(crops), np.array([crop.label for crop in crops]), index(held_out)
                for seed, folds in enumerate(entries[arm]):
                    train = partial(_train, ClassifierTraining(*settings, seed, *data))
                    folds.append(
                        CacheEntry(f"{key}-{seed}", train, "classifier", executor.training_cores, gpu, isolated=True)
                    )
        wanted = [entry for seeds in entries.values() for folds in seeds for entry in folds]
        if missing := missing_entries(wanted):
            _write_inputs(inputs, [crop for _, crop in rows.values()], model, device)
            cached = len({entry.key for entry in wanted}) - len(missing)
            say(f"classifier: {plural(len(missing), 'training')} of {plural(steps, 'step')}; {cached} cached.")
            fill_cache(executor, missing, "classifier: training")
        return {
            arm: [
                np.concatenate([np.load(each.folder / RESULT_FILE)["predicted"] for each in folds]) for folds in seeds
            ]
            for arm, seeds in entries.items()
        }

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        return verdict_summary(result)


def _train(training: ClassifierTraining, folder: Path, device: str) -> None:
    from augforge.checks.classifier.training import train_and_predict

    train_and_predict(training, folder, "cpu" if training.model == "probe" else device)


def _examples(run: StoredRun) -> tuple[list[str], Cutter]:
    """The classes to tell apart, and how images become examples of them."""
    if not run.manifest["has_boxes"]:
        return run.classes, lambda records: [Crop(each, None, each.label) for each in records if each.label is not None]
    alone = len(run.classes) == 1

    def examples(record: Record) -> list[Crop]:
        if not record.id and record.boxes is None and record.label is not None:  # a sampler's picture of one object
            return [Crop(record, None, record.label)]
        return [*object_crops([record]), *(background_crops(record, 1) if alone else ())]

    return run.classes + [BACKGROUND] * alone, lambda records: [crop for each in records for crop in examples(each)]


def _with_fewer_added(arm: Sequence[Record], baseline: Sequence[Record], limit: int | None) -> Sequence[Record]:
    """The sample is repeated, so that the added images keep their share of the batches."""
    known = {record.digest for record in baseline}
    added = [record for record in arm if record.digest not in known]
    if limit is None or len(added) <= (limit := max(limit, len(baseline))):
        return arm
    sample = sorted(added, key=lambda record: record.digest)[:limit]
    return [*(record for record in arm if record.digest in known), *islice(cycle(sample), len(added))]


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
        totals[crop.record.row_id] += gain
    leaked = {crop.record.row_id: crop.record.leaked for crop in crops}
    return {key: {"mistakes_fixed": round(total, 3), "leaked": leaked[key]} for key, total in totals.items()}


def _confusion(truth: np.ndarray, predicted: np.ndarray, class_count: int) -> list[list[float]]:
    """Counts by true class (rows) and predicted class, averaged over the seeds."""
    counts = np.bincount((truth * class_count + predicted).ravel(), minlength=class_count**2) / len(predicted)
    return list(counts.reshape(class_count, class_count).round(2).tolist())
