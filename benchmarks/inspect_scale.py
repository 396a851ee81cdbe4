"""`augforge inspect` on DeepTrash, and on ten times as many images, from a cold cache.

The nine extra sets are different crops of it, so that most of their images are near-duplicates of none.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
from measure import AUGFORGE, dataset, describe, measure, median_s

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
CORNERS = [(x, y) for x in (0, 64, 128) for y in (0, 64, 128)]

with tempfile.TemporaryDirectory() as scratch:
    small, large = Path(scratch, "1x"), Path(scratch, "10x")
    shutil.unpack_archive(dataset("deeptrash"), small)
    shutil.copytree(small, large)
    for path in sorted(large.glob("*/images/*.jpg")):
        image = cv2.imread(str(path))
        for index, (x, y) in enumerate(CORNERS):
            crop = cv2.resize(image[y : y + 288, x : x + 288], image.shape[1::-1])
            cv2.imwrite(str(path.with_name(f"{index}_{path.name}")), crop, [cv2.IMWRITE_JPEG_QUALITY, 75])
            label = path.parent.parent / "labels" / f"{path.stem}.txt"
            shutil.copy(label, label.with_name(f"{index}_{label.name}"))  # only their parsing matters here
    results = {"DeepTrash": [], "ten times its size": []}
    for _ in range(ROUNDS):
        for runs, folder in zip(results.values(), (small, large), strict=True):
            runs.append(measure([*AUGFORGE, "inspect", folder, "--json"], Path(scratch, "cache")))

for name, runs in results.items():
    print(describe(name, runs))
base, scaled = map(median_s, results.values())
print(f"ten times the images take {scaled / base:.1f} times as long (target: at most 15, in under 2,000 MB)")
