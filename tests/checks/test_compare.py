import json
import os
from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.plugin import Boxes, Detector, decode
from helpers import FLIP, cli, cli_json, photo, recipe, write

SIDE, CLASSES = 96, ["bottle", "can", "net"]


def scenes(count=40):
    """The first validation image leaks."""
    rng, files = np.random.default_rng(0), {"data.yaml": f"names: {CLASSES}"}
    for split, size in (("train", 4), ("val", count), ("test", 3)):
        for index in range(size):
            name = f"{split}/{split[:2]}{chr(97 + index // 26)}{chr(97 + index % 26)}"
            files[f"images/{name}.jpg"] = photo(int(rng.integers(10**6)), SIDE, SIDE)
            lines = (
                f"{rng.integers(3)} {x + rng.uniform(0, 0.3)} {rng.uniform(0.1, 0.9)} 0.14 0.14" for x in (0.1, 0.6)
            )
            files[f"labels/{name}.txt"] = "\n".join(lines)
    write(files | {"images/val/vaaa.jpg": files["images/train/traa.jpg"]})


def exported(data="data", *flags):
    cli("export", data, "--format", "coco", "--to", "coco", *flags)
    return json.loads(Path("coco/annotations/instances_validation.json").read_text())


def simulated(truth, seed, skill):
    """COCO results. Each training has its own luck, and each object its own difficulty."""
    rng = np.random.default_rng(seed)
    skill += rng.normal(0, 0.04)
    results = []
    for each in truth["annotations"]:
        box = np.add(each["bbox"], rng.normal(0, 0.4, 4)).tolist()
        found = rng.random() < skill + 0.2 * np.sin(each["id"])
        keys = {key: each[key] for key in ("image_id", "category_id")}
        results += [keys | {"bbox": box, "score": rng.uniform(0.3, 1)}] * bool(found)
        results += [keys | {"bbox": [*rng.uniform(0, 80, 2), 12, 12], "score": rng.uniform(0, 0.5)}]
    return results


def saved(name, results):
    Path(name).write_text(json.dumps(results))
    return name


def arms(truth, skills=(0.5, 0.9), first=0, change=lambda results: results):
    return [
        [saved(f"{arm}-{seed}.json", change(simulated(truth, [first, arm, seed], skill))) for seed in range(3)]
        for arm, skill in enumerate(skills)
    ]


def as_yolo(name, truth):
    stems, lines = {each["id"]: Path(each["file_name"]).stem for each in truth["images"]}, {}
    for each in json.loads(Path(name).read_text()):
        row = [each["category_id"] - 1, *Boxes.from_xywh(each["bbox"], [0]).yolo(SIDE, SIDE)[0], each["score"]]
        lines.setdefault(f"labels/{stems[each['image_id']]}.txt", []).append(" ".join(map(str, row)))
    return write({file: "\ufeff" + "\r\n".join(rows) + "\r\n\r\n" for file, rows in lines.items()}, Path(name).stem)


def test_every_form_of_predictions_and_of_data_gives_one_verdict():
    scenes()
    baseline, augmented = arms(truth := exported("data", "--drop-leaked"))
    result = cli_json("compare", "data", "--baseline", *baseline, "--augmented", *augmented)
    assert (result["verdict"], result["held_out"]["images"]) == ("helps", 39) and "your word" in result["caveat"]
    page = Path("comparison.html").read_text()
    assert "The augmentation helps the detector" in page and "your word" in page and "same steps" not in page
    folders = [[as_yolo(name, truth) for name in arm] for arm in (baseline, augmented)]
    assert augforge.compare("data", *folders)["interval"] == pytest.approx(result["interval"])
    assert augforge.compare("coco", baseline, augmented)["seeds"] == result["seeds"]
    assert augforge.compare("data", augmented, baseline, classes=["net"])["difference"] < 0


def test_arms_that_do_not_differ_seldom_get_a_verdict():
    scenes(16)
    truth, trials = exported("data", "--drop-leaked"), int(os.environ.get("AUGFORGE_TEST_TRIALS", 10))
    verdicts = [augforge.compare("data", *arms(truth, (0.7, 0.7), trial))["verdict"] for trial in range(trials)]
    print(f"{trials - verdicts.count('inconclusive')} false verdicts in {trials}")
    assert verdicts.count("inconclusive") >= 0.95 * trials


def test_ids_do_not_depend_on_what_an_export_leaves_out():
    scenes(6)
    whole, without = (exported("data", flag)["images"] for flag in ("--keep-leaked", "--drop-leaked"))
    assert without == whole[1:] and whole[0]["id"] == 1


def test_the_detections_that_a_check_stored_give_its_interval():
    class Peeker(Detector):
        """It knows the answers, and finds more of them the more images it was given."""

        def fit(self, images, seed, folder):
            np.save(folder / "settings.npy", [len(images), seed])

        def load(self, folder):
            self.settings = np.load(folder / "settings.npy")

        def predict(self, images):
            for image in images:
                boxes, rng = answers[int(image.sum())], np.random.default_rng([*self.settings, int(image.sum())])
                shifts = (rng.random((2, 1)) > self.settings[0] / 12) * 9 + rng.normal(0, 0.3, (2, 4))
                yield Boxes(boxes.xyxy + shifts, boxes.labels, scores=rng.random(2))

    scenes()
    content = recipe(FLIP, copies=2, checks=[{"detection": {"detector": "peeker", "still_found": 0}}])
    built = augforge.run(recipe(FLIP, copies=2), workers=1)
    rows = ((decode(row["image"]["bytes"]), row["objects"]) for row in built.rows("validation"))
    answers = {int(image.sum()): Boxes.from_xywh(each["bbox"], each["category"]) for image, each in rows}
    stored = augforge.run(content, plugins=[Peeker], workers=1).checks["detection"]
    result = augforge.compare(built.path, *([built.path / each for each in arm] for arm in stored["files"].values()))
    assert result["interval"] == pytest.approx(stored["interval"], abs=1e-9) and stored["verdict"] == "helps"
    assert (result["held_out"], result["supplied_split"]) == (stored["held_out"], stored["supplied_split"])
    assert {"verdict", "arms", "slices", "overall", "seeds", "precision_recall"} <= result.keys() <= {*stored, "caveat"}


def test_predictions_on_tiles_are_merged_and_scored_on_whole_frames():
    scenes(12)
    content = recipe(FLIP, data={"path": "data", "tile": {"size": 64, "overlap": 0.4}})
    truth = exported(augforge.run(content, workers=1).path)
    perfect = [each | {"score": 0.9} for each in truth["annotations"]]
    baseline = saved("half.json", [each for each in perfect if each["category_id"] != 1])
    result = augforge.compare("runs/recipe", [baseline], [saved("all.json", perfect)])
    assert len(truth["images"]) >= 44 and result["held_out"]["images"] == 11 and "whole frames" in result["scope"]
    assert (result["baseline"], result["augmented"]) == pytest.approx((2 / 3, 1))


def each(**changes):
    return lambda results: [result | {key: change(result) for key, change in changes.items()} for result in results]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (each(image_id=lambda it: it["image_id"] + 100), "no image has the id 101"),
        (each(image_id=lambda it: it["image_id"] % 40 + 1), "off by one"),
        (each(image_id=lambda it: it["image_id"] * 7 % 41), "no file's boxes fit their own images"),
        (each(file_name=lambda it: "teaa.jpg"), "in the test split"),
        (each(category_id=lambda it: it["category_id"] - 1), "no class 0. In this format they run from 1 to 3"),
        (each(category_id=lambda it: it["category_id"] % 3 + 1), "classes seem to be in another order"),
        (each(bbox=lambda it: Boxes.from_xywh(it["bbox"], [0]).xyxy[0].tolist()), "not corners"),
        (each(bbox=lambda it: [value / SIDE for value in it["bbox"]]), "fractions of the image"),
        (each(score=lambda it: None), "wrong type"),
        (lambda results: {"annotations": results}, "not a list of COCO results"),
        (lambda results: [], "holds no prediction"),
    ],
)
def test_predictions_that_do_not_match_are_refused_with_the_cause(change, cause):
    scenes()
    with pytest.raises(augforge.UserError, match=cause):
        augforge.compare("data", *arms(exported(), change=change))


def test_files_that_cannot_be_paired_or_scored_are_refused():
    scenes(6)
    baseline, augmented = arms(exported())
    write({"vaab.txt": "0 0.5 0.5 0.1 0.1"}, "plain")
    Path("mine.html").write_text("mine")
    for given, cause in (
        ([*baseline, "--augmented", *augmented[:2]], "3 files and 2 files"),
        ([*baseline[:2], baseline[0], "--augmented", *augmented], "hold the same predictions"),
        (["plain", "--augmented", augmented[0]], "save_conf=True"),
        ([*baseline, "--augmented", *augmented, "--report", "mine.html"], "is not a report"),
    ):
        assert cause in cli("compare", "data", "--baseline", *given, status=2).stderr
