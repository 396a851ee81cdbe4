import json
import sys

import numpy as np
import pytest

import augforge
from augforge.plugin import Boxes, Detector, Sample, Sampler
from augforge.steps.pseudo_label import PseudoLabelOptions, confident_boxes
from augforge.testing import conformance
from augforge.testing.augmenters import SCENES, SEEDS
from augforge.testing.subject import outputs
from helpers import pixels, recipe, rows, saved, write, yolo


def spots():
    class Spots(Detector):
        """Boxes the kit's first object. It is sure in about half of the scenes."""

        def fit(self, images, seed, folder):
            np.save(folder / "box.npy", images[0].boxes.xyxy[:1])

        def load(self, folder):
            self.box = np.load(folder / "box.npy")

        def predict(self, images):
            return [Boxes(self.box, [1], scores=[0.9 if each[0, 0, 0] % 2 else 0.3]) for each in images]

    return Spots


TestPseudoLabel = conformance("pseudo_label", {"teacher": "spots"}, plugins=[spots()], random=False)


def test_the_conformance_cases_reach_both_labelling_and_rejection():
    made = outputs(TestPseudoLabel.subject.fresh(), SCENES, SEEDS)
    assert any(each.rejected for each in made) and any(each.boxes and each.boxes.scores is not None for each in made)


def test_frames_get_a_trained_detectors_boxes_and_those_it_finds_nothing_in_are_rejected():
    def scene(seed, empty=False):
        rng = np.random.default_rng(seed)
        image, (x, y) = rng.integers(0, 60, (64, 64, 3), np.uint8), rng.integers(4, 36, 2).tolist()
        if not empty:
            image[y : y + 24, x : x + 24] = 250, 220, 30
        return image, [x, y, 24, 24]

    class Frames(Sampler):
        def sample(self, draws):
            for draw in draws:
                image, box = scene(draw.seed, empty := draw.rng.random() < 0.5)
                draw.record(box=box, empty=empty)
                yield Sample(image)

    for seed in range(24):
        image, (x, y, *_) = scene(seed)
        write({f"{seed}.png": saved(image, "PNG"), f"{seed}.txt": f"0 {(x + 12) / 64} {(y + 12) / 64} 0.375 0.375"})
    write({"classes.txt": "buoy"})
    step = {"pseudo_label": {"size": 64, "steps": 300}}
    branches = {"made": {"count": 12, "steps": ["frames", step]}, "real": {"count": 3, "steps": [step]}}
    imported = "ultralytics" in sys.modules
    run = augforge.run({"data": "data", "branches": branches}, plugins=[Frames], workers=2)
    for row in rows(run)[:12]:
        (frame,), (labelled,) = (each["drawn"] for each in json.loads(row["trace"]))
        assert (frame["empty"], labelled["model_labelled"]) == (False, True)
        assert np.array(row["objects"]["bbox"]) == pytest.approx(np.array([frame["box"]]), abs=4)
        assert row["objects"]["score"][0] >= 0.5
    assert run.manifest["branches"]["made"]["rejected"] > 3
    assert run.manifest["branches"]["real"]["unchanged"] == 3
    assert not any("model_labelled" in row["trace"] for row in rows(run)[12:])
    assert ("ultralytics" in sys.modules) == imported


@pytest.mark.parametrize(
    ("other", "boxes", "doubtful"),
    [
        ([50, 50, 70, 70, 0.8, 1], 2, False),
        ([50, 50, 70, 70, 0.3, 0], 1, True),
        ([50, 50, 70, 70, 0.1, 0], 1, False),
        ([2, 2, 12, 18, 0.3, 0], 1, False),
        ([2, 2, 12, 18, 0.3, 1], 1, True),
        ([0, 0, 40, 40, 0.8, 0], 1, True),
    ],
)
def test_a_frame_is_doubted_for_a_faint_object_or_a_rival_reading(other, boxes, doubtful):
    found = np.array([[0, 0, 20, 20, 0.9, 0], other])
    sure, doubted = confident_boxes(Boxes(found[:, :4], found[:, 5], scores=found[:, 4]), PseudoLabelOptions())
    assert (len(sure), doubted) == (boxes, doubtful)


def test_data_without_boxes_is_refused():
    write({"a.png": saved(pixels(), "PNG")})
    with pytest.raises(augforge.UserError, match="pseudo_label: it learns from the training split's boxes"):
        augforge.run(recipe("pseudo_label"))


def test_a_teacher_that_finds_nothing_is_named_with_its_remedy():
    yolo(train=2)
    write({"a.png": saved(pixels(), "PNG")}, "site")
    steps = [{"images": {"path": "site"}}, {"pseudo_label": {"size": 64, "steps": 1}}]
    with pytest.raises(augforge.UserError, match=r"found nothing in it\. Give the teacher more `steps`") as caught:
        augforge.run(recipe(*steps), workers=1)
    assert "gentler" not in str(caught.value)
