"""Plugins from a file or a notebook, edited code, API versions and the recipe schema."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import augforge
from augforge.images import decode
from augforge.recipe.load import load_recipe, shipped_recipes
from helpers import cli, install, recipe, recipe_error, recipe_file, rows, write, yolo

FOG = """
from augforge.plugin import Options, Transform

LEVEL = 100

class SeaFog(Transform):
    class Options(Options):
        more: int = 0
        "Added to the level."

    def apply(self, sample, draw):
        return sample.with_image(sample.image * 0 + LEVEL + self.options.more)
"""
HOOK = """
from augforge.plugin import hookimpl

@hookimpl
def augforge_augmenters():
    return {"sea_fog": SeaFog}
"""


def level():
    return int(decode(rows(augforge.Run("runs/recipe"))[0]["image"]["bytes"]).mean())


@pytest.fixture
def name():
    yolo(val=2)
    return recipe_file(recipe({"sea_fog": {"more": 5}}))


def test_a_file_runs_in_workers_and_an_edit_rebuilds(name):
    for wanted in (100, 200):
        write({"fog.py": FOG.replace("100", str(wanted))}, ".")
        cli("run", name, "--plugin", "fog.py", "--workers", 2)
        assert level() == wanted + 5
    assert "Reusing 3 of 3" in cli("run", name, "--plugin", "fog.py").stderr
    assert "has no checks" in cli("check", "runs/recipe").stdout


def test_editing_an_installed_plugin_rebuilds(name, monkeypatch):
    for wanted in (100, 20):
        install("fogger", FOG.replace("100", str(wanted)) + HOOK, monkeypatch)
        cli("run", name, "--workers", 1)
        assert level() == wanted + 5


def test_an_edit_that_this_process_has_not_imported_is_refused(name, monkeypatch):
    install("fogger", FOG + HOOK, monkeypatch)
    load_recipe(name)
    write({"fogger.py": f"{FOG}{HOOK}LEVEL = 1"}, "site/fogger")
    assert "edited after it was imported" in cli("run", name, status=2).stderr


def test_a_class_from_a_notebook_runs_in_workers_and_follows_its_globals(name):
    cells = """
import augforge
for LEVEL in (100, 200):
    run = augforge.run("recipe.yaml", plugins=[SeaFog], workers=2)
    print(run.dataset["train"][0]["image"].getpixel((0, 0))[0])
"""
    assert subprocess.check_output([sys.executable, "-c", FOG + cells], text=True).split() == ["105", "205"]


@pytest.mark.parametrize("step", ["fog.py", "fog:SeaFog", "./fog.py:SeaFog", "fog.SeaFog"])
def test_a_recipe_alone_loads_no_code(step):
    write({"fog.py": f"open('loaded', 'w')\n{FOG}"}, ".")
    assert "no augmenter" in recipe_error(recipe(step))
    assert 'no option "plugins"' in recipe_error(recipe(plugins=["fog.py"]))
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("\n\nundefined", "fog.py:3: NameError"),
        ("\ndef (", "fog.py:2: SyntaxError"),
        ("x = 1", "fog.py holds no plugin"),
        (FOG.replace("def apply", "def aply"), "does not define apply"),
    ],
)
def test_a_fault_in_the_file_is_named(name, code, cause):
    write({"fog.py": code}, ".")
    assert cause in cli("run", name, "--plugin", "fog.py", status=2).stderr


@pytest.mark.parametrize(("version", "remedy"), [(2, "Upgrade augforge."), (0, "Upgrade fogger.")])
def test_a_plugin_for_another_api_version_says_what_to_upgrade(version, remedy, monkeypatch):
    install("fogger", f"AUGFORGE_API = {version}\n{FOG}{HOOK}", monkeypatch)
    message = recipe_error(recipe("sea_fog"))
    assert f"written for plugin API {version}, and this augforge has API 1. {remedy}" in message


@pytest.mark.parametrize("name", ["albumentations", "kornia", "fid", "realism", "classifier", "yolo"])
def test_the_example_that_plugins_shows_is_a_valid_recipe(name):
    example = YAML(typ="safe").load(cli("plugins", name).stdout.partition("In a recipe:")[2])
    loaded = load_recipe({"branches": {"original": {}}} | example)
    assert [step.name for step in (*loaded.steps, *loaded.checks)] == [name]


def test_the_schema_accepts_real_recipes_and_catches_typos_in_installed_plugins(monkeypatch):
    install("fogger", FOG + HOOK, monkeypatch)
    schema = json.loads(cli("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    valid = jsonschema.Draft202012Validator(schema).is_valid
    assert all(valid(YAML(typ="safe").load(path)) for path in shipped_recipes().values())
    assert valid(recipe({"sea_fog": {"more": 1, "p": 0.5}}, "sea_fog", checks=[{"yolo": None}]))
    for wrong in (recipe({"sea_fog": {"mor": 1}}), recipe("see_fog"), recipe(checks=[{"yolo": {"split": "train"}}])):
        assert not valid(wrong)
