"""The kit passes every built-in plugin, and catches a plugin that is broken in each way."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from augforge.plugin import Batch, BatchTransform, Boxes, Check, Detector, Sample, Trainable, Transform
from augforge.testing import conformance

TestAlbumentations = conformance("albumentations")
TestKornia = conformance("kornia")
TestFid = conformance("fid", {"n": 2})
TestRealism = conformance("realism", {"n": 2, "crops": False})
TestClassifier = conformance("classifier", {"seeds": 2, "steps": 2})
TestUltralytics = conformance("ultralytics", {"steps": 2, "size": 64, "batch": 2})
TestYolo = conformance("yolo", {"seeds": 1, "steps": 2, "size": 64, "batch": 2})


def transform(change):
    class Broken(Transform):
        def apply(self, sample, draw):
            return change(sample, draw)

    return Broken


def dim(sample, share):
    return sample.with_image((sample.image * (0.5 + share / 2)).astype(np.uint8))


def batch_wide():
    class Broken(BatchTransform):
        def apply(self, batch, draws):
            return Batch(batch.images * draws[0].rng.random(), batch.boxes)

    return Broken


def trainable(fit):
    class Broken(Trainable, Transform):
        learnt = 0.0

        def fit(self, training):
            return fit(self)

        def load(self, state):
            self.share = float(state["share"])

        def apply(self, sample, draw):
            return dim(sample, self.share + self.learnt)

    return Broken


def check(score, summary=Check.summary):
    class Broken(Check):
        def score(self, run, device):
            return score(run)

    Broken.summary = summary
    return Broken


def seeds_torch(sample, draw):
    torch.manual_seed(draw.seed)
    return sample


def in_place(sample, draw):
    sample.image[:5] = 0
    return sample


def needs_parent():
    parent = os.getpid()
    return transform(lambda sample, draw: sample.with_image(sample.image // (1 + (os.getpid() == parent))))


def first_box(run):
    return {"box": next(row["objects"] for row in run.rows("validation"))["bbox"]}


def test_a_fog_that_fades_one_end_of_each_object_passes():
    def fog(sample, draw):
        clear = 0.55 + 0.45 * np.sin(np.arange(sample.width) / 7 + draw.rng.uniform(0, 7))[:, None]
        return sample.with_image((sample.image * clear + 235 * (1 - clear)).astype(np.uint8))

    conformance(transform(fog))().test_boxes_follow_the_pixels()


def widened(sample, draw):
    return Sample(sample.image, sample.boxes.moved(sample.boxes.xyxy + np.array([0, 0, 4, 0])), sample.label)


def detector(fit=lambda folder: None, predict=lambda images: [boxed(each, 0.5) for each in images]):
    class Broken(Detector):
        def fit(self, images, seed, folder):
            fit(folder)

        def load(self, folder):
            self.score = float(next((each.read_text() for each in folder.iterdir()), 1))

        def predict(self, images):
            return [each.replace(scores=each.column("scores") * self.score) for each in predict(images)]

    return Broken


def boxed(image, score):
    return Boxes([[0, 0, *image.shape[1::-1]]], [0], scores=[score])


boxed.__module__ = "__main__"  # so that it travels to the worker by value


def swapped_scores(sample, draw):
    return sample.with_boxes(sample.boxes.replace(scores=sample.boxes.column("scores")[::-1]))


def shifted_wrongly(field):
    def change(sample, draw):
        right, wrong = (sample.boxes.warped([[1, 0, by], [0, 1, 0], [0, 0, 1]], 160, 112) for by in (9, -9))
        return Sample(np.roll(sample.image, 9, axis=1), right.replace(**{field: getattr(wrong, field)}))

    return transform(change)


def mirrored_without_swapping(sample, draw):
    boxes = sample.boxes.warped([[-1, 0, 159], [0, 1, 0], [0, 0, 1]], 160, 112)
    return Sample(sample.image[:, ::-1], boxes.replace(keypoints=boxes.keypoints[:, boxes.skeleton.flip_idx]))


calls = iter(range(10**9))  # unlike itertools.count, it can be pickled with a plugin
BROKEN = [
    ("boxes_follow", "no box holds it", transform(lambda s, d: s.with_image(s.image[:, ::-1]))),
    ("boxes_follow", "no box holds it", transform(lambda s, d: s.with_image(np.roll(s.image, 4, axis=0)))),
    ("boxes_follow", "no box holds it", transform(lambda s, d: Sample(s.image, s.boxes[1:], s.label))),
    ("boxes_follow", "no box holds it", transform(widened)),
    ("boxes_follow", "can no longer be seen", transform(lambda s, d: s.with_image(s.image * 0))),
    ("labels_stay", "box now says", transform(lambda s, d: Sample(s.image, Boxes(s.boxes.xyxy, [0, 1, 2]), s.label))),
    ("polygons_and", "no longer in its polygon", shifted_wrongly("polygons")),
    ("keypoints_follow", "and no keypoint is", shifted_wrongly("keypoints")),
    ("keypoints_follow", "without swapping", transform(mirrored_without_swapping)),
    ("scores_and_crowd", "moved to another box", transform(swapped_scores)),
    ("the_same_seed", "one seed gave two", transform(lambda s, d: (next(calls) % 3 or d.reject("no"), s)[1])),
    ("a_fresh_instance", "finite score", detector(predict=lambda images: [boxed(each, np.nan) for each in images])),
    ("the_same_images", "two fits differ", detector(lambda folder: (folder / "s").write_text(str(random.random())))),
    (
        "the_batch_size_changes_no_pred",
        "changed with",
        detector(predict=lambda ims: [boxed(i, 1 / len(ims)) for i in ims]),
    ),
    (
        "boxes_are_in_the",
        "did not grow",
        detector(predict=lambda images: [boxed(each[:64, :64], 1) for each in images]),
    ),
    (
        "images_of_any_size",
        "tiny and narrow",
        detector(predict=lambda images: [boxed(each, 1) for each in np.stack(images)]),
    ),
    ("the_same_seed", "one seed gave two", transform(lambda s, d: dim(s, next(calls) % 3 / 3))),
    ("different_seeds", "gave one output", transform(lambda s, d: dim(s, np.random.default_rng(0).random()))),
    ("global_random", "generator of numpy.random", transform(lambda s, d: dim(s, np.random.random()))),
    ("global_random", "generator of random", transform(lambda s, d: dim(s, random.random()))),
    ("global_random", "generator of torch", transform(seeds_torch)),
    ("global_random", "depends on a global", transform(lambda s, d: dim(s, torch.initial_seed() % 2))),
    ("the_input_is_not", "wrote into its input", transform(in_place)),
    ("empty_and_unannotated", "whose boxes are empty", transform(lambda s, d: dim(s, s.boxes.xyxy.max()))),
    (
        "empty_and_unannotated",
        "whose boxes are None",
        transform(lambda s, d: Sample(s.image, s.boxes or Boxes([], []))),
    ),
    ("tiny_and_non_square", "on a 8x8 image", transform(lambda s, d: s.with_image(s.image[10:]))),
    ("tiny_and_non_square", "on a 3x5 image", transform(lambda s, d: s.with_image(s.image | s.image.swapaxes(0, 1)))),
    ("the_batch_size", "changed with its batch", batch_wide()),
    ("it_survives_the_trip", "another output in a worker", needs_parent()),
    (
        "fitted_state",
        "Return all that",
        trainable(lambda self: setattr(self, "learnt", 0.5) or {"share": np.zeros(())}),
    ),
    ("fitted_state", "dict of numpy arrays", trainable(lambda self: {"share": torch.zeros(())})),
    ("the_same_data_and_seed", "two fits differ", trainable(lambda self: {"share": np.float64(next(calls) % 2)})),
    ("the_same_run", "two scores of one run differ", check(lambda run: {"score": next(calls)})),
    ("the_same_run", "no dict of JSON", check(lambda run: {"score": float("nan")})),
    ("the_dataset_is_not", "changed the run", check(lambda run: run.files("test")[0].unlink() or {})),
    ("data_without_boxes", "TypeError", check(first_box)),
    ("its_summary", "must return a list", check(lambda run: {}, lambda self, result: "one line")),
]


@pytest.mark.parametrize(("case", "message", "plugin"), BROKEN, ids=[case for case, *_ in BROKEN])
def test_a_broken_plugin_is_caught(case, message, plugin, tmp_path):
    cases = conformance(plugin)()
    (name,) = [name for name in dir(cases) if name.startswith(f"test_{case}")]
    with pytest.raises(AssertionError, match=message) as caught:
        getattr(cases, name)(*[tmp_path] * issubclass(plugin, Check))
    if case in ("boxes_follow", "labels_stay"):
        assert Path(str(caught.value).rpartition("See ")[2].removesuffix(".")).is_file()


def test_every_property_has_a_broken_plugin():
    names = {name for _, _, plugin in BROKEN for name in dir(conformance(plugin)) if name.startswith("test_")}
    assert all(any(name.startswith(f"test_{case}") for case, *_ in BROKEN) for name in names)
