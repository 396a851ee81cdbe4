"""Draw the manual's pictures from the demo scenes and the manual's own examples. It needs Chromium on the PATH."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from ruamel.yaml import YAML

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


def save(image, name):
    image.convert("RGB").save(DOCS / "pictures" / name, quality=85, optimize=True)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def sheets():
    Path("fog.py").write_text(blocks("plugins.md", "python")[0])
    recipes = {
        name: YAML(typ="safe").load(text)
        for page, names in EXAMPLES.items()
        for name, text in zip(names, blocks(page, "yaml"), strict=False)
    }
    for name, content in (recipes | {"preview": "demo"}).items():
        recipe = load_recipe(content, CHANGES.get(name, []), "demo", ["fog.py"])
        with LocalExecutor("cpu") as executor:
            save(preview_sheet(recipe, load_source(recipe), executor, 2), f"{name}.jpg")


def screenshots():
    run = api.run("demo")
    command = [sys.executable, "-m", "augforge", "view", run.path, "--no-browser", "--port", "0"]
    with sync_playwright() as playwright, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1000, "height": 740})
            page.goto((run.path / "report.html").resolve().as_uri())
            save(Image.open(io.BytesIO(page.screenshot())), "report.png")
            page = browser.new_page(viewport={"width": 1400, "height": 1036})
            page.set_default_timeout(90_000)
            page.goto(f"{server.stdout.readline().strip()}?view=each-source-beside-its-outputs")
            page.get_by_text("Dismiss").click()
            page.locator("[data-cy=looker] canvas").nth(15).wait_for()
            page.wait_for_timeout(5000)
            save(Image.open(io.BytesIO(page.screenshot())), "fiftyone.jpg")
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FIFTYONE_DATABASE_DIR"] = f"{scratch}/database"
        sheets()
        screenshots()
