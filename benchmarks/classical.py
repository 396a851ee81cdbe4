"""Four classical copies of a training split, whole process, against scripts; and reruns.

All get the same unpacked folder, two workers and a cold cache. Name cases to run only those: `classical.py aquarium`.
"""

import compileall
import os
import shutil
import sys
from pathlib import Path

import cv2
from measure import HERE, alternate, beside_deeptrash, clear, dataset, measure, row, run, script

RECIPE = HERE / "classical.yaml"
SMALL_BRANCH = "branches.flipped={{count: 200, steps: [{{albumentations: {{transforms: [{}]}}}}]}}"
PHOTOGRAPHS = 32
POOL = "a `multiprocessing.Pool` script"
# Each case's data, recipe, target and words.
CASES = {
    "deeptrash": ("deeptrash", RECIPE, 1.5, "four classical copies of DeepTrash"),
    "aquarium": ("aquarium", RECIPE, 1.3, "four copies of Aquarium"),
    "photographs": ("photographs", RECIPE, 1.3, f"four copies of {PHOTOGRAPHS} photographs of 12 MP"),
    "crops": ("deeptrash", HERE / "classical_crops.yaml", 1.3, "four copies of DeepTrash, with other transforms"),
}
WANTED = sys.argv[1:] or list(CASES)


def enlarge(source, target):
    """Some of its training images at 12 megapixels. YOLO's labels are fractions, so they still hold."""
    for folder in ("images", "labels"):
        (target / "train" / folder).mkdir(parents=True)
    shutil.copy(source / "data.yaml", target)
    for path in sorted(source.glob("train/images/*"))[:PHOTOGRAPHS]:
        image = cv2.imread(str(path))
        size = (3000, 4000) if image.shape[0] > image.shape[1] else (4000, 3000)
        cv2.imwrite(str(target / "train/images" / path.name), cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
        shutil.copy(source / "train/labels" / f"{path.stem}.txt", target / "train/labels")


def one_round():
    for case in WANTED:
        data, recipe, *_ = CASES[case]
        os.environ["RECIPE"] = str(recipe)
        for name in ("pool", "map", "codec") if case == "deeptrash" else ("pool",):
            clear("out", "cache")
            yield (case, name), measure(script(name, data, "out"))
        clear("out", "cache")
        yield (case, "first"), measure(run(recipe, data=data))
        yield (case, "again"), measure(run(recipe, data=data))
        if case == "deeptrash":
            measure(run(recipe, SMALL_BRANCH.format("HorizontalFlip")))
            before = shards()
            yield (case, "changed"), measure(run(recipe, SMALL_BRANCH.format("VerticalFlip")))
            assert len(shards() - before) == 1, "more than the changed branch was built"


def shards():
    return {(path.name, path.stat().st_mtime_ns) for path in Path("out").glob("*/**/*.parquet")}


for package in ("augforge", "plugins"):  # as pip leaves them, and the baselines' libraries
    compileall.compile_dir(HERE.parent / package, quiet=1)
with beside_deeptrash():
    shutil.unpack_archive(dataset("aquarium"), "aquarium")
    if "photographs" in WANTED:
        enlarge(Path("aquarium"), Path("photographs"))
    taken = alternate(one_round)

for case in WANTED:
    *_, target, words = CASES[case]
    first = taken[case, "first"]
    row(words, first, POOL, taken[case, "pool"], target)
    if case == "deeptrash":
        row("the same", first, "`datasets.map(num_proc=2)`", taken[case, "map"], 1.6)
        row("the same", first, "decoding and encoding alone", taken[case, "codec"])
        row("its rerun, with a branch of 200 changed", taken[case, "changed"], "the first run", first)
    row("its rerun, with nothing changed", taken[case, "again"], "the first run", first, 10)
