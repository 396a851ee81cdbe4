"""A detection check's verdict about some classes."""

from pathlib import Path

import pytest

from helpers import FLIP, cli, cli_json, recipe_file, write, yolo

DETECTOR = """
from augforge.plugin import Boxes, Detector

class Trading(Detector):
    '''On few images it finds the bottles, and on more the cans.'''

    def fit(self, images, seed, folder):
        (folder / "label").write_text(str(int(len(images) > 6)))

    def load(self, folder):
        self.label = int((folder / "label").read_text())

    def predict(self, images):
        return [Boxes([[10, 10, 30, 30]], [self.label], scores=[0.9]) for _ in images]
"""
FLAGS = ["--plugin", "trading.py", "--workers", 1]


def run(classes, status=0):
    write({"trading.py": DETECTOR}, ".")
    check = {"detection": {"detector": "trading", "classes": classes}}
    content = {"data": "data", "branches": {"original": {}, "flipped": {"steps": [FLIP]}}, "checks": [check]}
    return cli("run", recipe_file(content), *FLAGS, status=status)


def result():
    return cli_json("check", "runs/recipe", *FLAGS)["detection"]


def test_a_verdict_on_polygons_says_that_it_scores_boxes():
    yolo(val=2)
    assert "It scores" not in run(None).stdout
    write({"labels/val/0.txt": "0 0.1 0.2 0.4 0.2 0.3 0.8"})
    assert "It scores boxes, not polygons" in run(None).stdout
    assert "It scores boxes, not polygons" in Path("runs/recipe/report.html").read_text()


def test_the_verdict_and_its_interval_are_about_the_chosen_classes():
    yolo(val=40)
    run(None)
    assert result()["verdict"] == "inconclusive" and "about_classes" not in result()
    for name, verdict in (("bottle", "hurts"), ("can", "helps")):
        said, found = run([name]), result()
        assert f"{verdict}. mAP50 for {name} " in said.stdout and "trainings on" not in said.stderr
        assert f"mAP50 for {name} went from" in Path("runs/recipe/report.html").read_text()
        own = found["slices"]["class"][name]["mAP50"]
        assert (found["baseline"], found["augmented"]) == pytest.approx((own["baseline"], own["augmented"]))
        assert found["interval"][0] < own["augmented"] - own["baseline"] < found["interval"][1]
        assert found["held_out"] == {"images": 40, "groups": 20, "leaked": 0}


def test_a_class_in_one_held_out_image_gives_no_verdict():
    write({f"labels/val/{index}.txt": "" for index in range(3, 20, 2)}, yolo(val=20))
    run(["can"])
    assert result()["difference"] > 0 and result()["interval"] is None


def test_a_class_that_is_unknown_or_not_held_out_is_refused_before_any_training():
    write({"labels/val/1.txt": ""}, yolo(val=3))
    assert 'detection.classes: no class "cans". Did you mean "can"?' in run(["cans"], status=2).stderr
    assert not Path("runs/recipe/run.json").exists()
    said = run(["can"], status=2).stderr
    assert "has a box of can. Choose other `classes`" in said and "trainings on" not in said
