"""Each training example takes a few real steps, and the notebook runs."""

import math
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import augforge
from helpers import FLIP, ROOT, cli, recipe, recipe_file, yolo


@pytest.mark.parametrize(
    ("example", "format", "arguments"),
    [
        ("pytorch_loop", None, [2]),
        ("transformers_trainer", "imagefolder", ["export", 2, 64]),
        ("ultralytics_trainer", "yolo", ["export/data.yaml", 2, 64]),
    ],
)
def test_an_example_trains_through_the_recipe(example, format, arguments, cache, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(Path.cwd()))
    monkeypatch.setenv("HF_HUB_CACHE", str(cache / "hub"))
    yolo(train=4, val=2)
    if format:
        cli("export", "data", "--format", format, "--to", "export")
    words = [ROOT / "examples" / "training" / f"{example}.py", recipe_file(recipe(FLIP, "mosaic")), *arguments]
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert 0 < float(done.stdout.rpartition("loss ")[2]) < math.inf


def test_the_notebook_shows_a_preview_and_a_report():
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    NotebookClient(notebook).execute()
    shown = [each["data"] for cell in notebook.cells for each in cell.get("outputs", ()) if "data" in each]
    assert "image/png" in shown[1] and "<iframe sandbox srcdoc=" in shown[2]["text/html"]
    assert Path("notebook-yolo/data.yaml").is_file()


def test_every_public_name_is_listed_and_there():
    assert {"inspect", "preview", "pick", "compare", "transform"} <= set(dir(augforge))
    assert all(getattr(augforge, name) for name in dir(augforge))
