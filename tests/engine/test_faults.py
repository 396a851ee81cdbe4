"""Each fault ends in the right dataset, or in a message and a rerun that completes."""

import os
import random
import shlex
import signal
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import augforge
from augforge.cache import cache_dir
from helpers import AUGFORGE, cli, cli_json, isolated, photo, recipe, recipe_file, snapshot, write, yolo, zipped

PLUGINS = """
import pathlib, time
import numpy as np
from augforge.plugin import Check, Trainable, Transform

class Noisy(Trainable, Transform):
    def fit(self, training):
        time.sleep(0.2)
        return {"level": np.array(len(training.samples))}

    def load(self, state):
        self.level = int(state["level"])

    def apply(self, sample, draw):
        if draw.rng.random() < 0.01 and (fault := pathlib.Path("fault")).exists():
            exec(fault.read_text())
        return sample.with_image(sample.image ^ draw.rng.integers(self.level, size=sample.image.shape, dtype="u1"))

class Rows(Check):
    def score(self, run, device):
        time.sleep(0.2)
        return {"count": sum(1 for _ in run.rows("train", ["id"]))}
"""
WORDS = ["run", "recipe.yaml", "--plugin", "mine.py", "--device", "cpu", "--workers", "2"]


@pytest.fixture
def calm(monkeypatch):
    """What an undisturbed run makes. Afterwards no process that the test started may be left."""
    monkeypatch.setenv("AUGFORGE_TEST_MARK", mark := uuid.uuid4().hex)
    zipped(yolo(train=4, val=2, size=(32, 24)))
    write({"mine.py": PLUGINS}, ".")
    recipe_file(recipe("noisy", copies=256, data="data.zip", checks=["rows"]))
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("calm-cache").resolve()))
    cli(*WORDS[:-1], 1, "--out", "calm")
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("cache").resolve()))
    yield made("calm")
    deadline = time.monotonic() + 30
    while left := [each for each in psutil.process_iter() if _started_under(each, mark)]:
        assert time.monotonic() < deadline, [each.cmdline() for each in left]
        time.sleep(0.1)


def _started_under(process, mark):
    with suppress(psutil.Error):
        return process.environ().get("AUGFORGE_TEST_MARK") == mark and process.ppid() != os.getpid()


def made(folder):
    return {name: data for name, data in snapshot(folder).items() if not name.startswith((".augforge/", "report"))}


def start(out="out", workers="2"):
    pipes = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    return subprocess.Popen([*AUGFORGE, *WORDS[:-1], workers, "--out", out], text=True, start_new_session=True, **pipes)


def rerun(out="out"):
    said = cli(*WORDS[:-1], 1, "--out", out).stderr
    return made(out), said


def test_twenty_kills_at_random_moments_end_in_the_undisturbed_bytes(calm):
    began = time.monotonic()
    assert start("timed", "1").wait() == 0
    whole, rng, kills = time.monotonic() - began, random.Random(0), 0
    for round in range(100):  # each goes on from its kills until a run gets through, on a cold cache
        os.environ["AUGFORGE_CACHE"] = str(Path(f"cache-{round}").resolve())
        while kills < 20:
            with start(str(round), "1" if kills % 4 else "2") as process, suppress(subprocess.TimeoutExpired):
                try:
                    assert process.wait(whole * rng.uniform(0.1, 0.9)) == 0, process.stderr.read()
                    break
                finally:
                    process.kill()
            kills += 1
            dataset = snapshot(f"{round}/dataset")
            assert not dataset or dataset == snapshot("calm/dataset")
        assert rerun(str(round))[0] == calm
        if kills == 20:
            return
    pytest.fail("the runs were never killed")


def test_ctrl_c_keeps_finished_shards(calm):
    with start() as process:
        while not list(Path("out").glob(".augforge/shards/*.parquet")):
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 1
    assert "error: interrupted" in said and "Traceback" not in said
    result, said = rerun()
    assert result == calm and "Reusing" in said


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("import os; os.kill(os.getpid(), 9)", "a worker process died"),
        ("1 / 0", "noisy failed on images/train/"),
        ("object.__setattr__(sample, 'image', sample.image[..., 0])", "must be uint8 of shape (H, W, 3)"),
        ("sample.boxes.xyxy[:] = np.nan", "boxes must be finite"),
    ],
)
def test_a_dying_worker_or_a_faulty_plugin_is_named(calm, fault, message):
    Path("fault").write_text(fault)
    with start(workers="1" if "sample" in fault else "2") as process:
        said = process.stderr.read()
    assert process.returncode == 1 and message in said and "Traceback" not in said
    assert not Path("out/dataset").exists()
    Path("fault").unlink()
    assert rerun()[0] == calm


def test_a_source_that_changes_mid_run_is_named(calm):
    write({"new.jpg": photo(77)}, ".")
    Path("fault").write_text("pathlib.Path('data/images/train/3.jpg').write_bytes(open('new.jpg', 'rb').read())")
    words = [*WORDS[:-1], 1, "--data", "data"]
    assert "3.jpg changed while augforge was running" in cli(*words, "--out", "out", status=2).stderr
    assert "Reusing" not in cli(*words, "--out", "fresh").stderr
    cli(*words, "--out", "out")
    assert made("out") == made("fresh")


def test_a_full_disk_is_named_and_a_rerun_with_room_completes(calm):
    run = shlex.join([*AUGFORGE, *WORDS, "--out", "disk/out"])
    setup = f"mkdir disk; mount -t tmpfs -o size=700k none disk; ! {run}; mount -o remount,size=99m disk; {run}"
    done = isolated("--mount", setup, ["cp", "-r", "disk/out", "out"])
    assert done.returncode == 0, done.stderr
    assert "error: a disk is full" in done.stderr and "Reusing" in done.stderr and "Traceback" not in done.stderr
    assert snapshot("out/dataset") == snapshot("calm/dataset")


@pytest.mark.parametrize(("folder", "remedy"), [("out", "Choose another --out"), ("cache", "set AUGFORGE_CACHE")])
def test_a_read_only_folder_is_named(calm, folder, remedy):
    done = isolated(
        "--mount", f"mkdir {folder}; mount -t tmpfs -o ro none {folder}", [*AUGFORGE, *WORDS, "--out", "out"]
    )
    assert done.returncode and "Read-only file system" in done.stderr and remedy in done.stderr
    assert rerun()[0] == calm


def truncate(*patterns):
    for pattern in patterns:
        path = min(Path().glob(pattern))
        data = path.read_bytes()
        path.unlink()  # it may be a hard link
        path.write_bytes(data[: len(data) // 2])


def test_truncated_shards_fits_and_unpacked_files_are_made_again(calm):
    rerun()
    truncate("out/dataset/data/train-*", "out/sources/*", "out/fits/*/state.*")
    truncate("cache/fits/*/state.*", "cache/archives/*/images/train/*")
    result, said = rerun()
    assert result == calm and "cached for next time" in said and "Reusing 4 of 6" in said


def test_files_with_zeroed_bytes_in_the_middle_are_made_again(calm):
    rerun()
    for pattern in (
        "out/dataset/data/train-*",
        "out/sources/*",
        "out/fits/*/state.*",
        "cache/fits/*/seen.*",
        "cache/archives/*/images/train/*",
    ):
        with min(Path().glob(pattern)).open("r+b") as file:
            file.seek(len(file.read()) // (6 if "sources" in pattern else 2))
            file.write(bytes(24))
    result, said = rerun()
    assert result == calm and "cached for next time" in said and "Reusing 4 of 6" in said


def test_a_disk_that_is_full_at_first_use_leaves_a_cache_that_can_be_cleared(calm):
    run = shlex.join([*AUGFORGE, *WORDS, "--out", "out"])
    setup = "mkdir cache; mount -t tmpfs -o size=8k none cache; head -c 8192 /dev/zero > cache/full"
    setup += f"; ! {run}; mount -o remount,size=99m cache; {run}"
    done = isolated("--mount", setup, [*AUGFORGE, "cache", "--clear"])
    assert "a disk is full" in done.stderr and "archives: unpacked" in done.stdout and "left alone" not in done.stderr


def test_truncated_features_and_trainings_are_made_again(cache, monkeypatch):
    yolo(val=4)
    Path("cache").mkdir()
    (cache / "hub").mkdir(parents=True, exist_ok=True)
    Path("cache/hub").symlink_to(cache / "hub")
    monkeypatch.setenv("AUGFORGE_CACHE", "cache")
    checks = [{"classifier": {"seeds": 1, "steps": 2}}, {"yolo": {"seeds": 1, "steps": 1, "size": 64, "batch": 2}}]
    first = augforge.run(recipe(checks=checks), out="first", workers=1).checks
    truncate("cache/features/*.sqlite", "cache/classifier/*/*.npz", "cache/yolo/*/model.*", "cache/yolo/*/*.npy")
    assert augforge.run(recipe(checks=checks), out="second", workers=1).checks == first


def test_two_runs_share_one_cold_cache(calm):
    with start("a") as first, start("b") as second:
        said = first.stderr.read() + second.stderr.read()
    assert made("a") == made("b") == calm
    assert said.count("cached for next time") == 1


def test_cache_shows_and_clears_only_what_augforge_made(calm):
    mine = snapshot(write({"weights/best.pt": "mine", "notes.txt": "mine"}, "cache"))
    rerun()
    held = cli_json("cache")["bytes"]
    assert held["archives"] > 3000 and held["fits"] > 0 and "weights" not in held
    cli("cache", "fits", "--clear")
    assert cli_json("cache")["bytes"].keys() == held.keys() - {"fits"}
    assert "weights is left alone" in cli("cache", "--clear").stderr
    assert snapshot("cache") == mine
    assert "cached for next time" not in rerun()[1]


def test_cache_clears_what_may_hold_a_users_work_only_by_name(monkeypatch):
    monkeypatch.setenv("AUGFORGE_CACHE", "cache")
    (cache_dir("weights") / "inception.pth").touch()
    assert "weights is kept" in cli("cache", "--clear").stderr
    assert Path("cache/weights/inception.pth").exists()
    cli("cache", "weights", "--clear")
    assert not Path("cache/weights").exists()
