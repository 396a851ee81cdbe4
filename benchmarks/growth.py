"""What ten times the input costs, where a careless method would take a hundred times. The target is 12 at most.

Each measurement has a process of its own. The time is processor time for the work alone, after the imports and the
making of its input. The memory is the whole process's peak. `python growth.py paste water` runs only the rows with
those words.
"""

import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely
from measure import HERE, Measured, alternate, describe, median_s, peak_mb

import augforge
from augforge.data.problems import Problems
from augforge.engine.box_filter import filter_boxes
from augforge.engine.calling import call, ready
from augforge.engine.plan import Planner
from augforge.engine.samples import Samples
from augforge.engine.table import Layout
from augforge.plugin import Boxes, Draw, Record, Sample, Skeleton, Source, Training, digest, save_sample
from augforge.recipe.load import load_recipe

SKELETON = Skeleton(("left", "right"), (1, 0))
PITCH = 12.3  # px from one object to the next
ROW = "0 0.5 0.5 0.3 0.3\n"
OBJECT_STEPS = {
    "`Affine` and a flip": {
        "albumentations": {"transforms": [{"HorizontalFlip": {"p": 1}}, {"Affine": {"rotate": 20, "p": 1}}]}
    },
    "`GridDistortion`": {"albumentations": {"transforms": [{"GridDistortion": {"p": 1}}]}},
    "`GridDropout`": {"albumentations": {"transforms": [{"GridDropout": {"ratio": 0.2, "p": 1}}]}},
    "Kornia's `RandomPerspective`": {"kornia": {"transforms": [{"RandomPerspective": {"p": 1}}]}},
    "`water`": {"water": {"range": 0.5}},
    "`paste`": {"paste": {"masks": "box", "bank": 20, "position": "anywhere"}},
}


def scene(width, height, seed=0):
    coarse = np.random.default_rng(seed).integers(40, 200, (12, 16, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def photograph(megapixels):
    height = round(math.sqrt(megapixels * 1e6 / 1.5))
    return scene(height * 3 // 2, height)


def crowded(count, places):
    """Octagons of 10 px, each with two keypoints, at random places on a grid of about that many."""
    rng, across = np.random.default_rng(0), math.isqrt(places) + 4
    centres = (np.column_stack(np.divmod(rng.permutation(across**2)[:count], across)) + 0.5) * PITCH
    polygons = shapely.buffer(shapely.points(centres), 5, quad_segs=2)
    keypoints = np.concatenate([centres[:, None] + [[-3, 0], [3, 0]], np.full((count, 2, 1), 2)], axis=2)
    boxes = Boxes(shapely.bounds(polygons), [0] * count, polygons=polygons, keypoints=keypoints, skeleton=SKELETON)
    image = rng.integers(100, 110, (math.ceil(across * PITCH),) * 2 + (3,), np.uint8)
    for left, top, right, bottom in boxes.xyxy.astype(int) + np.array([2, 2, -2, -2]):
        image[top:bottom, left:right] = 250
    return Sample(image, boxes=boxes, name="crowded")


def write(path, content):
    (path := Path("data", path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else cv2.imencode(path.suffix, content)[1])


def write_yolo(labelled):
    write("data.yaml", "names: [object]")
    for index, (image, rows) in enumerate(labelled):
        write(f"images/train/{index}.jpg", image)
        write(f"labels/train/{index}.txt", rows)


def one_step(step):
    return {"data": "data", "branches": {"one": {"steps": [step]}}}


def duplicated_image(count):
    sample = crowded(count, 10_000)
    rows = [f"0 {x} {y} {w} {h}\n" for x, y, w, h in sample.boxes.yolo(sample.width, sample.height)]
    write_yolo([(sample.image, "".join(each)) for each in (rows, rows[::-1])])
    return partial(augforge.inspect, "data")


def still_video(count):
    rng, image = np.random.default_rng(0), scene(96, 64)
    write_yolo((cv2.add(image, rng.integers(4, size=image.shape, dtype=np.uint8)), ROW) for _ in range(count))
    return partial(augforge.inspect, "data")


def namesakes(count):
    box = "<xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>20</ymax>"
    text = f"<annotation><filename>1.jpg</filename><object><name>a</name><bndbox>{box}</bndbox></object></annotation>"
    for index in range(count):
        write(f"dive{index}/JPEGImages/1.jpg", scene(48, 32, index))
        write(f"dive{index}/Annotations/1.xml", text)
    return partial(augforge.inspect, "data")


def fit(step, samples):
    augmenter = ready(load_recipe(one_step(step)).steps[0], ["object"], "cpu")
    return augmenter, partial(augmenter.fit, Training(samples, {}, [], 0, Path(), Path()))


def paste_fit_on_objects(count):
    sample = crowded(count, count)
    return fit({"paste": {"masks": "box", "bank": count}}, [sample.with_boxes(sample.boxes.without_shapes())])[1]


def paste_fit_on_pixels(megapixels):
    sample = Sample(photograph(megapixels), Boxes([[100, 100, 300, 300]], [0]))
    return fit({"paste": {"masks": "box"}}, Samples([save_sample(sample, Path())]))[1]


def one_output(step, sample):
    """The step, the box policy and the row."""
    recipe = load_recipe(one_step(step))
    augmenter = ready(recipe.steps[0], ["object"], "cpu")
    if recipe.steps[0].learns:
        augmenter.load(fit(step, [sample])[1]())

    def work(given):
        (made,) = call(augmenter, [given.copy()], [Draw(0)])
        filter_boxes(given.boxes, made.boxes, recipe.boxes)
        Layout(("object",), False, ("polygons", "keypoints")).objects(made.boxes)

    work(sample.with_boxes(sample.boxes[:10]))  # the imports
    return partial(work, sample)


def with_shapes(step, count):
    return one_output(step, crowded(count, 10_000))


def elastic(count):
    sample, step = crowded(count, count), {"albumentations": {"transforms": [{"ElasticTransform": {"p": 1}}]}}
    return one_output(step, sample.with_boxes(sample.boxes.without_shapes()))


def water_preview(megapixels):
    write_yolo([(photograph(megapixels), ROW)])
    return partial(augforge.preview, one_step("water"), device="cpu")


def planning(count):
    recipe = load_recipe(HERE / "classical.yaml", ["branches.classical.copies=1"], "demo")

    def record(index):
        name = f"train/images/{index:07}.jpg"
        return Record(name, f"/data/{name}", digest(name.encode()), 416, 416, Boxes([[8, 8, 64, 64]], [0]), None)

    def work():
        source = Source("made up", "", ["plastic"], {"train": list(map(record, range(count)))}, Problems())
        Planner(recipe, source, {branch.name: source.splits["train"] for branch in recipe.branches}, "cpu").plan()

    return work


# Each title has a place for the size, then comes what prepares the work, and the smaller size.
ROWS = [
    ("`inspect`, a duplicated image with {} boxes", duplicated_image, 1_000),
    ("`inspect`, {} near-identical frames", still_video, 1_000),
    ("`inspect`, {} folders that each hold `1.jpg`", namesakes, 300),
    ("`ElasticTransform`, {} boxes, and pixels in proportion", elastic, 1_000),
    ("`paste`'s fit, cutting {} objects from one image", paste_fit_on_objects, 500),
    ("`paste`'s fit, one image of {} megapixels", paste_fit_on_pixels, 2.4),
    ("`preview` of `water`, {} megapixels", water_preview, 2.4),
    ("holding and planning {} source records", planning, 100_000),
    *(
        (f"{name}, {{}} objects with polygons and keypoints", partial(with_shapes, step), 1_000)
        for name, step in OBJECT_STEPS.items()
    ),
]


def in_this_process(prepare, size):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Path("log").open("w") as log, redirect_stderr(log):
        os.environ["AUGFORGE_CACHE"] = str(Path("cache").resolve())
        work, start = prepare(size), time.process_time()
        work()
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measured(seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def one_round(prepare, sizes):
    for size in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            yield size, process.submit(in_this_process, prepare, size).result()


augforge.inspect  # noqa: B018  (imported once, before the forks)
print("| Work | Smaller | Ten times the size | Time | Memory |\n|---|---|---|---|---|", flush=True)
for title, prepare, size in ROWS:
    if not sys.argv[1:] or any(word in title for word in sys.argv[1:]):
        small, large = alternate(partial(one_round, prepare, (size, round(10 * size)))).values()
        cells = title.format(f"{size:,} and {round(10 * size):,}"), describe(small), describe(large)
        ratios = f"{median_s(large) / median_s(small):.1f} times", f"{peak_mb(large) / peak_mb(small):.1f} times"
        print("|", " | ".join((*cells, *ratios)), "|", flush=True)
