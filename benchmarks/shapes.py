"""What polygons cost beside boxes, and what 10,000 objects in an image cost beside 1,000.

Both are in processor time within one process, so another job on the machine changes them little.
"""

import math
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from measure import HERE, Measured, alternate, dataset, row

import augforge
from augforge.engine.box_filter import filter_boxes
from augforge.engine.calling import call, ready
from augforge.engine.table import Layout
from augforge.plugin import Boxes, Draw, Sample, Skeleton, Training
from augforge.recipe.load import load_recipe

SIDE = 1280  # px
SKELETON = Skeleton(("left", "right"), (1, 0))
STEPS = {
    "`Affine` and a flip": {
        "albumentations": {"transforms": [{"HorizontalFlip": {"p": 1}}, {"Affine": {"rotate": 20, "p": 1}}]}
    },
    "`GridDistortion`": {"albumentations": {"transforms": [{"GridDistortion": {"p": 1}}]}},
    "`GridDropout`": {"albumentations": {"transforms": [{"GridDropout": {"ratio": 0.2, "p": 1}}]}},
    "Kornia's `RandomPerspective`": {"kornia": {"transforms": [{"RandomPerspective": {"p": 1}}]}},
    "`water`": {"water": {"range": 0.5}},
    "`paste`": {"paste": {"masks": "box", "bank": 20, "position": "anywhere"}},
}


def timed(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return Measured(time.process_time() - start)


def classical(data):
    shutil.rmtree(out := data.with_name("out"), ignore_errors=True)
    augforge.run(HERE / "classical.yaml", data=str(data), out=out, workers=1, checks=False)


def as_boxes(polygons, folder):
    """The same dataset, with each polygon's box in its place."""
    for path in Path(shutil.copytree(polygons, folder)).glob("**/labels/*.txt"):
        rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
        shapes = [(label, np.array(values, float).reshape(-1, 2)) for label, *values in rows]
        boxes = [(label, *(each.min(axis=0) + each.max(axis=0)) / 2, *np.ptp(each, axis=0)) for label, each in shapes]
        path.write_text("".join(" ".join(map(str, box)) + "\n" for box in boxes))
    return folder


def crowded(count):
    """Octagons of 10 px, each with two keypoints, at random places on one grid."""
    rng, across = np.random.default_rng(0), math.isqrt(10_000) + 4
    centres = (np.column_stack(np.divmod(rng.permutation(across**2)[:count], across)) + 0.5) * SIDE / across
    polygons = shapely.buffer(shapely.points(centres), 5, quad_segs=2)
    keypoints = np.concatenate([centres[:, None] + [[-3, 0], [3, 0]], np.full((count, 2, 1), 2)], axis=2)
    boxes = Boxes(shapely.bounds(polygons), [0] * count, polygons=polygons, keypoints=keypoints, skeleton=SKELETON)
    image = rng.integers(100, 110, (SIDE, SIDE, 3), np.uint8)
    for left, top, right, bottom in boxes.xyxy.astype(int) + np.array([2, 2, -2, -2]):
        image[top:bottom, left:right] = 250
    return Sample(image, boxes=boxes, name="crowded")


def prepared(step, sample, folder):
    recipe = load_recipe({"data": "demo", "branches": {"one": {"steps": [step]}}})
    augmenter = ready(recipe.steps[0], ["object"], "cpu")
    if recipe.steps[0].learns:
        augmenter.load(augmenter.fit(Training([sample], {}, [], 0, folder, folder)))
    return recipe, augmenter


def one_output(recipe, augmenter, sample):
    """The step, the box policy and the row."""
    (made,) = call(augmenter, [sample.copy()], [Draw(0)])
    filter_boxes(sample.boxes, made.boxes, recipe.boxes)
    Layout(("object",), False, ("polygons", "keypoints")).objects(made.boxes)


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    shutil.unpack_archive(dataset("trashbags-polygons"), scratch / "polygons")
    sets = {"polygons": scratch / "polygons", "boxes": as_boxes(scratch / "polygons", scratch / "boxes")}
    classical(sets["polygons"])  # the imports
    taken = alternate(lambda: ((kind, timed(classical, data)) for kind, data in sets.items()))
    row("four classical copies of Trashbags, with polygons", taken["polygons"], "with their boxes", taken["boxes"], 0.8)
    samples = {count: crowded(count) for count in (1_000, 10_000)}
    for title, step in STEPS.items():
        work = {count: (*prepared(step, sample, scratch), sample) for count, sample in samples.items()}
        one_output(*work[1_000])
        taken = alternate(lambda work=work: ((count, timed(one_output, *each)) for count, each in work.items()))
        row(f"{title}, 10,000 objects", taken[10_000], "1,000 objects", taken[1_000], "0.083")
