"""Scaffolded plugins, the outside example and augforge's own wheel, each really built and installed."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import augforge
from augforge import plugin
from augforge.cli.plugins import KINDS
from helpers import ROOT, cli, recipe, recipe_file, rows, snapshot, yolo

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
LOCAL = ["--no-deps", "--no-build-isolation", "--no-index"]
EXAMPLE = ROOT / "examples" / "augforge-torchvision"


def test_each_kind_installs_passes_its_tests_and_runs_with_two_workers(monkeypatch):
    for kind in KINDS:
        cli("new-plugin", f"my-{kind}", "--kind", kind)
    shutil.copytree(EXAMPLE, EXAMPLE.name, ignore=shutil.ignore_patterns("build", "*.egg-info", "__pycache__"))
    packages = sorted(Path().resolve().iterdir())
    subprocess.run([*PIP, "install", *LOCAL, "--target", "site", *packages], check=True)
    monkeypatch.syspath_prepend(site := Path("site").resolve())
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    tested = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *(each / "tests" for each in packages)], capture_output=True
    )
    assert tested.returncode == 0, tested.stdout.decode()
    assert b"92 passed" in tested.stdout
    yolo(val=2)
    for kind in KINDS[:5]:
        cli("run", f"augforge-my-{kind}/recipe.yaml", "--data", "data", "--out", kind, "--workers", 2)
        run = augforge.Run(kind)
        assert run.checks if kind == "check" else f"my_{kind}" in rows(run)[-1]["trace"]
    # One verdict through the writer, the reader and the detector.
    cli(
        "export",
        "demo",
        "--format",
        "my_writer",
        "--to",
        "theirs",
        "--set",
        "data.limit={train: 20, validation: 20, test: 1}",
    )
    assert "detection: " in cli("run", "augforge-my-detector/recipe.yaml", "--data", "theirs", "--out", "all").stdout
    run = augforge.Run("all")
    result = run.checks["detection"]
    assert (run.manifest["source"]["format"], result["training"]["detector"]) == ("my_reader", "my_detector")
    assert result["verdict"] == "inconclusive" and 0 < result["baseline"] < 1 and result["held_out"]["images"] == 20
    flip = recipe({"torchvision": {"transforms": [{"RandomHorizontalFlip": {"p": 1}}]}})
    assert rows(augforge.run(flip, workers=1))[0]["objects"]["bbox"] == [[50, 10, 20, 20]]


def test_the_simplest_plugin_is_about_twenty_lines():
    cli("new-plugin", "fog")
    assert len(Path("augforge-fog/augforge_fog.py").read_text().splitlines()) <= 24


@pytest.mark.parametrize(("name", "cause"), [("../up", "cannot name"), ("kornia", "is taken by"), ("fog", "exists")])
def test_new_plugin_refuses_a_name_that_would_do_harm(name, cause):
    Path("augforge-fog").mkdir()
    assert cause in cli("new-plugin", name, status=2).stderr
    assert not snapshot(".")


def test_plugins_and_the_example_use_public_names_only():
    folders = ROOT / "plugins", ROOT / "augforge/steps", ROOT / "augforge/checks", EXAMPLE / "augforge_torchvision"
    files = [file for folder in folders for file in folder.rglob("*.py")]
    nodes = [
        node for file in files for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)
    ]
    used = {
        (node.module, alias.name) for node in nodes for alias in node.names if node.module.split(".")[0] == "augforge"
    }
    used = {
        (module, name) for module, name in used if not module.startswith(("augforge.checks.", "augforge.steps."))
    }  # their own parts
    assert used
    assert used <= {("augforge.plugin", name) for name in plugin.__all__}


def test_the_wheel_holds_every_module_recipe_and_template():
    ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
    homes = {"augforge": "augforge/", "plugins": "", "recipes": "augforge_recipes/"}
    for name in homes:
        shutil.copytree(ROOT / name, name, ignore=ignored)
    wanted = {home + file for name, home in homes.items() for file in snapshot(name)}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, name)
    subprocess.run([*PIP, "wheel", *LOCAL, "."], check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == wanted
    assert "augforge/py.typed" in wanted


def test_without_an_extra_a_shipped_recipe_says_what_it_left_out_and_ones_own_is_refused(monkeypatch):
    monkeypatch.setattr("augforge.checks.yolo.environment.find_spec", lambda name: None)
    monkeypatch.setattr("augforge.segmentation.sam.distributions", lambda name: [])
    yolo(val=2)
    result = cli("run", "aquarium", "--data", "data", "--set", "checks=[yolo]", "--workers", 1)
    assert 'the branch "pasted" is left out' in result.stderr and "augforge[sam]" in result.stderr
    assert augforge.Run("runs/aquarium").branches == ["original", "classical"]
    assert "augforge[yolo]" in cli("run", "few-shot", "--data", "data", "--set", "data.labelled=3", status=2).stderr
    for text in (result.stderr, result.stdout):
        assert 'left out, as it needs the yolo extra: pip install "augforge[yolo]"' in text
    assert "left out" in cli("check", "runs/aquarium").stdout
    assert "was left out" in Path("runs/aquarium/report.html").read_text()
    assert 'pip install "augforge[yolo]"' in cli("run", recipe_file(recipe(checks=["yolo"])), status=2).stderr
    result = cli(
        "run",
        "aquarium",
        "--data",
        "data",
        "--set",
        "branches.pasted.steps=[{pseudo_label: {teacher: ultralytics}}]",
        "--no-checks",
    )
    assert 'left out, because of its step "pseudo_label"' in result.stderr
    assert (
        "needs the yolo extra"
        in cli("run", recipe_file(recipe({"pseudo_label": {"teacher": "ultralytics"}})), status=2).stderr
    )


@pytest.mark.parametrize(("line", "offered"), [("augforge ex", "export"), ("augforge run dee", "deeptrash")])
def test_the_shell_completes_commands_and_shipped_recipes(line, offered):
    asked = {"_AUGFORGE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    program = shutil.which("augforge", path=Path(sys.executable).parent)
    assert subprocess.check_output([program], env=os.environ | asked, text=True) == f"plain,{offered}\n"
