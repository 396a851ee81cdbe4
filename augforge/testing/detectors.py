"""The properties that a detector must have."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from augforge.plugin import Boxes, Detector, Record, Sample, assign, predict_checked, run_isolated, save_sample
from augforge.recipe.steps import Step
from augforge.testing.scenes import CLASSES, odd_sizes, painted, water
from augforge.testing.subject import Subject

SCENES = [painted(seed).image for seed in range(100, 104)]
SURE = 3  # the most confident detections, one for each painted object


def _detector(step: Step) -> Detector:
    assign(detector := step.build(), CLASSES, "cpu")
    return detector


def _fit_and_predict(step: Step, folder: Path) -> dict[str, list[Boxes] | str]:
    """All the work, in one worker, as the check would do it. An error's text stands in for its predictions."""
    samples = [*(painted(seed) for seed in range(12)), Sample(water(50), boxes=Boxes([], []))]
    records = [save_sample(each, folder) for each in samples]
    first, second = (_fitted(step, records, Path(tempfile.mkdtemp(dir=folder))) for _ in range(2))
    wanted = {
        "together": (first, [SCENES]),
        "singly": (first, [[image] for image in SCENES]),
        "again": (second, [SCENES]),
        "doubled": (
            first,
            [[cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST) for image in SCENES]],
        ),
        "odd": (first, [[each.image for each in odd_sizes()]]),
    }
    results: dict[str, list[Boxes] | str] = {}
    for name, (trained, batches) in wanted.items():
        try:
            (detector := _detector(step)).load(trained)
            results[name] = [boxes for batch in batches for boxes in predict_checked(detector, batch)]
        except Exception as error:
            results[name] = f"{type(error).__name__}: {error}"
    return results


def _fitted(step: Step, records: Sequence[Record], folder: Path) -> Path:
    _detector(step).fit(records, 0, folder)
    return folder


class AnyDetector:
    subject: Subject
    results: dict[str, list[Boxes] | str]

    def _predictions(self, name: str, when: str) -> list[Boxes]:
        if not hasattr(self, "results"):
            _detector(self.subject.step).prepare()
            type(self).results = run_isolated(
                partial(_fit_and_predict, self.subject.step, Path(self.subject.folder.name))
            )
        if isinstance(found := self.results[name], str):
            self.subject.fail("", f"it failed {when}: {found}")
        return found

    def _same(self, name: str, when: str, fault: str) -> None:
        for first, second in zip(
            self._predictions("together", "to predict"), self._predictions(name, when), strict=True
        ):
            scores = [each[:SURE].column("scores") for each in (first, second)]
            if len(scores[0]) != len(scores[1]) or not np.allclose(scores[0], scores[1], rtol=1e-3, atol=1e-6):
                self.subject.fail("", fault)

    def test_a_fresh_instance_predicts_scored_boxes_from_what_fit_saved(self) -> None:
        if not any(self._predictions("together", "to load its fit and predict")):
            self.subject.fail("", "it found nothing at all. Keep faint detections too, down to a score of about 0.001.")

    def test_the_same_images_and_seed_give_the_same_model(self) -> None:
        self._same("again", "after a second fit", "two fits differ. Take all randomness from `seed`.")

    def test_the_batch_size_changes_no_prediction(self) -> None:
        self._same("singly", "on one image", "an image's detections changed with its batch.")

    def test_boxes_are_in_the_pixels_of_the_image(self) -> None:
        def reach(name: str) -> float:
            return max(float(boxes.xyxy.max(initial=0)) for boxes in self._predictions(name, "to predict"))

        if not 1.5 < reach("doubled") / max(reach("together"), 1e-9) < 2.7:
            self.subject.fail("", "its boxes did not grow with the image. Scale them back to the image that was given.")

    def test_images_of_any_size_share_a_batch(self) -> None:
        self._predictions("odd", "on a batch of tiny and narrow images")
