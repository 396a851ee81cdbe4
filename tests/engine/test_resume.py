"""The same bytes however a run was made, and a folder that no run can damage."""

import subprocess
import time
from pathlib import Path

import psutil
import pytest

import augforge
from augforge.engine.folder import RunFolder
from helpers import AUGFORGE, FLIP, cli, install, photo, recipe, recipe_file, rows, snapshot, write, yolo

TURN = {"albumentations": {"transforms": [{"Rotate": {"p": 1}}, "GaussNoise"]}}
KORNIA = {
    "kornia": {"transforms": [{"RandomAffine": {"degrees": 9}}, "RandomGaussianNoise", {"ColorJiggle": {"hue": 0.1}}]}
}
SLOW = """
import time
from augforge.plugin import Transform, hookimpl

class Slow(Transform):
    def apply(self, sample, draw):
        time.sleep(0.001)
        return sample

@hookimpl
def augforge_augmenters():
    return {"slow": Slow}
"""


def test_one_worker_and_two_give_the_same_bytes():
    yolo(train=12, val=2)
    for workers in (1, 2):
        run = augforge.run(recipe(TURN, KORNIA, copies=50), out=str(workers), workers=workers)
    assert len(run.files("train")) > 1
    assert snapshot("1/dataset") == snapshot("2/dataset")


def test_a_killed_run_leaves_no_dataset_and_resumes_to_the_same_bytes(monkeypatch):
    install("slow", SLOW, monkeypatch)
    yolo(train=8, val=2)
    name = recipe_file(recipe(TURN, "slow", copies=256))
    process = psutil.Popen([*AUGFORGE, "run", name, "--out", "killed", "--workers", "2"], stderr=subprocess.DEVNULL)
    while not list(Path("killed").glob(".augforge/shards/*.parquet")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = process.children()
    process.kill()
    process.wait()
    deadline = time.monotonic() + 30
    while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not Path("killed/dataset").exists()
    assert "Reusing" in cli("run", name, "--out", "killed").stderr
    cli("run", name, "--out", "calm")
    for part in ("dataset", "sources"):
        assert snapshot(f"killed/{part}") == snapshot(f"calm/{part}")
    assert Path("killed/run.json").read_bytes() == Path("calm/run.json").read_bytes()


@pytest.mark.parametrize(
    ("files", "overrides"),
    [
        ({"images/train/2.jpg": photo(99)}, []),
        ({"labels/train/2.txt": "0 0.5 0.5 0.2 0.2"}, []),
        ({"data.yaml": "names: [can, bottle]"}, []),
        ({"images/val/0.jpg": photo(1)}, []),
        ({}, ["seed=1"]),
        ({}, ["images.quality=50"]),
        ({}, ["boxes.min_visible=1"]),
        ({}, ["branches.made.copies=3"]),
        ({}, ["branches.made.steps[0].albumentations.p=0.5"]),
        ({}, ["branches.made.steps[0].albumentations.transforms.Rotate.limit=5"]),
    ],
)
def test_a_changed_recipe_or_source_never_reuses_a_stale_shard(files, overrides):
    yolo(val=2)
    name = recipe_file(recipe(TURN, copies=2))
    augforge.run(name, out="rerun", workers=1)
    before = snapshot("rerun/dataset")
    write(files)
    for out in ("rerun", "fresh"):
        augforge.run(name, out=out, overrides=overrides, workers=1)
    assert snapshot("rerun/dataset") == snapshot("fresh/dataset") != before


def test_only_a_changed_branch_is_rebuilt():
    yolo(val=2)
    name = recipe_file({"data": "data", "branches": {"original": {}, "a": {"steps": [FLIP]}, "b": {"steps": [TURN]}}})
    cli("run", name, "--workers", 1)
    assert "Reusing 3 of 4 shards" in cli("run", name, "--set", "branches.b.copies=2").stderr


def test_a_change_of_held_out_images_is_said():
    yolo(train=20)
    name = recipe_file(recipe(data={"path": "data", "split": {}}))
    cli("run", name, "--workers", 1)
    assert "have changed" not in cli("run", name, "--workers", 1, "--set", "branches.made.copies=2").stderr
    assert "held-out images have changed" in cli("run", name, "--workers", 1, "--set", "seed=1").stderr


def test_another_recipes_run_needs_overwrite_and_users_files_stay():
    yolo()
    augforge.run(recipe_file(recipe(FLIP), "first.yaml"), out="out", workers=1)
    mine = {"notes.txt": b"mine", "dataset/LICENSE": b"mine", "dataset/data/mine.parquet": b"mine"}
    before = snapshot(write(mine, "out"))
    second = ["run", recipe_file(recipe(TURN, copies=2), "second.yaml"), "--out", "out", "--workers", 1]
    assert "holds a run of another recipe" in cli(*second, status=2).stderr
    assert snapshot("out") == before
    cli(*second, "--overwrite")
    assert mine.items() <= snapshot("out").items()
    assert augforge.Run("out").dataset.num_rows == {"train": 12}


@pytest.mark.parametrize("name", ["dataset/a.jpg", "run.json", "checks.json", "report.html"])
def test_even_overwrite_leaves_what_augforge_did_not_make(name):
    yolo()
    write({name: "{}"}, "out")
    command = ["run", recipe_file(recipe(FLIP)), "--out", "out", "--overwrite"]
    assert "was not made by augforge" in cli(*command, status=2).stderr
    assert snapshot("out") == {name: b"{}"}


def test_a_run_is_not_written_over_its_own_data():
    yolo()
    augforge.run(recipe(FLIP), out="out", workers=1)
    with pytest.raises(augforge.UserError, match="over its own data"):
        augforge.run(recipe(FLIP), "out", out="out", overwrite=True)


def test_a_second_run_on_a_busy_folder_is_refused():
    yolo()
    with RunFolder(Path("out")).locked():
        done = subprocess.run([*AUGFORGE, "run", recipe_file(recipe(FLIP)), "--out", "out"], capture_output=True)
    assert done.returncode == 2
    assert b"another augforge is writing" in done.stderr
    assert len(rows(augforge.run("recipe.yaml", out="out", workers=1))) == 6


@pytest.mark.parametrize("out", ["data/labels", "data/images/train"])
def test_an_out_among_the_datas_own_folders_is_refused(out):
    before = snapshot(yolo())
    assert "one of the data's own folders" in cli("run", recipe_file(recipe(FLIP)), "--out", out, status=2).stderr
    assert snapshot("data") == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: f"{card}\nShot in March.\n",
        lambda card: card.replace("{\n", '{\n "license": "mit",\n', 1).replace("# Augmented", "Shot in March.\n# My"),
        lambda card: "---\n# ours\nlicense: mit\n---\nShot in March.\n".replace("\n", "\r\n"),
        lambda card: "Shot in March.\n",
    ],
)
def test_a_rebuild_keeps_what_the_user_wrote_in_the_card(edit):
    yolo()
    name, card = recipe_file(recipe(FLIP)), Path("out/dataset/README.md")
    augforge.run(name, out="out", workers=1)
    card.write_bytes((edited := edit(card.read_text())).encode())
    run = augforge.run(name, out="out", overrides=["branches.made.copies=2"], workers=1)
    assert all(words in card.read_text() for words in ("Shot in March.", "mit", "# ours", "# My") if words in edited)
    assert ("| train | 12 |" in card.read_text()) == ("| train | 6 |" in edited)
    assert run.dataset.num_rows == {"train": 12}


def test_one_sources_many_copies_span_shards():
    yolo(train=1, size=(32, 24))
    run = augforge.run(recipe(FLIP, copies=600), workers=1)
    assert (len(run.files("train")), len({row["id"] for row in rows(run)})) == (3, 600)
