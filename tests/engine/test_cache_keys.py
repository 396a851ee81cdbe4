"""A cached thing is keyed by the code and the data that it depends on: no less, and no more."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import AUGFORGE, ROOT, cli, recipe, recipe_file, write, yolo

LIKE = {"water": {"like": {"path": "data", "limit": 3}, "min_contrast": 0}}


def test_an_edit_to_the_core_outdates_only_what_that_code_makes():
    yolo()
    shutil.copytree(ROOT / "augforge", "edited/augforge", ignore=shutil.ignore_patterns("__pycache__"))
    command = [*AUGFORGE, "run", recipe_file(recipe(LIKE)), "--workers", "1"]
    settings = {"PYTHONPATH": str(Path("edited").resolve()), "AUGFORGE_CACHE": "cache"}

    def redone(*files):
        for file in files:
            with Path("edited/augforge", file).open("a") as stream:
                stream.write("\nEDITED = 1\n")
        said = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True).stderr
        return {"fit": "cached for next time" in said, "shards": "Reusing" not in said}

    assert redone() == {"fit": True, "shards": True}
    unrelated = "cli/building.py", "views/report/page.py", "evaluation/verdict.py", "data/writers/coco.py"
    assert redone(*unrelated) == {"fit": False, "shards": False}
    assert redone("engine/box_filter.py") == {"fit": False, "shards": True}
    assert redone("images.py") == {"fit": True, "shards": True}


@pytest.mark.parametrize("line", ["from levels import LEVEL", "from kit.fog import LEVEL"])
def test_an_edit_to_what_a_plugin_file_imports_rebuilds(line):
    yolo()
    code = f"""
from augforge.plugin import Transform

class Fog(Transform):
    def apply(self, sample, draw):
        {line}
        return sample.with_image(sample.image * 0 + LEVEL)
"""
    write({"fog.py": code, "kit/__init__.py": "", "kit/fog.py": "from levels import LEVEL", "other.py": ""}, "mine")
    command = [*AUGFORGE, "run", recipe_file(recipe("fog")), "--plugin", "mine/fog.py", "--workers", "1"]

    def said(files):
        write(files, "mine")
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    said({"levels.py": "LEVEL = 9"})
    assert "Reusing 1 of 2" in said({"levels.py": "LEVEL = 200"})
    assert "Reusing 2 of 2" in said({"other.py": "x = 1"})


def test_a_fit_that_reads_no_label_outlasts_a_relabelling():
    yolo()
    words = ["run", recipe_file(recipe(LIKE, seed=41)), "--workers", 1]
    assert "cached for next time" in cli(*words).stderr
    write({"labels/train/0.txt": "1 0.5 0.5 0.3 0.3", "data.yaml": "names: [jar, can]"})
    assert "cached for next time" not in cli(*words).stderr
