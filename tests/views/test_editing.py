"""A person's work in the App, and in a notebook, reaches the run and stays there."""

import base64
import shutil
from pathlib import Path

import numpy as np
import pytest

import augforge
from app import notebook, until, viewing
from augforge.engine.review import Review
from augforge.images import decode
from helpers import FLIP, ROW, cli, photo, snapshot, write, yolo
from reviewing import TEACH, TEACHER, build, exported

SIZE = 320, 160
BRANCHES = {"original": {}, "flipped": {"steps": [FLIP]}, "footage": {"source": "site", "steps": [TEACH]}}
SURE, DOUBTFUL = ("bottle", [40, 40, 80, 80], False), ("can", [200, 40, 80, 80], False)


class Editor:
    """An opened sample. Places are in the picture's own pixels."""

    def __init__(self, page):
        self.page, self.modal = page, page.locator("[data-cy=modal]")

    def annotate(self):
        self.modal.locator("[data-cy=annotate]").click()
        self.modal.locator("[data-cy^=annotate-label-]").first.wait_for()
        self.page.wait_for_timeout(1500)  # the canvas gives no sign of being ready
        self.frame = self.modal.locator("[data-cy=lighter-sample-image]").bounding_box()

    def at(self, x, y):
        frame = self.frame
        scale = frame["width"] / SIZE[0]
        return frame["x"] + x * scale, frame["y"] + frame["height"] / 2 + (y - SIZE[1] / 2) * scale

    def select(self, *place):
        self.page.mouse.click(*self.at(*place))
        self.modal.locator("[data-cy=annotate-edit-back]").wait_for()

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=3)
        self.page.mouse.up()

    def press(self, icon):
        self.modal.get_by_text(icon, exact=True).click()

    def wait_for(self, source):
        self.modal.locator("[data-cy=sidebar-entry-source]", has_text=source).wait_for()


def reviewed(source):
    """The classes of its boxes in `review.json`."""
    found = [each for each in Review.read(Path("run")).corrections.values() if each.source == source]
    return [each["class"] for each in found[0].labels.objects] if found else None


def assert_export(expected):
    """The mouse is good to about a pixel."""
    found = dict(exported())
    assert found.keys() >= expected.keys()
    for image, objects in expected.items():
        assert [(name, scored) for name, _, scored in found[image]] == [(name, False) for name, *_ in objects]
        np.testing.assert_allclose([each[1] for each in found[image]], [each[1] for each in objects], atol=1)
    return found


def test_what_is_done_in_the_app_is_exported_also_after_a_restart_a_rebuild_and_a_cleared_cache(browser, monkeypatch):
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("cache").resolve()))
    monkeypatch.setenv("FIFTYONE_DATABASE_DIR", str(Path("database").resolve()))
    write({"labels/train/0.txt": ROW + "1 0.75 0.5 0.25 0.5\n"}, yolo(train=2, size=SIZE))
    write({"a.jpg": photo(50, *SIZE), "b.jpg": photo(51, *SIZE)}, "site")
    run, files = build(BRANCHES), snapshot("data") | snapshot("site")
    with viewing() as address:
        page = browser.new_page(viewport={"width": 1500, "height": 800})
        page.set_default_timeout(60_000)
        page.goto(address)
        page.get_by_text("Dismiss").click()  # FiftyOne's advertisement
        tiles, editor = page.locator("[data-cy=looker] canvas"), Editor(page)
        tiles.nth(5).wait_for()
        tiles.first.click()
        editor.annotate()
        editor.select(80, 80)
        editor.drag((80, 80), (100, 90))
        until(lambda: reviewed("images/train/0.jpg"))
        editor.modal.locator("[data-cy=annotate-edit-back]").click()
        editor.select(240, 80)
        page.keyboard.press("Delete")
        until(lambda: reviewed("images/train/0.jpg") == ["bottle"])
        editor.modal.locator("[data-cy=select-action]").click()
        editor.modal.locator("[data-cy=detection-mode]").click()
        editor.drag((160, 10), (190, 35))
        until(lambda: len(reviewed("images/train/0.jpg")) == 2)
        editor.modal.get_by_role("radio", name="bottle").click()
        editor.modal.get_by_role("radio", name="can").click()
        until(lambda: reviewed("images/train/0.jpg") == ["bottle", "can"])

        editor.modal.locator("[data-cy=explore]").click()
        editor.modal.locator("[data-cy=nav-right-button]").click()
        editor.wait_for("1.jpg")
        editor.modal.locator("[data-cy=action-tag-sample-labels]").click()
        page.locator("[data-cy=label-tag-input]").fill("reject")  # it offers to tag the labels
        page.keyboard.press("Enter")
        page.get_by_text("Apply", exact=True).click()
        until(run.rejected)

        for name in ("0.jpg", "1.jpg", "a.jpg"):
            editor.modal.locator("[data-cy=nav-right-button]").click()
            editor.wait_for(name)
        editor.press("library_add")
        editor.modal.locator("[data-cy=sidebar-entry-review]", has_text="corrected").wait_for()
        editor.press("check")
        editor.wait_for("b.jpg")
        editor.press("block")
        until(lambda: run.corrections.counts()["rejected"] == 2)
        editor.press("undo")
        until(lambda: run.corrections.counts()["rejected"] == 1)
        editor.press("check")
        until(lambda: reviewed("outside:site/b.jpg"))

        page.mouse.click(5, 795)
        editor.modal.wait_for(state="detached")
        corner = tiles.first.bounding_box()
        page.mouse.move(corner["x"] + 60, corner["y"] + 60)
        page.mouse.click(corner["x"] + 20, corner["y"] + 20)  # its check box
        page.locator("[data-item-id='augforge/preview_branch']").click()
        page.get_by_role("button", name="Execute").click()
        sheet = page.locator("img[src^='data:image/jpeg']").get_attribute("src")
        assert decode(base64.b64decode(sheet.partition(",")[2])).shape[1] > 3 * 300
        page.close()

    corrected = [("bottle", [60, 50, 80, 80]), ("can", [160, 10, 30, 25])]
    expected = {photo(0, *SIZE): corrected, photo(50, *SIZE): [SURE, DOUBTFUL], photo(51, *SIZE): [SURE]}
    before = assert_export(expected)
    assert len(before) == 4 and photo(1, *SIZE) not in before  # the first image's flip has the old boxes
    build(BRANCHES)
    cli("cache", "--clear")
    shutil.rmtree("database")
    answer = notebook("answer = dict(zip(*dataset.match({'synthetic': False}).values(['source', 'review'])))")
    assert list(answer.values()) == ["corrected", "rejected", "corrected", "corrected"]
    after = assert_export(expected)
    assert len(after) == 7 and photo(1, *SIZE) not in after
    flips = [each[1][0] for objects in after.values() for each in objects if each[1][2] < 31]
    assert sorted(flips) == pytest.approx([130, 160], abs=1)
    assert snapshot("data") | snapshot("site") == files


def test_only_the_doubtful_box_that_is_selected_in_the_editor_is_added(browser):
    yolo(train=2, size=SIZE)
    write({"a.jpg": photo(50, *SIZE)}, "site")
    both_doubtful = TEACHER.replace("0.75]])", "0.75], [0.4, 0, 0.6, 0.2]])").replace(
        "1], scores=[", "0, 0], scores=[0.45, "
    )
    build({"footage": BRANCHES["footage"]}, teacher=both_doubtful)
    with viewing() as address:
        page = browser.new_page(viewport={"width": 1500, "height": 800})
        page.set_default_timeout(60_000)
        page.goto(f"{address}?view=to-review")
        page.get_by_text("Dismiss").click()
        page.locator("[data-cy=looker] canvas").first.click()
        (editor := Editor(page)).annotate()
        editor.select(80, 80)
        editor.press("library_add")
        until(lambda: reviewed("outside:site/a.jpg"))
        page.close()
    assert dict(exported())[photo(50, *SIZE)] == [SURE, ("bottle", *DOUBTFUL[1:])]


def test_deleted_samples_undone_edits_and_edits_before_a_kill():
    yolo(train=3, size=SIZE)
    write({f"{index}.jpg": photo(50 + index, *SIZE) for index in range(3)}, "site")
    branches = BRANCHES | {"original": {"share": 0.5}}
    run = build(branches)
    answer = notebook("""
from augforge.views.fiftyone.mirror import mirror_showing
mirror = mirror_showing(dataset)
def of(source, branch="original"):
    return dataset.match({"source": source, "branch": branch})
def move(sample, left):
    sample.ground_truth.detections[0].bounding_box[0] = left
    sample.save()
    mirror.sync()
answer = {"order": dataset.load_saved_view("To review").values(["source", "review_priority"])}
dataset.delete_samples(of("images/train/1.jpg").first())
move(of("images/train/0.jpg").first(), 0.9)
answer["twins"] = of("images/train/0.jpg").values("ground_truth.detections.bounding_box", unwind=True)[::4]
answer["outputs"] = dataset.match({"branch": "flipped"}).values("review")
move(of("images/train/0.jpg").first(), 0.125)
answer["undone"] = dataset.count_values("review").get("outdated"), len(dataset.load_saved_view("Reviewed"))
mirror.stopped.set()  # as a kill would leave it: in the database, and not yet in the run
frame = of("outside:site/0.jpg", "footage").first()
frame.ground_truth.detections[0].label = "can"
frame.save()
""")
    names, priorities = answer["order"]
    assert len(set(names)) == 3 and priorities == sorted(set(priorities), reverse=True)
    assert answer["twins"] == [0.9] * 3 and answer["outputs"] == ["outdated", None, None]
    assert answer["undone"] == [None, 0] and not Review.read(run.path).corrections
    assert photo(1, *SIZE) not in dict(exported())
    cli("cache", "views", "--clear")
    build(branches, seed=1)
    answer = notebook("""
answer = [sorted(set(dataset.load_saved_view(name).values("source"))) for name in ("Rejected", "Reviewed", "To review")]
dataset.delete_sample_field("ground_truth")
""")
    assert answer == [["images/train/1.jpg"], ["outside:site/0.jpg"], ["outside:site/1.jpg", "outside:site/2.jpg"]]
    assert dict(exported())[photo(50, *SIZE)] == [("can", *SURE[1:])]
    assert augforge.Run("run").corrections.counts() == {"rejected": 1, "labelled": 1, "held_out": 0}
