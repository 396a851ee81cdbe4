"""An export neither leaks, nor mixes with other data, nor hides it."""

import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import augforge
from augforge.checks.yolo.environment import worker_environment
from helpers import FLIP, ROW, cli, photo, read, recipe, snapshot, write, yolo


def export(data, to="out", *more, format="yolo", status=0):
    return cli("export", data, "--format", format, "--to", to, *more, status=status).output


def test_a_run_loses_its_leaked_images_and_a_dataset_does_not():
    yolo(train=3, val=3)
    write({"images/val/0.jpg": photo(0)})
    augforge.run(recipe(FLIP), out="run", workers=1)
    for words, count in [(["run"], 2), (["run/dataset"], 2), (["run", "out", "--keep-leaked"], 3), (["data"], 3)]:
        assert ("Left out 1 image held out" in export(*words)) == (count == 2)
        assert len(read("out").splits["validation"]) == count


@pytest.mark.parametrize("counts", [{"train": 3}, {"train": 3, "test": 2}, {"train": 0, "val": 2}])
def test_no_split_stands_in_for_a_missing_one(counts):
    assert "will not train" in export(yolo(**counts))
    config = YAML(typ="safe").load(Path("out/data.yaml"))
    assert {"train", "val"} <= config.keys()
    assert {key: config[key] for key in ("train", "val", "test") if config.get(key)} == {
        key: f"images/{key}" for key, count in counts.items() if count
    }
    source = read("out")
    assert (list(source.splits), source.problems) == (list(read().splits), [])


def test_ultralytics_does_not_train_without_a_validation_split(monkeypatch):
    export(yolo(train=3, test=2))
    for name, value in worker_environment().items():
        monkeypatch.setenv(name, value)
    write({"Arial.ttf": b""}, Path(worker_environment()["YOLO_CONFIG_DIR"], "Ultralytics"))
    train = "YOLO('yolo11n.yaml').train(data='out/data.yaml', epochs=1, imgsz=32, workers=0, plots=False, amp=False)"
    done = subprocess.run([sys.executable, "-c", f"from ultralytics import YOLO; {train}"], capture_output=True)
    assert b"'val:' images not found" in done.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"images/train/other.jpg": photo(9), "labels/train/other.txt": ROW},
        {"train/images/other.jpg": photo(9)},
        {"other.txt": ROW},
        {"classes.txt": "cat"},
        {"dataset.yaml": "names: [cat]"},
        {"a.json": {"images": []}},
        {"Annotations/a.xml": "<annotation></annotation>"},
        {"data/train.parquet": b"PAR1"},
    ],
    ids=lambda files: next(iter(files)),
)
@pytest.mark.parametrize("earlier", [False, True])
def test_a_folder_that_holds_another_dataset_is_refused(files, earlier):
    yolo()
    if earlier:
        export("data")
    before = snapshot(write(files, "out"))
    assert "another dataset" in export("data", status=2)
    assert snapshot("out") == before


def test_notes_and_what_a_trainer_left_are_not_a_dataset():
    yolo()
    write({"notes.txt": "3 dives", "settings.json": {"lr": 1}, "train.py": ""}, "out")
    export("data")
    write({"labels/train.cache": b"?", "runs/detect/train/train_batch0.jpg": photo()}, "out")
    export("data")


def test_a_folder_that_holds_the_source_is_refused():
    assert "holds the source data" in export(yolo(), ".", status=2)


def test_an_export_that_has_become_the_source_is_not_replaced():
    export(yolo("first"), "data", format="imagefolder")
    augforge.run(recipe(FLIP), out="run", workers=1)
    before = snapshot("data")
    for source in ("run", "data/train"):
        assert "holds the source data" in export(source, "data", format="imagefolder", status=2)
    assert snapshot("data") == before


def test_a_run_inside_its_data_is_exported_beside_itself_and_not_among_the_data():
    yolo()
    write({"lists/train.txt": "images/train/0.jpg", "more/a.jpg": photo(7)})
    augforge.run(recipe(FLIP), out="data/runs/a", workers=1)
    write({"runs/detect/train/results.png": photo(8)})
    before = snapshot("data")
    for to in ("", "images", "labels", "images/val", "images/train/new", "lists", "more/new", "test", "runs/a"):
        export("data/runs/a", f"data/{to}", status=2)
    assert snapshot("data") == before
    for to in ("runs/a-yolo", "runs/a-yolo", "runs/second", "exported"):
        export("data/runs/a", f"data/{to}")
