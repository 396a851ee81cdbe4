"""The manual's commands, recipes and Python, run in order in one folder, on tiny data and budgets."""

import re
import runpy
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import augforge
from augforge.checks.classifier import check as classifier
from augforge.execution.local import LocalExecutor
from augforge.plugin import Segmenter, Task
from augforge.recipe.steps import Branch
from helpers import ROOT, ROW, cli, photo, video, write, yolo, yolo_files, zipped

# Installing is tested with the packages. `view` is only parsed here, and has its own tests.
NOT_RUN = re.compile(r"make |pip |python[\d.]* |source |\.venv/|pytest augforge-")


def pages():
    names = re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text(), re.M)
    return [*(ROOT / "docs" / name for name in names), ROOT / "README.md"]


def make_what_the_manual_names():
    files = {"data.yaml": "names: [bottle, can, fish]"}
    for dive, split in enumerate(["train"] * 3 + ["val"] * 2 + ["test"] * 2):
        for frame in range(2):
            files[f"images/{split}/dive{dive}_frame{frame}.jpg"] = photo(dive * 2 + frame)
            files[f"labels/{split}/dive{dive}_frame{frame}.txt"] = f"{frame}{ROW[1:]}"
    write(files, "my-data")
    write({"classes.txt": "tin", "a.jpg": photo(90), "a.txt": ROW}, "other-site")
    write({"a.jpg": photo(), "boxes.csv": "photo,a,b,c,d,kind\na.jpg,1,1,9,9,net"}, "sheet")
    table = "filename,xmin,ymin,xmax,ymax,class\na.jpg,1,1,{},9,net"
    write({"a.jpg": photo(), "first.csv": table.format(8), "corrected/all.csv": table.format(9)}, "survey")
    write({f"{seed}.jpg": photo(seed) for seed in range(500, 760)}, "data/seabed")
    for name in ("deeptrash", "aquarium", "screws"):
        zipped(yolo(name, train=3, val=4))
    frames = {re.sub(r"/(\d)", r"/vid_\1", name): each for name, each in yolo_files(train=53, val=4, test=4).items()}
    write(frames | {"data.yaml": "names: [trash_plastic, x]"}, "data/deeptrash")
    write({f"images/train/{index}.jpg": photo(800 + index) for index in range(6)}, yolo("data/litter"))
    yolo("data/aquarium", train=43, val=4, test=4)
    for name in ("dive1.mp4", "dive2.mp4"):
        video(name, [0, 1])
    Path("benchmarks").symlink_to(ROOT / "benchmarks")
    Path("dives").mkdir()
    video("dives/reef.mp4", [300, 301, 302])


def run_line(line):
    words = shlex.split(line, comments=True)
    if not words or NOT_RUN.match(line):
        return
    if words[0] == "pytest":
        subprocess.run([sys.executable, "-m", *words], check=True)
    elif ">" in words:
        Path(words[-1]).write_text(cli(*words[1:-2]).stdout)
    else:
        assert words[0] == "augforge"
        cli(*words[1:])


@pytest.fixture
def one_executor(monkeypatch):
    """All runs share their isolated worker, as each new one spends ten seconds on imports. With one core, the other
    steps run in this process, under the test's patches."""
    with LocalExecutor("cpu", 1) as executor:
        monkeypatch.setattr("augforge.api.open_executor", lambda *given: nullcontext(executor))
        monkeypatch.setattr("augforge.execution.local.LocalExecutor", lambda *given: nullcontext(executor))
        (shrink := shrink_budgets())(monkeypatch.setattr)
        list(executor.map([Task(lambda device: shrink(setattr), isolated=True)]))
        yield


def shrink_budgets():
    def apply(patch):
        from augforge.checks.yolo import detector
        from augforge.checks.yolo.options import TrainConfig
        from augforge.plugin import Draw
        from augforge.steps.dinov2 import examples, model, proposals, refiner
        from augforge.steps.pseudo_label import selection

        patch(detector, "CPU_BUDGET", {"size": 64, "batch": 2, "steps": 1})
        patch(detector, "TrainConfig", lambda *given, **settings: TrainConfig(*given, **settings | {"steps": 1}))
        patch(model, "side_for", lambda sizes: 56)
        patch(examples, "MAX_CROPS_AN_OBJECT", 1)
        for head in (proposals, refiner):
            patch(head, "train", lambda head, loss, *settings: loss())
        patch(selection, "FALLBACK_THRESHOLD", 1e-9)  # so that a teacher of one step labels something
        patch(Draw, "reject", lambda self, *why: None)  # as one step's outputs would be

    return apply


def test_every_example_runs(monkeypatch, one_executor):
    make_what_the_manual_names()
    monkeypatch.setattr("augforge.data.demo.demo_folder", lambda: Path("my-data").resolve())
    monkeypatch.setattr("augforge.views.fiftyone.show_run", lambda run, port, announce: None)
    monkeypatch.setattr(
        "augforge.recipe.load.Branch", lambda *given, **rest: Branch(*given[:2], 1, given[3] and 4, **rest)
    )
    monkeypatch.setattr("augforge_gan.options.TrainConfig.total", lambda self, pictures: 1)
    monkeypatch.setattr("augforge_gan.trainer._refuse_failure", lambda *given: None)
    monkeypatch.setattr("augforge.segmentation.sam.Sam.mask", lambda self, region: Segmenter("box")(region))
    monkeypatch.setattr("augforge_paste.step.fault_of", lambda *given: None)  # these pictures hold no real objects
    monkeypatch.setattr("augforge_paste.step.shortfall", lambda counts, fillable, share: 0.5 * fillable)
    monkeypatch.setitem(classifier.BUDGETS, "probe", (2, 8))
    blocks = [
        block
        for page in pages()
        for block in re.findall(r"^```(sh|yaml|python)\n(.*?)^```", page.read_text(), re.M | re.S)
    ]
    assert len(blocks) > 25
    for index, (language, text) in enumerate(blocks):
        print(text)
        if named := re.match(r"# (\S+\.(py|yaml))\n", text):
            Path(named[1]).write_text(text)
        elif language == "yaml":
            content = {"data": "my-data", "branches": {"original": {}}} | YAML(typ="safe").load(text)
            augforge.run(content, out=f"runs/{index}", checks=False, workers=1)
        elif language == "python":
            exec(text, {})
        else:
            for line in text.splitlines():
                run_line(line)


def test_the_reference_is_up_to_date():
    for name, page in runpy.run_path(str(ROOT / "tools" / "reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8") == page(), "run `make reference`"
