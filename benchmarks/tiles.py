"""The default detector on large frames of small objects, with and without tiles, at equal steps.

The frames are mosaics of Aquarium's images, not real large frames. Each holds images of one split, and no
held-out image that leaked. Trainings are cached, so it can be stopped and started again.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
from measure import dataset

import augforge
from augforge.data.load import load
from augforge.data.options import DataOptions
from augforge.plugin import Boxes, decode, encode
from augforge.recipe.starter_tiles import plan_tiling

ACROSS, CELL = 5, 512


def write_mosaics(folder):
    source = load(DataOptions(path=str(dataset("aquarium"))))
    for split in ("train", "validation"):
        records = [each for each in source.splits[split] if each.boxes is not None and not each.leaked]
        random.Random(0).shuffle(records)
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number in range(len(records) // ACROSS**2):
            image, boxes = mosaic(records[number * ACROSS**2 :][: ACROSS**2])
            (folder / "images" / split / f"{number}.jpg").write_bytes(encode(image, lossless=False))
            table = np.column_stack([boxes.labels, boxes.yolo(*image.shape[:2])])
            np.savetxt(folder / "labels" / split / f"{number}.txt", table, "%g")
    (folder / "data.yaml").write_text(f"names: {source.classes}\n")


def mosaic(records):
    image, parts = np.zeros((ACROSS * CELL, ACROSS * CELL, 3), np.uint8), []
    for index, record in enumerate(records):
        top, left = (CELL * each for each in divmod(index, ACROSS))
        image[top : top + record.height, left : left + record.width] = decode(record.read())
        parts.append(record.boxes.moved(record.boxes.xyxy + (left, top) * 2))
    return image, Boxes.concatenate(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=600)
    given = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        write_mosaics(data := Path(scratch, "mosaics"))
        options = DataOptions(path=str(data))
        proposed = plan_tiling(load(options).splits["train"], options, 0)
        print(*proposed.notes, *proposed.lines, sep="\n", flush=True)
        arms = {
            "tiles": [f"data.{line.replace(': ', '=', 1)}" for line in proposed.lines],
            "whole": [],
            "whole-192": ["checks.yolo.size=192"],
        }
        for name, overrides in arms.items():
            recipe = {"branches": {"original": {}}, "checks": [{"yolo": given}]}
            run = augforge.run(recipe, data, Path(scratch, name), overrides=overrides)
            result = run.checks["yolo"]
            print(
                f"{name}: mAP50 {np.round(result['seeds']['baseline'], 3)} on {result['held_out']['images']} frames "
                f"with {sum(each['objects'] for each in result['precision_recall']['baseline'].values())} objects, "
                f"from {result['training_images']['baseline'][0]} images at {result['training']}",
                flush=True,
            )
