"""What the saved views say about a detector that has really learnt something."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import augforge
from app import notebook
from augforge.plugin import Boxes, Matches, Record, Transform
from augforge.views.preview import GAP, TILE
from augforge.views.tiles import CAPTION
from helpers import cli, recipe, recipe_file, rows, saved, write

SIDE, YELLOW, BLUE = 64, (250, 220, 30), (40, 120, 255)
PLAIN = {"rotate": 0, "stretch": 1, "blend": ["sharp"], "opacity": [1, 1], "match": [0, 0], "patches": [0, 0]}
CORNERS = np.array([[3, 3], [36, 3], [3, 36], [36, 36]])


def scene(name, seed, *objects):
    """Each object is a colour, a side, and its class or None to leave it without a box."""
    rng = np.random.default_rng(seed)
    image, lines = cv2.resize(rng.integers(0, 70, (8, 8, 3), np.uint8), (SIDE, SIDE)), ""
    for (colour, side, label), (x, y) in zip(objects, rng.permutation(CORNERS) + rng.integers(0, 4, 2), strict=False):
        image[y : y + side, x : x + side] = colour
        if label is not None:
            lines += f"{label} {(x + side / 2) / SIDE} {(y + side / 2) / SIDE} {side / SIDE} {side / SIDE}\n"
    write({f"images/{name}.png": saved(image, "PNG"), f"labels/{name}.txt": lines})


def buoys_and_cans():
    """The training split has no can. They come from a cut-out, so only the arm with `paste` can learn them."""
    write({"data.yaml": "names: [buoy, can]"})
    write(
        {"can/a.png": saved(np.pad(np.full((20, 20, 4), (*BLUE, 255), np.uint8), ((2, 2), (2, 2), (0, 0))), "PNG")},
        "cut",
    )
    for index in range(16):
        scene(f"train/{index}", index, (YELLOW, 20, 0))
    return {"paste": {"objects": "cut", "size": [0.3, 0.33], "position": "anywhere", "number": [1, 1]} | PLAIN}


def test_fixed_broken_and_doubtful_are_the_images_that_were_made_to_be():
    class Wipe(Transform):
        def apply(self, sample, draw):
            return sample.with_image(np.minimum(sample.image, 30))

    paste = buoys_and_cans()
    for index in range(4):
        scene(f"val/plain{index}", 100 + index, (YELLOW, 20, 0))
        scene(f"val/can{index}", 200 + index, (BLUE, 20, 1))
    scene("val/can_without_box", 300, (BLUE, 20, None))
    scene("val/buoy_without_box", 301, (YELLOW, 20, None))
    branches = {"original": {}, "pasted": {"copies": 2, "steps": [paste]}, "wiped": {"count": 2, "steps": ["wipe"]}}
    common = {"seeds": 1, "arms": {"paste": ["original", "pasted"]}}
    checks = [{"yolo": common | {"size": SIDE, "steps": 200, "batch": 8, "online_augmentation": False}}]
    checks += [{"classifier": common | {"steps": 100}}]
    run = augforge.run({"data": "data", "branches": branches, "checks": checks}, out="run", plugins=[Wipe], workers=1)
    result, answer = (
        run.checks["yolo"],
        notebook("""
answer = {name: dataset.load_saved_view(name).values(["source", "branch"]) for name in dataset.list_saved_views()}
answer["about"] = dataset.get_saved_view_info("Fixed by augmentation")["description"]
"""),
    )
    assert result["baseline"] > 0.35 and result["augmented"] > 0.75

    def names(view, branch="original"):
        return sorted(Path(source).stem for source, each in zip(*answer[view], strict=True) if each == branch)

    cans = [f"can{index}" for index in range(4)]
    assert names("Fixed by augmentation") == names("Fixed by augmentation (classifier)") == cans
    assert names("Broken by augmentation") == ["can_without_box"]
    assert names("Labels in doubt") == ["buoy_without_box"]
    # The baseline misses all 32 pasted cans. Only where one lies over the buoy is an object lost.
    assert len(names("Labels in doubt", "wiped")) == 2 and len(names("Labels in doubt", "pasted")) <= 4
    assert all(len(row["objects"]["bbox"]) == 2 for row in rows(run) if row["branch"] == "pasted")
    by_class, threshold = result["precision_recall"], f"{result['thresholds']['baseline'][0]:.3g}"
    assert by_class["baseline"]["can"] == {"precision": None, "recall": 0, "objects": 4}
    assert by_class["paste"]["can"] == {"precision": 0.8, "recall": 1, "objects": 4}
    assert threshold in answer["about"] and f"From confidence {threshold}," in Path("run/report.html").read_text()


def test_a_detector_whose_confidences_are_all_low_gets_a_low_threshold():
    truth = Record("", "", "", 100, 100, Boxes([[0, 0, 20, 20]], [0]), None)
    found = Boxes([[0, 0, 20, 20], [50, 50, 70, 70]], [0, 0], scores=[0.06, 0.02])
    assert Matches([truth] * 3, [found] * 3, 1).best_threshold() == pytest.approx(0.04)
    assert Matches([truth], [found[:1]], 1).best_threshold() == pytest.approx(0.03)


def test_the_preview_marks_the_corners_of_pasted_boxes_alone():
    content = recipe_file(recipe(buoys_and_cans()))
    cli("preview", content, "--count", 1)
    sheet = np.array(Image.open("preview-recipe.png"))[GAP + CAPTION : GAP + CAPTION + TILE]
    source, output = ((sheet[:, GAP + at * (TILE + GAP) :][:, :TILE] == 255).all(axis=2) for at in (0, 1))
    assert not source.any() and cv2.connectedComponents(output.astype(np.uint8))[0] == 1 + 4
