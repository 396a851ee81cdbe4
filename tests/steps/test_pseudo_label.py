import json
import sys
from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.plugin import GREY, Boxes, Detector, Matches, Options, Record, Sample, Sampler, Transform, decode
from augforge.steps.pseudo_label.selection import one_for_each_object, operating_points
from augforge.testing import conformance
from augforge.testing.augmenters import SCENES, SEEDS
from augforge.testing.subject import outputs
from helpers import ROW, photo, pixels, recipe, rows, saved, write, yolo, yolo_files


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


TestPseudoLabel = conformance("pseudo_label", {"teacher": "spots", "confidence": 0.5}, plugins=[spots()], random=False)


def test_the_conformance_cases_reach_both_labelling_and_rejection():
    made = outputs(TestPseudoLabel.subject.fresh(), SCENES, SEEDS)
    assert any(each.rejected for each in made) and any(each.boxes and each.boxes.scores is not None for each in made)


def test_verify_rejects_an_output_with_an_object_that_has_no_box():
    class White(Detector):
        def fit(self, images, seed, folder):
            pass

        def load(self, folder):
            pass

        def predict(self, images):
            return [
                Boxes([[8, 8, 28, 32], [50, 5, 70, 25]], [0, 0], scores=[0.9, 0.9 * (each[5:25, 50:70].min() > 250)])
                for each in images
            ]

    class Invent(Transform):
        def apply(self, sample, draw):
            image = sample.image.copy()
            if draw.rng.random() < 0.5:
                image[:30, 45:75] = 255
            return sample.with_image(image)

    def invented(verify):
        content = recipe(
            "invent", {"pseudo_label": {"teacher": "white", "confidence": 0.5, "verify": verify}}, copies=3
        )
        run = augforge.run(content, plugins=[White, Invent], workers=1, overwrite=True)
        assert {str(row["objects"]["bbox"]) for row in rows(run)} == {"[[10.0, 10.0, 20.0, 20.0]]"}
        return [decode(row["image"]["bytes"])[5:25, 50:70].min() > 240 for row in rows(run)]

    yolo()
    assert any(invented(False))
    assert invented(True) == [False] * 18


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
    step = {"pseudo_label": {"size": 64, "steps": 300, "confidence": 0.5}}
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
    ("other", "kept"),
    [
        ([50, 50, 70, 70, 0], True),
        ([10, 0, 30, 20, 0], True),  # a neighbour
        ([2, 2, 8, 8, 1], True),  # something else in front of it
        ([2, 2, 12, 18, 0], False),  # a part
        ([0, 0, 40, 40, 0], False),  # it and its surroundings
        ([1, 1, 21, 21, 1], False),  # a rival class
    ],
)
def test_no_object_gets_two_boxes(other, kept):
    found = np.array([[0, 0, 20, 20, 0], other])
    assert len(one_for_each_object(Boxes(found[:, :4], found[:, 4], scores=[0.9, 0.8]))) == 1 + kept


def test_a_common_class_gets_its_own_threshold_and_a_rare_one_the_pooled():
    def scene(label, hit, miss):
        truth = Record("", "", "", 100, 100, Boxes([[0, 0, 20, 20]], [label]), None)
        return truth, Boxes([[0, 0, 20, 20], [50, 50, 70, 70]], [label] * 2, scores=[hit, miss])

    scenes = [scene(0, 0.9, 0.7)] * 600 + [scene(1, 0.3, 0.1)] * 570 + [scene(2, 0.95, 0.85)]
    first, second, rare, absent = operating_points(Matches(*zip(*scenes, strict=True), 4), 4)
    assert (first.boxes, first.hits, second.boxes, second.hits) == (600, 600, 570, 570)
    assert absent.threshold == pytest.approx(0.2) and rare.threshold == pytest.approx(0.2 + 0.7 / 31)


def memoriser():
    class Memoriser(Detector):
        """Sure of all that it has seen. Otherwise it scores the object 0.4, and two other places 0.3 and 0.01."""

        def fit(self, images, seed, folder):
            np.save(folder / "seen.npy", [decode(image.read()).sum() for image in images])

        def load(self, folder):
            self.seen = np.load(folder / "seen.npy")

        def predict(self, images):
            xyxy = [[10, 10, 30, 30], [25, 20, 50, 36], [60, 0, 70, 10]]
            return [
                Boxes(xyxy, [0] * 3, scores=[0.99, 0.9, 0.8] if each.sum() in self.seen else [0.4, 0.3, 0.01])
                for each in images
            ]

    return Memoriser


def test_thresholds_come_from_unseen_images_and_a_doubtful_object_is_painted_out(capfd):
    write({f"labels/train/{index}.txt": ROW for index in range(6)}, yolo())
    write({"a.png": saved(frame := pixels(99), "PNG")}, "site")
    steps = [{"pseudo_label": {"teacher": "memoriser"}}]
    content = {"data": "data", "branches": {"made": {"source": "site", "steps": steps}}}
    (row,) = rows(augforge.run(content, plugins=[memoriser()], workers=1))
    assert (row["objects"]["bbox"], row["objects"]["score"]) == ([[10, 10, 20, 20]], [0.4])
    expected = frame.copy()
    expected[20:36, 30:50] = expected[30:36, 25:50] = GREY
    assert np.array_equal(decode(row["image"]["bytes"]), expected)
    assert "bottle: precision 1.00, recall 1.00 on 6 objects, at a score of 0.35" in capfd.readouterr().err


def test_a_frame_that_only_gains_boxes_keeps_its_bytes_and_is_not_called_unchanged():
    write({"a.jpg": photo(99)}, "site")
    step = {"pseudo_label": {"teacher": "memoriser", "confidence": 0.35, "doubt": 0.35}}
    content = {"data": str(yolo()), "branches": {"made": {"source": "site", "steps": [step]}}}
    run = augforge.run(content, plugins=[memoriser()], workers=1)
    assert [(row["image"]["bytes"], row["objects"]["score"]) for row in rows(run)] == [(photo(99), [0.4])]
    assert run.manifest["branches"]["made"]["unchanged"] == 0


def test_another_threshold_costs_no_second_pass_of_the_teacher():
    calls = Path("calls").resolve()

    class Counting(memoriser()):
        def predict(self, images):
            with calls.open("a") as file:
                file.write("x" * len(images))
            return super().predict(images)

    write({"a.jpg": photo(98)}, "site")
    yolo()
    for confidence, boxes in ((0.35, 1), (0.2, 2)):
        step = {"pseudo_label": {"teacher": "counting", "confidence": confidence}}
        content = {"data": "data", "branches": {"made": {"source": "site", "copies": 2, "steps": [step]}}}
        run = augforge.run(content, plugins=[Counting], workers=1, overwrite=True)
        assert run.manifest["branches"]["made"]["boxes"] == 2 * boxes
    assert calls.read_text() == "x"


def test_a_frames_tiles_share_a_fold():
    log = Path("fits").resolve()

    class Listing(memoriser()):
        def fit(self, images, seed, folder):
            with log.open("a") as file:
                print(*sorted(Path(image.id).name[0] for image in images), sep="", file=file)
            super().fit(images, seed, folder)

    write({f"labels/train/{index}.txt": "0 0.5 0.5 0.9 0.5" for index in range(3)}, yolo(train=3, size=(128, 64)))
    content = recipe(
        {"pseudo_label": {"teacher": "listing"}}, data={"path": "data", "tile": {"size": 64, "overlap": 0}}
    )
    augforge.run(content, plugins=[Listing], workers=1)
    assert sorted(log.read_text().split()) == ["0011", "001122", "0022", "1122"]


def test_too_few_images_for_folds_are_refused():
    yolo(train=2)
    with pytest.raises(augforge.UserError, match="Label more, or set `confidence`"):
        augforge.run(recipe({"pseudo_label": {"teacher": "memoriser"}}), plugins=[memoriser()], workers=1)


def test_data_without_boxes_is_refused():
    write({"a.png": saved(pixels(), "PNG")})
    with pytest.raises(augforge.UserError, match="pseudo_label: it learns from the training split's boxes"):
        augforge.run(recipe("pseudo_label"))


def test_a_teacher_that_finds_nothing_is_named_with_its_remedy():
    yolo(train=2)
    write({"a.png": saved(pixels(), "PNG")}, "site")
    steps = [{"images": {"path": "site"}}, {"pseudo_label": {"size": 64, "steps": 1, "confidence": 0.5}}]
    with pytest.raises(augforge.UserError, match=r"found nothing in it\. Give the teacher more `steps`") as caught:
        augforge.run(recipe(*steps), workers=1)
    assert "gentler" not in str(caught.value)


@pytest.mark.parametrize(("teacher_finds", "warned"), [(False, True), (True, False)])
def test_a_teacher_that_is_no_better_than_the_baseline_is_named_before_the_other_trainings(
    teacher_finds, warned, capfd
):
    class Fixed(Detector):
        class Options(Options):
            xyxy: list[list[int]]

        def fit(self, images, seed, folder): ...

        def load(self, folder): ...

        def predict(self, images):
            xyxy = self.options.xyxy
            return [Boxes(xyxy, [0] * len(xyxy), scores=[0.9] * len(xyxy)) for _ in images]

    hit, miss = [10, 10, 30, 30], [60, 0, 70, 10]
    write({name: ROW if name.startswith("labels/") else each for name, each in yolo_files(val=2).items()})
    write({"a.jpg": photo(99)}, "site")
    steps = [{"pseudo_label": {"teacher": {"fixed": {"xyxy": [hit if teacher_finds else miss]}}}}]
    check = {"detection": {"detector": {"fixed": {"xyxy": [hit, miss]}}, "seeds": 1}}
    content = {"data": "data", "branches": {"made": {"source": "site", "steps": steps}}, "checks": [check]}
    run = augforge.run(content, plugins=[Fixed], workers=1)
    said = capfd.readouterr().err
    assert ("its F1 is 0.00 out of fold, and the baseline's is 0.67" in said.rpartition("1 training")[0]) == warned
    assert ("no better" in said) == warned
    assert "The teacher on labelled images that it had not seen" in (run.path / "report.html").read_text()
