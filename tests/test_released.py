"""What users stored and wrote with the release that had run format 1."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import augforge
from augforge.execution.local import LocalExecutor
from augforge.plugin import dataset_of, decode
from helpers import cli, cli_json, rows, shared, snapshot, write, yolo


@pytest.fixture
def run():
    zipfile.ZipFile(shared("../cases/run-format-1")).extractall()
    return augforge.Run("run")


def test_a_format_1_run_opens_and_exports_with_its_counts(run):
    before = snapshot("run")
    assert run.manifest["format_version"] == 1 and run.dataset.num_rows == {"train": 54, "validation": 10, "test": 4}
    assert [row["parents"] for row in rows(run)] == [
        [row["source_id"]] if row["source_id"] else [] for row in rows(run)
    ]
    cli("export", "run", "--format", "coco", "--to", "out")
    documents = [
        json.loads(Path(f"out/annotations/instances_{each}.json").read_text()) for each in run.manifest["files"]
    ]
    assert [(len(each["images"]), len(each["annotations"])) for each in documents] == [(49, 102), (10, 20), (4, 10)]
    assert snapshot("run") == before


def test_it_takes_a_new_check_and_keeps_its_old_one(run):
    old = json.loads(Path("run/checks.json").read_text())["classifier"]
    new = cli_json("check", "run", "--set", "checks=[{yolo: {seeds: 1, steps: 1, size: 64, batch: 2}}]", "--workers", 1)
    assert new["yolo"]["training_images"]["augmented"] == [49] and old.items() <= new["classifier"].items()
    report = Path("run/report.html").read_text()
    assert report.index("The detector in detail") < report.index("The classifier in detail")


def test_its_fit_loads_as_weights_and_a_rebuild_keeps_its_review(run):
    stored, rejected = [row["image"]["bytes"] for row in rows(run)], run.rejected()
    (fit,) = run.manifest["fits"].values()
    overrides = [f"branches.generated.steps.dcgan.weights=run/{fit}"]
    again = augforge.run("stored.yaml", out="run", overrides=overrides, checks=False, workers=1)
    assert again.manifest["format_version"] == 2 and len(rejected) == 1 and again.rejected() == rejected
    for old, row in zip(stored, rows(again), strict=True):  # another processor may round the generator's sums otherwise
        assert np.abs(decode(old).astype(int) - decode(row["image"]["bytes"])).mean() < 1
    assert "| train | 54 |" in Path("run/dataset/README.md").read_text()


def test_its_frames_are_resampled_by_video(run):
    (file,) = run.files("validation")
    table = pq.read_table(file)
    names = [f"dive{index % 2}_frame{index}.jpg" for index in range(len(table))]
    pq.write_table(table.set_column(1, "source_id", [names]), file)
    with dataset_of(run.for_checks(LocalExecutor())) as dataset:
        assert len({record.group for record in dataset.split("validation")}) == 2


def test_the_plugins_in_that_releases_manual_run_unchanged():
    released = Path(__file__).with_name("released_plugins")
    yolo()
    content = {"data": "data", "branches": {"made": {"steps": [{"fog": {"density": 0.7}}, "shift"]}}}
    made = rows(augforge.run(content, plugins=[released / "fog.py", released / "shift.py"], workers=2))
    assert len(made) == 6 and all(row["objects"]["bbox"][0] != [10, 10, 20, 20] for row in made)
    write({file.name: file.read_bytes() for file in released.glob("*.py")}, "kit")
    Path("kit/cases.py").rename("kit/test_plugins.py")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_plugins.py"], cwd="kit", check=True)
