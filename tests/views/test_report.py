"""The report, in a real browser."""

from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.plugin import Check, Options, Table, Trainable, Transform
from helpers import FLIP, ROW, cli, photo, pixels, recipe, recipe_file, saved, write, yolo

MARKUP = "<img src=x onerror=alert(1)><b>can</b>"
OVERLAPPING_TICKS = """[...document.querySelectorAll(".axis .track")].some(axis => {
    const places = [...axis.children].map(each => each.getBoundingClientRect()).filter(each => each.width);
    return places.slice(1).some((each, index) => each.left < places[index].right);
})"""


def plugins():
    class Learner(Trainable, Transform):
        def fit(self, training):
            for step in training.steps(50):
                training.log(step, **{MARKUP: 1 / (step + 1)})
                training.show(step, pixels(step))
            training.table("Kept", [{"count": 1}])
            training.table("Kept", [{MARKUP: np.int64(7), "gap": float("nan")}])
            training.table("The teacher", [{"class": MARKUP, "precision": np.float32(0.5), "recall": 0.25}])
            return {}

        def load(self, state):
            pass

        def apply(self, sample, draw):
            draw.record(transform=MARKUP)
            return sample

    class Own(Check):
        def score(self, run, device):
            return {"share": 0.25}

        def section(self, result):
            return [MARKUP, Table([MARKUP, "share"], [[MARKUP, result["share"]]]), pixels()]

    class Crash(Check):
        def score(self, run, device):
            raise ValueError(MARKUP)

    return [Learner, Own, Crash]


def opened(browser, folder, **settings):
    page, faults = browser.new_page(**settings), []
    address = Path(folder, "report.html").resolve().as_uri()
    page.on("request", lambda request: request.url == address or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(address)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults
    return page


def test_a_full_report_needs_no_network_reads_from_the_top_and_shows_markup_as_text(browser):
    yolo(val=6)
    files = {"data.yaml": f"names: [bottle, '{MARKUP}']", "images/val/0.jpg": photo(0)}
    write(files | {"images/train/a&amp;'.jpg": photo(9), "labels/train/a&amp;'.txt": ROW + ROW})
    checks = [{"fid": {"n": 2}}, {"classifier": {"seeds": 2, "steps": 5}}, "own", "crash"]
    checks += [{"yolo": {"seeds": 1, "steps": 2, "size": 64, "batch": 2}}]
    content = {"data": "data", "branches": {MARKUP: {"steps": [FLIP, "learner"]}}, "checks": checks}
    with pytest.raises(augforge.AugforgeError, match="crash"):
        augforge.run(content, out="run", plugins=plugins(), workers=1)
    result = augforge.Run("run").checks["classifier"]
    for settings in ({"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}, {}):
        page = opened(browser, "run", **settings)
        assert page.evaluate("getComputedStyle(document.body).color") == (
            "rgb(227, 233, 240)" if settings else "rgb(24, 34, 45)"
        )
        targets = page.locator("nav a").evaluate_all("links => links.map(link => link.hash)")
        assert len(targets) == 10 and all(page.locator(each).count() == 1 for each in targets)
        assert page.evaluate("[...document.querySelectorAll('.wide')].every(each => each.scrollWidth <= innerWidth)")
        assert not page.evaluate(OVERLAPPING_TICKS)
    assert (
        page.locator("img[src=x], script").count()
        == page.locator("b", has_text="can").filter(has_not_text="<b>").count()
        == 0
    )
    text = page.inner_text("body")
    parts = ["helps the detector", f"{result['baseline']:.3f} to {result['augmented']:.3f}"]
    parts += ["5 real held-out images", f"failed: ValueError: {MARKUP}", "of each seed", "small objects"]
    parts += ["recall by class", "baseline from confidence", "augmented from confidence", f"{MARKUP}\t0.50\t0.25"]
    parts += ["real against real", "farthest from any real image", "Class balance", "a&amp;'.txt:2"]
    parts += [f"{MARKUP}\tgap\n7\t\N{EN DASH}", "Step 49"]
    parts += [f"{MARKUP}\t0.250", "augforge run", "albumentations\xa02.0.8"]
    place = 0
    for part in parts:
        place = text.index(part, place) if part != "5 real held-out images" else text.index(part)
    assert page.locator("polyline").count() == 1


def test_the_verdict_comes_with_its_interval(browser):
    yolo(val=4)
    run = augforge.run(recipe(FLIP, checks=[{"classifier": {"seeds": 2, "steps": 2}}]), workers=1)
    checks = run.checks
    for scores in (checks["classifier"], *checks["classifier"]["arms"].values()):
        scores |= {"verdict": "helps", "difference": 0.2, "interval": [0.1, 0.3]}
    write({"checks.json": checks}, run.path)
    cli("check", run.path)
    assert "+0.200 with a 95% interval of +0.100 to +0.300" in opened(browser, run.path).inner_text("body")


def test_a_box_is_drawn_over_its_object(browser):
    yolo(train=1)
    page = opened(browser, augforge.run(recipe(FLIP), workers=1).path)
    for picture, left in zip(page.locator(".picture").all()[:2], (10, 50), strict=True):
        frame, box = picture.locator("img").bounding_box(), picture.locator("rect").bounding_box()
        seen = np.array([box["x"] - frame["x"], box["y"] - frame["y"], box["width"]]) * 80 / frame["width"]
        np.testing.assert_allclose(seen, [left, 10, 20], atol=1.5)


def test_a_run_without_checks_or_boxes_gets_a_useful_page_that_shows_its_worst(browser):
    write({f"{index}.jpg": photo(index) for index in range(9)} | {"flat.jpg": saved(pixels() // 50)})
    page = opened(browser, augforge.run(recipe(FLIP), workers=1).path)
    assert page.inner_text("h2").startswith("No verdict")
    assert page.locator("h4 + .grid .file").first.inner_text() == "flat.jpg"


def test_many_branches_of_noise_stay_under_ten_megabytes():
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    write({"a.jpg": saved(noise, quality=95)})
    branches = {f"b{index}": {"steps": [FLIP]} for index in range(40)}
    page = (augforge.run({"data": "data", "branches": branches}, workers=1).path / "report.html").read_bytes()
    assert 5e6 < len(page) < 10e6
    assert b"Pictures are left out" in page


def test_a_skipped_source_is_listed_once_and_the_terminal_explains_its_counts():
    yolo(train=2)
    fussy = """
from augforge.plugin import Transform

class Fussy(Transform):
    def apply(self, sample, draw):
        if sample.boxes.labels[0]:
            draw.reject("it is a can")
        return sample
"""
    write({"fussy.py": fussy}, ".")
    said = cli("run", recipe_file(recipe("fussy", copies=3)), "--plugin", "fussy.py", "--workers", 1).stdout
    assert "rejected: draws that a step refused" in said and "skipped: outputs" in said and "redrawn:" not in said
    page = Path("runs/recipe/report.html").read_text()
    assert page.count("it is a can") == page.count("3 outputs of <code>images/train/1.jpg</code>") == 1


def test_a_fits_tables_come_along_when_it_is_loaded_as_weights():
    class Tabled(Trainable, Transform):
        class Options(Options):
            weights: str | None = None

        def earlier_fit(self):
            return self.options.weights

        def fit(self, training):
            training.table("What it saw", [{"images": len(training.samples)}])
            return {}

        def load(self, state):
            pass

        def apply(self, sample, draw):
            return sample

    yolo(train=2)
    (fit,) = augforge.run(recipe("tabled"), out="first", plugins=[Tabled], workers=1).manifest["fits"].values()
    augforge.run(recipe({"tabled": {"weights": f"first/{fit}"}}), out="second", plugins=[Tabled], workers=1)
    assert '<td data-name="images">2</td>' in Path("second/report.html").read_text().partition("What it saw")[2]
