"""Ten times DeepTrash, and photographs of 24 megapixels, from a cold cache.

The nine extra sets are different crops of DeepTrash, so that most of their images are near-duplicates of none.
"""

import shutil
from pathlib import Path

import cv2
import numpy as np
from measure import AUGFORGE, HERE, alternate, beside_deeptrash, clear, describe, measure, median_s, peak_mb, run

CORNERS = [(x, y) for x in (0, 64, 128) for y in (0, 64, 128)]
RECIPE = HERE / "classical.yaml"


def save(image, like, folder, name):
    """With the labels of `like`: only their parsing matters here."""
    cv2.imwrite(str(folder / "images" / f"{name}.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 75])
    shutil.copy(like.parent.parent / "labels" / f"{like.stem}.txt", folder / "labels" / f"{name}.txt")


def make_tenfold():
    shutil.copytree("deeptrash", "tenfold")
    for path in sorted(Path("tenfold").glob("*/images/*.jpg")):
        image = cv2.imread(str(path))
        for index, (x, y) in enumerate(CORNERS):
            crop = cv2.resize(image[y : y + 288, x : x + 288], image.shape[1::-1])
            save(crop, path, path.parent.parent, f"{index}_{path.stem}")


def make_large():
    for part in ("images", "labels"):
        Path("large/train", part).mkdir(parents=True)
    shutil.copy("deeptrash/data.yaml", "large")
    grain = np.random.default_rng(0).integers(24, size=(4000, 6000, 3), dtype=np.uint8)  # for a camera's file size
    for path in sorted(Path("deeptrash/train/images").iterdir())[::9][:200]:
        save(cv2.add(cv2.resize(cv2.imread(str(path)), (6000, 4000)), grain), path, Path("large/train"), path.stem)


def one_round():
    for data in ("deeptrash", "tenfold"):
        clear("out", "cache")
        yield ("inspect", data), measure([*AUGFORGE, "inspect", data, "--json"])
        yield ("run", data), measure(run(RECIPE, data=data))


with beside_deeptrash():
    make_tenfold()
    taken = alternate(one_round)
    clear("out", "cache", "tenfold")
    make_large()
    large = measure(run(RECIPE, "branches.classical.copies=1", "branches.original={}", data="large"), every=0.05)

for command in ("run", "inspect"):
    once, tenfold = taken[command, "deeptrash"], taken[command, "tenfold"]
    ratios = (
        f"{median_s(tenfold) / median_s(once):.1f} times the time, {peak_mb(tenfold) / peak_mb(once):.2f} the memory"
    )
    print(f"| `{command}` | {describe(once)} | {describe(tenfold)} | {ratios} |")
print(f"200 images of 24 megapixels: {large.seconds:.0f} s, {large.peak_mb:,.0f} MB (target: 4,000)")
