"""The real FiftyOne database and App."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import augforge
from app import notebook, until, viewing
from augforge.engine.review import Review
from helpers import FLIP, ROW, cli, photo, pixels, read, recipe_file, rows, saved, snapshot, write, yolo

TURN = {"albumentations": {"transforms": [{"Rotate": {"limit": 20, "p": 1}}]}}
BRANCHES = {"original": {}, "turned": {"copies": 2, "steps": [TURN]}}


YELLOW_PIXELS = """canvas => {
    const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += data[at] > 150 && data[at + 1] > 130 && data[at + 2] < 110;
    return count;
}"""


def test_the_app_shows_boxes_and_a_sample_rejected_there_is_left_out_of_the_export(browser):
    grey = {f"{i}.jpg": saved(pixels(i, 320, 160)[..., 0]) for i in range(3)}
    write(grey | {f"{i}.txt": ROW for i in range(3)} | {"classes.txt": "bottle"})
    run = augforge.run({"data": "data", "branches": BRANCHES}, out="run", workers=1)
    before = snapshot("run/dataset")
    with viewing() as address:
        page, outside = browser.new_page(viewport={"width": 1400, "height": 900}), []
        page.set_default_timeout(45_000)
        page.on(
            "response", lambda reply: reply.url.startswith(("http://localhost", "blob:")) or outside.append(reply.url)
        )
        page.goto(address)
        page.get_by_text("Dismiss").click()  # FiftyOne's advertisement
        tiles = page.locator("[data-cy=looker] canvas")
        tiles.nth(8).wait_for()
        page.wait_for_function(f"canvas => ({YELLOW_PIXELS})(canvas) > 50", arg=tiles.first.element_handle())
        tiles.nth(4).click()
        link = page.locator("[data-cy=modal] a[href*=grouped-by-source]").get_attribute("href")
        page.locator("[data-cy=modal] [data-cy=action-tag-sample-labels]").click()
        page.locator("[data-cy=tagger-switch-sample]").click()
        page.locator("[data-cy=sample-tag-input]").fill("reject")
        page.keyboard.press("Enter")
        page.get_by_text("Apply", exact=True).click()
        until(run.rejected)
        first_tab, other = page.url, browser.new_page()
        other.set_default_timeout(45_000)
        other.goto(link)
        other.locator("[data-cy=modal]").get_by_text("original", exact=True).first.wait_for()
        other.locator("[data-cy=modal]").get_by_label("Go to page 3").wait_for()
        assert not other.get_by_text("invalid").count() and page.url == first_tab
        other.close()
        page.close()
        assert not outside
        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.urlopen(urllib.request.Request(address, headers={"Host": "elsewhere.invalid"}))
    with viewing():
        assert "Importing" not in Path("view.log").read_text()
    assert "Left out 1 image tagged reject" in cli("export", "run", "--format", "coco", "--to", "out").stdout
    kept = [row["image"]["bytes"] for index, row in enumerate(rows(run)) if index != 4]
    assert [record.read() for record in read("out").records()] == kept
    assert snapshot("run/dataset") == before


def test_fields_boxes_detections_and_views_match_the_run():
    yolo(val=4)
    exif = Image.Exif()
    exif[0x0112] = 6
    write({"images/train/2.jpg": saved(pixels(2, 50, 90), exif=exif), "images/val/1.jpg": photo(0)})
    checks = [{"fid": {"n": 2}}, {"yolo": {"seeds": 1, "steps": 2, "size": 64, "batch": 2}}]
    run = augforge.run({"data": "data", "branches": BRANCHES, "checks": checks}, out="run", workers=1)
    # Two steps teach nothing, so each arm is given detections whose evaluation is known.
    held_out = rows(run, "validation")
    for arm, index in (("baseline", 0), ("augmented", 2)):
        found = [{"id": held_out[index]["id"], "bbox": [10, 10, 20, 20], "score": 0.9, "category": 0}]
        found += [{"id": held_out[3]["id"], "bbox": [50, 5, 20, 20], "score": 0.9, "category": 0}]
        write({"detections.json": json.dumps(found)}, run.path / run.checks["yolo"]["files"][arm][0])
    answer = notebook("""
from PIL import Image
answer = {
    "boxes": dict(zip(*dataset.values(["row_id", "ground_truth.detections.bounding_box"]))),
    "sizes": {each.row_id: Image.open(each.filepath).size for each in dataset},
    "views": {name: dataset.load_saved_view(name).values("row_id") for name in dataset.list_saved_views()},
    "turned": len(dataset.match({"steps": "Rotate", "drawn.Rotate_degrees": {"$gte": -20, "$lte": 20}})),
    "counts": [dataset.sum(f"eval_baseline_{kind}") for kind in ("tp", "fp", "fn")],
    "points": dataset.load_brain_results("real_and_synthetic").points.shape,
    "random": [each["_rand"] for each in dataset._sample_collection.find()],
    "tracking": not fo.config.do_not_track,
}""")
    for row in rows(run) + held_out:
        assert answer["sizes"][row["id"]] == [row["width"], row["height"]]
        boxes = np.multiply(answer["boxes"][row["id"]], answer["sizes"][row["id"]] * 2)
        np.testing.assert_allclose(boxes, row["objects"]["bbox"], rtol=0, atol=0.01)
    assert all(0.999 <= each < 1 for each in answer["random"]) and len(set(answer["random"])) == 22
    views, ids, train = answer["views"], [row["id"] for row in held_out], [row["id"] for row in rows(run)]
    assert (views["Fixed by augmentation"], views["Broken by augmentation"]) == ([ids[2]], [ids[0]])
    assert (views["Leaked held-out images"], views["Pseudo-labelled"]) == ([ids[1]], [])
    assert set(views["Labels in doubt"]) == {train[0], ids[1], ids[3]}
    assert views["Each source beside its outputs"][0] == train[0]
    assert set(views["Each source beside its outputs"][1:3]) == set(train[6:8])
    assert set(views["Branch 2: turned"]) == set(views["Least realistic"]) == set(train[6:])
    distances = [run.row_values("fid")[key]["training_distance"] for key in views["Nearest to a training image"]]
    assert distances == sorted(distances)
    assert (answer["turned"], answer["counts"], answer["points"], answer["tracking"]) == (12, [1, 1, 3], [21, 2], False)


def test_a_rebuild_refreshes_it_and_leaves_what_is_the_users():
    yolo(train=2)
    name = recipe_file({"data": "data", "branches": {"a": {"steps": [FLIP]}, "b": {"steps": [TURN]}}})
    augforge.run(name, out="run", workers=1)
    answer = notebook("""
dataset.match(fo.ViewField("split") == "train").tag_samples("reject")
dataset.save_view("mine", dataset.limit(1))
dataset.set_values("note", dataset.values("branch"))
first = dataset.first().id
reused = augforge.Run("run").to_fiftyone().first().id == first
rebuilt = augforge.run("recipe.yaml", out="run", overrides=["seed=1", "branches.b.copies=2"], workers=1)
dataset = rebuilt.to_fiftyone()
answer = [reused, len(dataset), dataset.match_tags("reject").values("branch"), dataset.has_saved_view("mine")]
answer += [dataset.count_values("note")["a"], dataset.count_values("note")["original"]]
taken = dataset.name
dataset.clear()
time.sleep(2)  # the watcher must not take missing samples for untagged ones
dataset.delete()
theirs = fo.Dataset(taken)
ours = rebuilt.to_fiftyone()
answer += [len(theirs), ours.name != taken, len(ours.match_tags("reject"))]
ours.untag_samples("reject")
""")
    assert answer == [True, 8, ["a", "a"], True, 2, 2, 0, True, 2]
    assert len(Review.read(Path("run")).tagged) == 2  # of the pictures that the rebuild replaced
    assert not augforge.Run("run").rejected()


def test_without_any_mongod_the_message_says_how_to_get_one():
    yolo(train=1)
    augforge.run({"data": "data", "branches": BRANCHES}, out="run", workers=1)
    hide = """
import sys, fiftyone, augforge.cli
fiftyone.constants.FIFTYONE_DB_BIN_DIR = sys.prefix = "."
augforge.cli.main()
"""
    command = [sys.executable, "-c", hide, "view", "run", "--port", "0"]
    done = subprocess.run(command, env=os.environ | {"PATH": "."}, capture_output=True, text=True)
    assert done.returncode == 2
    assert "conda install -c conda-forge mongodb" in done.stderr
