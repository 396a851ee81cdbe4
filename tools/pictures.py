"""Draw the manual's pictures, or those named, from the demo scenes and its examples. It needs Chromium on the PATH."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path

import click
from demo_video import Dive
from PIL import Image
from playwright.sync_api import sync_playwright
from ruamel.yaml import YAML

import augforge
from augforge import api
from augforge.engine.loading import load_source
from augforge.execution.local import LocalExecutor
from augforge.recipe.load import load_recipe
from augforge.views.preview import preview_sheet

DOCS = Path(__file__).resolve().parent.parent / "docs"
EXAMPLES = {  # a page's first recipes, by the names of their pictures
    "augmenters.md": ("albumentations", "kornia"),
    "synthesis.md": ("paste", "water"),
    "gans.md": ("cyclegan", "dcgan"),
    "plugins.md": ("fog",),
}
CHANGES = {"preview": ["branches.dcgan-sketch=null"], "paste": ["branches.paste.steps.paste.bank=4"]}  # smaller sheets
BRIEF_TEACHER = "branches.footage.steps=[{pseudo_label: {steps: 300, confidence: 0.3, doubt: 0.15}}]"
AUGFORGE = [sys.executable, "-m", "augforge"]
TILES = "[data-cy=looker] canvas"


def save(image, name):
    image.convert("RGB").save(DOCS / "pictures" / name, quality=85, optimize=True)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def sheet(name):
    Path("fog.py").write_text(blocks("plugins.md", "python")[0])
    recipes = {
        name: YAML(typ="safe").load(text)
        for page, names in EXAMPLES.items()
        for name, text in zip(names, blocks(page, "yaml"), strict=False)
    }
    recipe = load_recipe(recipes.get(name, "demo"), CHANGES.get(name, []), "demo", ["fog.py"])
    with LocalExecutor("cpu") as executor:
        save(preview_sheet(recipe, load_source(recipe), executor, 2), f"{name}.jpg")


@cache
def demo_run():
    return api.run("demo").path


@contextmanager
def screenshot(name, address, width, height):
    """Gives the page, and saves it as it is left."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(90_000)
        page.goto(address)
        yield page
        save(Image.open(io.BytesIO(page.screenshot())), name)


@contextmanager
def in_app(name, run, view, width, height):
    command = [*AUGFORGE, "view", run, "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with screenshot(name, f"{server.stdout.readline().strip()}?view={view}", width, height) as page:
                page.get_by_text("Dismiss").click()
                yield page
                page.wait_for_timeout(5000)  # a canvas gives no sign of being drawn
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


def report(name):
    with screenshot(f"{name}.png", (demo_run() / "report.html").resolve().as_uri(), 1000, 740):
        pass


def fiftyone(name):
    with in_app(f"{name}.jpg", demo_run(), "each-source-beside-its-outputs", 1400, 1036) as page:
        page.locator(TILES).nth(15).wait_for()


def review(name):
    """As video.md goes, with a brief teacher."""
    (dive := Dive(seed=1, seconds=150)).write("reef.mp4")
    for picked in augforge.pick("reef.mp4", 40, "my-data"):
        dive.label(Path("my-data", picked))
    subprocess.run([*AUGFORGE, "init", "my-data", "--footage", "reef.mp4", "--out", "reef.yaml"], check=True)
    run = api.run("reef.yaml", overrides=[BRIEF_TEACHER], checks=False)
    with in_app(f"{name}.jpg", run.path, "to-review", 1000, 560) as page:
        page.locator(TILES).first.click()
        page.locator("[data-cy=annotate]").click()
        page.locator("[data-cy^=annotate-label-]").first.wait_for()


PICTURES = dict.fromkeys(chain(*EXAMPLES.values(), ["preview"]), sheet) | {
    each.__name__: each for each in (report, fiftyone, review)
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PICTURES)))
def main(names):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FIFTYONE_DATABASE_DIR"] = f"{scratch}/database"
        for name in names or PICTURES:
            PICTURES[name](name)


if __name__ == "__main__":
    main()
