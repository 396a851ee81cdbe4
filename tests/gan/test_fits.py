"""Resuming, reusing and sharing a GAN's fit, and the leaks that one can cause."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

import augforge
from augforge.testing import conformance
from helpers import cli, photo, read, recipe_file, rows, snapshot, write, yolo
from hub import stand_in_hub

TestDcgan = conformance("dcgan", {"size": 32, "width": 8, "train": {"steps": 2}})
TestCycleGan = conformance("cyclegan")

STEPS = {
    "dcgan": {"size": 32, "width": 16, "crops": True, "train": {"steps": 10, "batch": 4, "lr": 1e-4}},
    "cyclegan": {"masks": "box", "size": 32, "width": 4, "blocks": 1, "train": {"steps": 12}},
}
KILLED = """
import os, signal, augforge.cli, augforge_gan.trainer as trainer
trainer.CHECKPOINT_S, save = 0, trainer._save
trainer._save = lambda gan, step, path: os.kill(os.getpid(), signal.SIGKILL) if step == 7 else save(gan, step, path)
augforge.cli.main()
"""


def content(name, count=4, **changes):
    return {"data": "data", "branches": {"made": {"count": count, "steps": [{name: STEPS[name] | changes}]}}}


def fit_of(run):
    (folder,) = augforge.Run(run).manifest["fits"].values()
    return Path(run, folder)


def images(run):
    return [row["image"]["bytes"] for row in rows(augforge.Run(run))]


@pytest.mark.parametrize("name", STEPS)
def test_a_killed_fit_resumes_to_the_same_weights_and_more_outputs_do_not_retrain(name, cache, monkeypatch):
    yolo()
    recipe = recipe_file(content(name) | {"seed": 11})
    cli("run", recipe, "--out", "whole", "--workers", 1)
    cached = cache / "fits" / json.loads((fit_of("whole") / "fit.json").read_text())["key"]
    shutil.rmtree(cached)
    assert subprocess.run([sys.executable, "-c", KILLED, "run", recipe, "--out", "resumed"]).returncode == -9
    cli("run", recipe, "--out", "resumed", "--workers", 2)
    logged = [json.loads(line)[0] for line in (fit_of("resumed") / "history/losses.jsonl").read_text().splitlines()]
    assert logged[:9] == [1, 2, 3, 4, 5, 6, 7, 7, 8]
    assert snapshot(fit_of("resumed"))["state.safetensors"] == snapshot(fit_of("whole"))["state.safetensors"]
    assert images("resumed") == images("whole")
    shutil.rmtree(cached)  # the run has its own copy
    assert "cached for next time" not in cli("run", recipe, "--out", "whole", "--set", "branches.made.count=9").stderr
    assert "<polyline" in Path("whole/report.html").read_text()


def test_a_truncated_checkpoint_and_a_torn_loss_line_start_the_fit_again(cache):
    yolo()
    first = augforge.run(content("dcgan") | {"seed": 12}, out="first", workers=1)
    key = json.loads((fit_of("first") / "fit.json").read_text())["key"]
    shutil.rmtree(cache / "fits" / key)
    half = (fit_of("first") / "state.safetensors").read_bytes()[:2000]
    write({"scratch/checkpoint.safetensors": half, "history/losses.jsonl": '[1, {"dis'}, cache / "fitting" / key)
    assert rows(augforge.run(content("dcgan") | {"seed": 12}, out="again", workers=1)) == rows(first)
    assert "<polyline" in Path("again/report.html").read_text()


def test_weights_load_an_earlier_fit_from_a_folder_or_the_hub():
    yolo()
    cli("run", recipe_file(content("dcgan")), "--out", "first")
    files = {name: data for name, data in snapshot(fit_of("first")).items() if "/" not in name}
    recipe = recipe_file({"data": "data", "branches": {"made": {"count": 4, "steps": [{"dcgan": {}}]}}}, "again.yaml")
    words = ["run", recipe, "--set"]
    assert "cached for next time" not in cli(*words, f"branches.made.steps.dcgan.weights={fit_of('first')}").stderr
    with stand_in_hub("someone/gan", files) as environment:
        command = [sys.executable, "-m", "augforge", *words, "branches.made.steps.dcgan.weights=someone/gan"]
        subprocess.run([*command, "--out", "hub"], env=os.environ | environment, check=True)
    assert images("first") == images("runs/again") == images("hub")


def test_a_fits_classes_are_matched_by_name():
    yolo()
    cli("run", recipe_file(content("dcgan")), "--out", "first")
    write({"data.yaml": "names: [can, net]"})
    weights = str(fit_of("first"))
    with pytest.raises(augforge.UserError, match='the fit makes "bottle", which this data lacks'):
        augforge.run(content("dcgan", weights=weights))
    assert {row["label"] for row in rows(augforge.run(content("dcgan", weights=weights, classes="can")))} == {0}


def test_weights_that_are_not_a_fit_of_that_plugin_are_refused():
    yolo()
    cli("run", recipe_file(content("dcgan")), "--out", "first")
    for weights, message in (
        (fit_of("first"), "a fit of dcgan"),
        ("first", "not a whole fit"),
        ("first/x", "no folder"),
    ):
        with pytest.raises(augforge.UserError, match=f"cyclegan.weights: .*{message}"):
            augforge.run(content("cyclegan", weights=str(weights)))


def leaked(run):
    return [row["source_id"] for row in rows(run, "validation") if row["leaked"]]


def test_held_out_images_that_a_fit_saw_are_marked_even_through_its_weights():
    yolo(val=3)
    write({"a.png": photo(100_001, 120, 60, "PNG"), "b.jpg": photo(7)}, "water")  # a resized validation image
    first = augforge.run(content("cyclegan", target="water"), out="first")
    again = augforge.run(content("cyclegan", weights=str(fit_of("first"))))
    assert leaked(first) == leaked(again) == ["images/val/1.jpg"]
    cli("export", "first", "--format", "yolo", "--to", "clean", "--drop-leaked")
    assert len(read("clean").splits["validation"]) == 2


def test_a_shared_fit_makes_the_same_images_holds_no_trace_of_its_own_and_says_that_leaks_are_unchecked():
    yolo(val=3)
    augforge.run(content("dcgan"), out="first")
    cli("share-fit", fit_of("first"), "--to", "shared")
    kept = snapshot("shared")
    own = json.loads((fit_of("first") / "fit.json").read_text())
    assert [name for name in sorted(kept) if name[0] != "."] == ["fit.json", "seen.safetensors", "state.safetensors"]
    assert not load_file("shared/seen.safetensors")["thumbnails"].size
    assert not any(digest.encode() in kept["fit.json"] for digest in [*own["seen"], own["images"]])
    checks = {"checks": [{"classifier": {"seeds": 1}}]}
    said = cli("run", recipe_file(content("dcgan", weights="shared") | checks), "--out", "again")
    assert images("again") == images("first")
    assert "Leaks cannot be checked" in said.stderr
    assert "Leaks cannot be checked" in augforge.Run("again").checks["classifier"]["scope"]
    assert "Leaks cannot be checked" in Path("again/report.html").read_text()


def test_a_fit_that_is_made_of_pictures_is_not_shared_and_no_fit_is_overwritten():
    yolo()
    augforge.run({"data": "data", "branches": {"made": {"steps": [{"paste": {"masks": "box"}}]}}}, out="pasted")
    assert "paste takes no `weights`" in cli("share-fit", fit_of("pasted"), "--to", "shared", status=2).stderr
    augforge.run(content("dcgan"), out="first")
    before = snapshot(fit_of("first"))
    cli("share-fit", fit_of("first"), "--to", fit_of("first"), status=2)
    assert snapshot(fit_of("first")) == before


def test_a_target_with_splits_lends_only_its_training_images():
    yolo(val=3)
    assert not leaked(augforge.run(content("cyclegan", target="data")))


def test_realism_is_not_scored_against_the_images_that_a_fit_saw():
    yolo()
    write({f"{seed}.jpg": photo(seed) for seed in range(20, 29)}, "water")
    recipe = content("cyclegan", 6, target={"path": "water", "limit": 5}) | {
        "checks": [{"fid": {"reference": "water"}}]
    }
    assert "fitted on 5 of the reference images" in cli("run", recipe_file(recipe)).stderr
    assert augforge.Run("runs/recipe").checks["fid"]["n"] == [2, 2]


@pytest.mark.parametrize(
    ("target", "check", "message"),
    [("water", {"fid": {"reference": "water"}}, "learns from the reference"), ("data:val", "fid", "a step's fit")],
)
def test_a_target_that_leaves_nothing_to_score_is_refused_before_the_fit(target, check, message):
    yolo(val=3)
    write({f"{seed}.jpg": photo(seed) for seed in range(20, 24)}, "water")
    said = cli("run", recipe_file(content("cyclegan", target=target) | {"checks": [check]}), status=2).stderr
    assert message in said
    assert "cached for next time" not in said
