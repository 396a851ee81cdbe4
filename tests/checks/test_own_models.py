"""The `command` and `transformers` detectors."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import augforge
from helpers import BOX, FLIP, ROOT, cli, recipe, recipe_file, write, yolo

SCRIPT = """
import json, sys
from pathlib import Path
action, *words = sys.argv[1:]
given = dict(zip(words[::2], words[1::2]))
with open(LOG, "a") as log:
    data = Path(given.get("--data", "")).parent
    counts = [len(list(data.glob(f"images/{split}/*"))) for split in ("train", "val")]
    print(json.dumps([action, given.get("--seed"), given.get("--note"), counts]), file=log)
if action == "train":
    if given["--seed"] == "1" and Path(LOG).with_name("fail").exists():
        sys.exit("out of patience")
    Path(given["--model"], "count").write_text(str(counts[0]))
elif Path(given["--model"], "count").read_text() == "12":
    for image in Path(given["--images"]).iterdir():
        Path(given["--out"], image.stem + ".txt").write_text("0 0.25 0.5 0.25 0.5 0.9")
"""


def calls(action):
    return [each[1:] for each in map(json.loads, Path("log").read_text().splitlines()) if each[0] == action]


def test_a_script_is_called_for_each_arm_and_seed_with_plain_arguments_and_resumes_after_a_failure():
    yolo(val=4)
    write({"my script.py": f"LOG = {str(Path('log').resolve())!r}{SCRIPT}", "fail": ""}, ".")
    note = "$(touch hacked); x"
    check = {"detection": {"detector": {"command": {"arguments": ["--note", note]}}, "seeds": 2, "still_found": 0}}
    name = recipe_file(recipe(FLIP, copies=2, checks=[check]))
    assert "a recipe cannot name a program" in cli("run", name, status=2).stderr
    failed = cli("run", name, "--script", "my script.py", "--workers", 1, status=2)
    assert "my script.py train ended with status 1:\nout of patience" in failed.stderr
    Path("fail").unlink()
    assert "rests on your script" in cli("check", "runs/recipe", "--script", "my script.py", "--workers", 1).stdout
    trainings = calls("train")
    assert [each for each in trainings if each[0] == "0"] == [["0", note, [6, 6]], ["0", note, [12, 8]]]
    assert len(calls("predict")) == 4 and not Path("hacked").exists()
    result = augforge.Run("runs/recipe").checks["detection"]
    assert result["baseline"] == 0 and 0.1 < result["augmented"] <= 0.5
    stored = json.loads(Path("runs/recipe", result["files"]["augmented"][0], "detections.json").read_text())
    assert [each["bbox"] for each in stored] == [[*BOX[:2], 20, 20]] * 4


def test_ultralytics_own_trainer_takes_equal_steps_in_both_arms(monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(Path.cwd()))
    yolo(train=2, val=2)
    arguments = ["--size", "64", "--batch", "2", "--epochs", "1", "--epoch-steps", "3"]
    check = {"detection": {"detector": {"command": {"arguments": arguments}}, "seeds": 1, "still_found": 0}}
    script = ROOT / "examples/training/ultralytics_script.py"
    run = augforge.run(recipe(FLIP, copies=2, checks=[check]), script=script, workers=1)
    for (folder,) in run.checks["detection"]["files"].values():
        assert " 3/3 " in (run.path / folder / "train.log").read_text()


def test_a_hub_detector_is_fine_tuned_from_the_same_start_in_both_arms():
    yolo(train=2, val=2)
    detector = {"transformers": {"model": "facebook/detr-resnet-50", "size": 64, "batch": 2, "steps": 2}}
    check = {"detection": {"detector": detector, "seeds": 1, "still_found": 0}}
    run = augforge.run(recipe(FLIP, checks=[check]), workers=1)
    folders = [run.path / folder for (folder,) in run.checks["detection"]["files"].values()]
    first, second = (load_file(each / "model.safetensors")["class_labels_classifier.weight"] for each in folders)
    assert first.shape[0] == 3 and 0 < np.abs(first - second).max() < 1e-3
    found = json.loads((folders[0] / "detections.json").read_text())
    corners = np.array([each["bbox"] for each in found]) @ [[1, 0], [0, 1], [1, 0], [0, 1]]
    assert len(found) > 100 and corners.max(axis=0) == pytest.approx([80, 40], abs=10)
