import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import augforge
from augforge import progress
from augforge.views.preview import GAP, TILE
from augforge.views.tiles import CAPTION
from helpers import FLIP, ROW, cli, cli_json, extent, read, recipe, recipe_file, saved, write, yolo


def test_help_loads_no_heavy_library():
    code = "import sys, augforge.cli; print(*{'numpy', 'pydantic', 'torch', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_a_command_that_has_loaded_torchs_compiler_ends_quietly():
    code = "import torch._dynamo, augforge.cli; augforge.cli.main(['cache'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""


def test_run_puts_its_summary_on_stdout_and_progress_on_stderr(monkeypatch):
    monkeypatch.setattr(progress, "QUICK_S", 0)
    yolo(val=2)
    result = cli("run", recipe_file(recipe(FLIP, copies=2)), "--workers", 1)
    assert result.stdout.splitlines()[1].split() == ["train/made", "12", "12", "0", "0", "0", "0", "0"]
    assert "augforge export runs/recipe --format yolo" in result.stdout
    assert "Building" in result.stderr
    assert "Building" not in result.stdout


def test_missing_deeptrash_says_where_to_get_it():
    message = cli("run", "deeptrash", status=2).stderr
    for part in (
        "https://drive.google.com/drive/folders/1fsS_u2QpbRGynYkP6-D6cfvq8r0hpjXI",
        "data/deeptrash",
        "--data",
    ):
        assert part in message
    assert 'Did you mean "deeptrash"?' in cli("run", "deeptrsh", status=2).stderr


def test_faults_are_listed_together_before_any_work_or_skipped_and_recorded():
    yolo()
    write({"images/train/1.jpg": b"?", "labels/train/2.txt": f"{ROW}0 x 1 1 1"})
    name = recipe_file(recipe(FLIP))
    message = cli("run", name, status=2).stderr
    assert "data/images/train/1.jpg: not an image" in message
    assert "data/labels/train/2.txt:2: " in message
    assert not Path("runs").exists()
    assert "Traceback" in cli("run", name, "--debug", status=2).stderr
    cli("run", name, "--set", "on_error=skip", "--workers", 1)
    manifest = augforge.Run("runs/recipe").manifest
    assert (manifest["splits"]["train"]["rows"], len(manifest["problems"])) == (4, 2)


def test_a_check_that_needs_a_held_out_split_says_so_before_any_work():
    yolo()
    assert "needs a validation split" in cli("run", recipe_file(recipe(FLIP, checks=["yolo"])), status=2).stderr
    assert not Path("runs").exists()
    cli("run", "recipe.yaml", "--no-checks", "--workers", 1)


def test_preview_draws_the_box_where_the_object_went():
    image = np.zeros((40, 80, 3), np.uint8)
    image[10:30, 10:30, 2] = 255
    write({"classes.txt": "can", "a.png": saved(image, "PNG"), "a.txt": ROW})
    assert cli("preview", recipe_file(recipe(FLIP))).stdout == "preview-recipe.png\n"
    tile = np.array(Image.open("preview-recipe.png"))[GAP + CAPTION :, 2 * GAP + TILE :][:, :TILE]
    drawn, shown = extent(tile[..., 0] > 200), extent((tile[..., 2] > 200) & (tile[..., 0] < 50))
    assert drawn[0] > TILE / 2
    assert np.abs(np.subtract(drawn, shown)).max() <= 3
    assert "is not a preview" in cli("preview", "recipe.yaml", "--out", "data/a.png", status=2).stderr


def test_plugins_lists_the_built_ins_and_their_options():
    listing = cli_json("plugins")
    assert {"albumentations", "kornia"} <= {each["name"] for each in listing["augmenters"]}
    assert {"fid", "realism", "classifier", "yolo"} <= {each["name"] for each in listing["checks"]}
    assert "split: validation | test" in cli("plugins", "yolo").stdout
    assert 'Did you mean "kornia"?' in cli("plugins", "cornia", status=2).stderr


def test_the_demo_has_a_rare_class_and_no_leak():
    source = read("demo")
    counts = np.bincount(np.concatenate([record.boxes.labels for record in source.records()]))
    assert len(counts) >= 3
    assert 0 < counts.min() < counts.max() / 4
    assert not source.problems
    assert not any(record.leaked for record in source.records())
