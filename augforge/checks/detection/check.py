"""The `detection` check."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, ClassVar

from pydantic import Field

from augforge.checks.detection.keeping import keep
from augforge.checks.detection.scores import DetectionScores
from augforge.checks.detection.still_found import outputs_and_sources, still_found
from augforge.checks.detection.teachers import teacher_tables, weak_teachers
from augforge.checks.detection.thresholds import at_thresholds
from augforge.plugin import (
    BASELINE,
    Boxes,
    Check,
    ComparisonOptions,
    Detector,
    DetectorTraining,
    Experiment,
    OptionError,
    Outline,
    Record,
    StoredRun,
    UserError,
    Workload,
    assign,
    check_comparison_options,
    class_indices,
    detect,
    experiments_of,
    plural,
    rows_of,
    say,
    train_detectors,
    verdict_result,
    verdict_summary,
)

Trainings = dict[str, list[list[DetectorTraining]]]  # by arm, seed and fold


class DetectionArms(ComparisonOptions):
    classes: list[str] | None = Field(default=None, min_length=1)
    """The verdict and its interval are about these classes only. The detector still learns all of them."""
    still_found: int = Field(default=200, ge=0)
    """Outputs of each branch that the baseline detector is run on, beside their sources."""


class DetectionOptions(DetectionArms):
    detector: str | dict[str, Any] = "ultralytics"
    """A detector plugin, as `name` or `{name: options}`."""


class Detection(Check):
    """Trains any detector plugin with and without the augmentation, and says whether it helped."""

    Options: ClassVar[type[DetectionArms]] = DetectionOptions
    libraries = ("pycocotools",)
    example: ClassVar[Mapping[str, Any]] = {"seeds": 3, "detector": {"ultralytics": {"size": 320}}}

    def detector_options(self) -> dict[str, Any]:
        return {"detector": self.options.detector}

    @property
    def detector(self) -> Detector:
        return self.detectors["detector"]

    def prepare(self, outline: Outline) -> None:
        if not outline.has_boxes:
            raise OptionError("it needs boxes, and this data has none. For labelled images, use `classifier`.")
        check_comparison_options(self.options, outline)
        class_indices(self.options.classes or (), outline.classes)
        self.detector.prepare()

    def score_seconds(self, workload: Workload) -> float | None:
        fit, predict = self.detector.fit_seconds(workload), self.detector.predict_seconds(workload)
        if fit is None or predict is None or self.options.folds:  # each fold builds the recipe again
            return None
        scored = workload.held_out.get(self.options.split, 0) * predict
        still_found = sum(min(rows, self.options.still_found) for rows in workload.branches.values()) * 2 * predict
        trainings = workload.side_by_side(self.options.trainings, fit + scored)
        return workload.reading_seconds + trainings + still_found / workload.cores

    def inputs(self) -> object:
        return self.detector.fingerprint()

    def score(self, run: StoredRun, device: str) -> dict[str, Any]:
        options, classes = self.options, run.classes
        chosen = class_indices(options.classes or (), classes)
        assign(self.detector, classes, run.executor.device)
        with experiments_of(run, options) as experiments:
            self.detector.adapt(experiments[0].dataset.sources)
            trainings = self._trainings(experiments)
            held_out = [record for experiment in experiments for record in experiment.held_out]
            DetectionScores.require_objects(held_out, classes, chosen)
            by_seed = [each for seed in range(options.seeds) for arm in trainings.values() for each in arm[seed]]
            self._warn_of_weak_teachers(run, trainings[BASELINE], experiments[0], len(by_seed))
            train_detectors(run.executor, by_seed, self.plugin_name)
            scored = {each: fold.held_out for each, fold in zip(by_seed, cycle(experiments))}
            found = dict(zip(scored, detect(run.executor, list(scored.items())), strict=True))
            detections = {arm: [_pooled(found, folds) for folds in seeds] for arm, seeds in trainings.items()}
            details = (scores := DetectionScores(held_out, detections, classes, chosen)).details()
            baseline = trainings[BASELINE][0][0]
            branches, rows = self._still_found(run, baseline, details["thresholds"][BASELINE][0], experiments[0])
            return {
                **verdict_result("detector", "mAP50", scores.map50, experiments, options, classes=chosen),
                **details,
                **({"caveat": self.detector.caveat} if self.detector.caveat else {}),
                "still_found": branches,
                "training": {"detector": self.detector.plugin_name, **self.detector.fingerprint()},
                "files": keep(run.path, self.plugin_name, trainings, scored, found),
                "rows": rows
                | {row.row_id: {"scored": True, "leaked": each.leaked} for each in held_out for row in rows_of(each)},
            }

    def _warn_of_weak_teachers(
        self, run: StoredRun, seeds: list[list[DetectorTraining]], first_fold: Experiment, count: int
    ) -> None:
        """From the first round of trainings, so that the user can stop before the others. They are cached for later."""
        cores, teachers = run.executor.cores, teacher_tables(run)
        if teachers and count > cores and not self.options.folds:  # a fold has its own teachers
            train_detectors(run.executor, first := [folds[0] for folds in seeds[:cores]], self.plugin_name)
            found = detect(run.executor, [(each, first_fold.held_out) for each in first])
            baseline = at_thresholds(first_fold.held_out, {BASELINE: found}, run.classes)["precision_recall"][BASELINE]
            for warning in weak_teachers(teachers, baseline):
                say(warning)

    def _trainings(self, experiments: Sequence[Experiment]) -> Trainings:
        """Images that are not annotated are neither trained on nor scored."""
        for experiment in experiments:
            experiment.held_out = [record for record in experiment.held_out if record.boxes is not None]
            experiment.arms = {arm: self._usable(arm, records) for arm, records in experiment.arms.items()}
        return {
            arm: [
                [DetectorTraining(self.detector, experiment.arms[arm], seed) for experiment in experiments]
                for seed in range(self.options.seeds)
            ]
            for arm in experiments[0].arms
        }

    def _usable(self, arm: str, records: Sequence[Record]) -> list[Record]:
        usable = [record for record in records if self.detector.can_train_on(record.boxes)]
        if not any(record.boxes for record in usable):
            raise UserError(f'the arm "{arm}" has no box to train on.')
        not_annotated = sum(record.boxes is None for record in records)
        for count, why in (
            (not_annotated, "not annotated"),
            (len(records) - len(usable) - not_annotated, "with a crowd region"),
        ):
            if count:
                say(f"note: the arm {arm} has {plural(count, 'image')} {why}, which it cannot train on.")
        return usable

    def _still_found(
        self, run: StoredRun, baseline: DetectorTraining, threshold: float, experiment: Experiment
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each branch's scores, and values for single rows."""
        pairs = outputs_and_sources(experiment.dataset, self.options.still_found)
        found = iter(detect(run.executor, [(baseline, records) for pair in pairs.values() for records in pair]))
        branches: dict[str, Any] = {}
        rows: dict[str, Any] = {}
        for branch, pair in pairs.items():
            branches[branch], lost = still_found(pair, (next(found), next(found)), len(run.classes), threshold)
            if not self.options.folds:  # a fold's outputs are not the run's
                rows |= {key: {"objects_lost": count} for key, count in lost.items()}
        return branches, rows

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        strict = ", ".join(f"{arm} {score:.3f}" for arm, score in result["overall"]["mAP50-95"].items())
        scope = " for all classes" if "about_classes" in result else ""
        found = [
            f"In {branch}, the baseline detector finds {each['outputs']['recall']:.0%} of the objects; "
            f"in their sources, {each['sources']['recall']:.0%} (from confidence {each['threshold']:.3g}, its best F1)."
            for branch, each in result["still_found"].items()
        ]
        return [
            *verdict_summary(result),
            f"mAP50-95{scope}: {strict}. checks.json has scores by class, size and look.",
            *found,
        ]


def _pooled(found: Mapping[DetectorTraining, list[Boxes]], folds: Sequence[DetectorTraining]) -> list[Boxes]:
    return [boxes for training in folds for boxes in found[training]]
