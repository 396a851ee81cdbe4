"""The properties that an augmenter must have."""

import pickle
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from safetensors.numpy import load_file

from augforge.boxes import Boxes
from augforge.engine.box_filter import FULLY_VISIBLE
from augforge.engine.calling import call
from augforge.engine.fit_folder import STATE_FILE
from augforge.errors import UserError
from augforge.plugin import run_isolated
from augforge.sample import Sample
from augforge.testing.scenes import BOXES, CLASSES, WIDTH, odd_sizes, painted, trace_of
from augforge.testing.subject import Subject, alike, draw_of, outputs, outputs_of_step

SEEDS = range(8)
# Like a fit's training images, and then new ones without annotations, for the steps that label or filter those.
SCENES = [painted(seed) if seed < 4 else Sample(painted(100 + seed).image) for seed in SEEDS]


class Cases:
    subject: Subject

    def _singly(self, augmenter: object, scenes: Sequence[Sample] = SCENES) -> list[Sample]:
        return [outputs(augmenter, [scene], [seed])[0] for scene, seed in zip(scenes, SEEDS, strict=True)]

    def _same(self, case: str, fault: str, first: Sequence[Sample], second: Sequence[Sample], rounding: bool) -> None:
        for one, other in zip(first, second, strict=True):
            if not alike(one, other, rounding):
                self.subject.fail(case, fault, one_output=one, the_other=other)

    def _repeats(self, augmenter: object, scenes: Sequence[Sample] = SCENES) -> None:
        fault = "one seed gave two outputs. Take all randomness from `draw.rng`, and keep no state between calls."
        self._same("same-seed", fault, self._singly(augmenter, scenes), self._singly(augmenter, scenes), False)

    @contextmanager
    def _must_work(self, when: str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            self.subject.fail("", f"it failed {when}: {type(error).__name__}: {error}")


class AnyAugmenter(Cases):
    def test_the_same_seed_gives_the_same_output(self) -> None:
        self._repeats(self.subject.fresh())

    def test_different_seeds_give_different_outputs(self) -> None:
        augmenter = self.subject.fresh()
        first, *others = (outputs(augmenter, SCENES[:1], [seed])[0] for seed in range(24))
        if (varies := not all(alike(first, other) for other in others)) != self.subject.random:
            fault = "it was declared with random=False, but seeds differ."
            remedy = "24 seeds gave one output. Draw from `draw.rng` or, if it is not random, pass random=False."
            self.subject.fail("", fault if varies else remedy)

    def test_global_random_state_is_neither_used_nor_changed(self) -> None:
        import torch

        def states() -> dict[str, bytes]:
            both = {"random": pickle.dumps(random.getstate()), "numpy.random": pickle.dumps(np.random.get_state())}
            return both | {"torch": torch.get_rng_state().numpy().tobytes()}

        augmenter, results = self.subject.fresh(), []
        for seed in (1001, 1002):
            for reseed in (random.seed, np.random.seed, torch.manual_seed):
                reseed(seed)
            before = states()
            results.append(self._singly(augmenter))
            if changed := [name for name, state in states().items() if state != before[name]]:
                self.subject.fail("", f"it used or seeded the global generator of {changed[0]}. Use `draw.rng`.")
        self._same(
            "global-state", "its output depends on a global generator. Use `draw.rng`.", results[0], results[1], False
        )

    def test_the_batch_size_changes_nothing(self) -> None:
        fault = "an output changed with its batch. Make each image's choices from its own draw and pixels alone."
        together = outputs(self.subject.fresh(), SCENES, SEEDS)
        self._same("batch", fault, self._singly(self.subject.fresh()), together, True)

    def test_it_survives_the_trip_to_a_worker(self) -> None:
        here = outputs(self.subject.fresh(), SCENES, SEEDS)
        with self._must_work("on its way to a worker process, or in it"):
            there = run_isolated(partial(outputs_of_step, self.subject.step, SCENES, SEEDS))
        self._same(
            "worker",
            "it gave another output in a worker. It may depend on only its options and fit.",
            here,
            there,
            True,
        )


class Sourced(Cases):
    """For augmenters that change a source."""

    def _objects(self) -> Iterator[tuple[int, Sample, np.ndarray | None, Boxes]]:
        """Each object's label, an output, where its pixels went, and the boxes that hold just those."""
        augmenter = self.subject.fresh()
        self._repeats(augmenter, list(map(painted, SEEDS)))  # or its noise would be taken for an object
        for seed in SEEDS:
            for index, label in enumerate(BOXES.labels.tolist()):
                variants = [painted(seed, index, shade, corners) for corners in (False, True) for shade in (235, 20)]
                made = [outputs(augmenter, [variant], [seed])[0] for variant in variants]
                if len({each.image.shape for each in made}) > 1:
                    self.subject.fail("", "its output's size depends on the pixels, so its objects cannot be traced.")
                # Strict for what a box must hold, and lenient for what it may: fog can fade one end of an object.
                inner, outer, boxes = trace_of(made[0], made[1], 0.4), trace_of(made[2], made[3], 0.02), made[0].boxes
                assert boxes is not None
                slack = self.subject.tolerance * max(1, made[0].width / WIDTH)
                if inner is None or outer is None or (inner[2:] - inner[:2]).min() <= 2 * slack:
                    yield label, made[0], outer, boxes  # little or nothing of it is left
                    continue
                # A box may hold the inscribed ellipse, the corners, or anything between.
                inward = np.array([1, 1, -1, -1])
                fits = ((inner - boxes.xyxy) * inward >= -slack) & ((boxes.xyxy - outer) * inward >= -slack)
                yield label, made[0], inner, boxes[fits.all(axis=1)] if fits.all(axis=1).any() else Boxes([], [])

    def test_boxes_follow_the_pixels(self) -> None:
        for label, output, place, boxes in self._objects():
            own = boxes[boxes.labels == label]
            if place is None and own and own.visible.max() >= FULLY_VISIBLE:
                fault = f"the {CLASSES[label]} can no longer be seen, but it kept its box."
            elif (
                place is not None
                and not boxes
                and np.ptp(place.reshape(2, 2), axis=0).min() > 2 * self.subject.tolerance
            ):
                fault = f"the {CLASSES[label]} is now at {place.tolist()}, and no box holds it there."
            else:
                continue
            found = {} if place is None else {"where_it_is": output.with_boxes(Boxes([place], [label]))}
            self.subject.fail(
                "boxes", f"{fault} Move each box with its pixels.", given=painted(), returned=output, **found
            )

    def test_labels_stay_with_their_boxes(self) -> None:
        for label, output, _, boxes in self._objects():
            if len(boxes) == 1 and boxes is not output.boxes and boxes.labels[0] != label:
                fault = f"the {CLASSES[label]}'s box now says {CLASSES[boxes.labels[0]]}. Index a Boxes as a whole."
                self.subject.fail("labels", fault, given=painted(), returned=output)
            if output.label != SCENES[0].label:
                self.subject.fail("", "it changed the image's own label.")

    def test_scores_and_crowd_flags_stay_with_their_boxes(self) -> None:
        marked = BOXES.replace(scores=[0.25, np.nan, 0.75], crowd=[False, True, False])
        samples = [painted(seed).with_boxes(marked) for seed in SEEDS]
        with self._must_work("on boxes with scores and crowd flags"):
            made = [each.boxes for each in outputs(self.subject.fresh(), samples, SEEDS) if each.boxes]
        for boxes in (each[each.ids < len(marked)] for each in made):
            same = marked[np.argsort(marked.labels)][boxes.labels]  # each object has a class of its own
            if not all(
                np.array_equal(boxes.column(name), same.column(name), equal_nan=True) for name in ("scores", "crowd")
            ):
                self.subject.fail("", "a score or a crowd flag moved to another box. Index a Boxes as a whole.")

    def test_the_input_is_not_modified(self) -> None:
        augmenter = self.subject.fresh()
        for seed in SEEDS:
            call(augmenter, [given := painted(seed)], [draw_of(seed)])
            if not alike(given, painted(seed)):
                self.subject.fail("input", "it wrote into its input. Copy first.", before=painted(seed), after=given)

    def test_empty_and_unannotated_samples_work(self) -> None:
        augmenter = self.subject.fresh()
        for what, boxes in (
            ("a background, whose boxes are empty", Boxes([], [])),
            ("a sample whose boxes are None", None),
        ):
            with self._must_work(f"on {what}"):
                outputs(augmenter, [replace(scene, boxes=boxes, label=None) for scene in SCENES], SEEDS)

    def test_tiny_and_non_square_images_work(self) -> None:
        """It may refuse an image that is too small with a UserError, but not all of these."""
        augmenter, refusals = self.subject.fresh(), []
        for sample in odd_sizes():
            try:
                with self._must_work(f"on a {sample.width}x{sample.height} image"):
                    outputs(augmenter, [sample] * len(SEEDS), SEEDS)
            except UserError as error:
                refusals.append(error)
        if len(refusals) == len(odd_sizes()):
            self.subject.fail("", f"it refused every tiny or narrow image: {refusals[0]}")


class Fitted(Cases):
    def test_fitted_state_saves_and_loads(self) -> None:
        with self._must_work("to fit, or to work from its saved state alone"):
            step, trainer = self.subject.fitted()
            loaded = outputs_of_step(step, SCENES, SEEDS)
        assert step.fit
        trainer.load(load_file(step.fit / STATE_FILE))
        fault = "a fresh instance differs from the one that was fitted. Return all that `fit` learns."
        self._same("state", fault, outputs(trainer, SCENES, SEEDS), loaded, False)

    def test_the_same_data_and_seed_give_the_same_fit(self) -> None:
        first, second = (outputs_of_step(self.subject.fitted()[0], SCENES, SEEDS) for _ in range(2))
        self._same("fit", "two fits differ. Take all randomness from `training.seed`.", first, second, False)
