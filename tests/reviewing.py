"""A run with model-labelled frames, and a person's review of it written straight to the file."""

import json
from pathlib import Path

import numpy as np

import augforge
from augforge.engine.labels import Labels
from augforge.engine.review import Correction, Review, Tagged
from augforge.plugin import digest
from helpers import cli, write

# It has a file, so that its fits are cached.
TEACHER = """
import numpy as np
from augforge.plugin import Boxes, Detector

class Fixed(Detector):
    '''One sure box and one doubtful. The sure one's score tells how many images it learnt from.'''

    def fit(self, images, seed, folder):
        np.save(folder / "count.npy", len(images))

    def load(self, folder):
        self.count = int(np.load(folder / "count.npy"))

    def predict(self, images):
        xyxy = np.array([[0.125, 0.25, 0.375, 0.75], [0.625, 0.25, 0.875, 0.75]])
        sure = 0.9 + self.count / 1000
        return [
            Boxes(xyxy * np.tile(each.shape[1::-1], 2), [0, 1], scores=[sure, 0.4 + each.mean() / 2600])
            for each in images
        ]
"""
TEACH = {"pseudo_label": {"teacher": "fixed", "confidence": 0.5}}


def build(branches, data="data", teacher=TEACHER, **rest):
    write({"teacher.py": teacher, "recipe.yaml": {"data": data, "branches": branches, **rest}}, ".")
    return augforge.run("recipe.yaml", out="run", plugins=["teacher.py"], workers=1, overwrite=True)


def correct(name, image, *objects, frame=False, row_id=""):
    """Each object is a class and a box."""
    review, labels = Review.read(Path("run")), Labels([{"class": kind, "bbox": box} for kind, box in objects])
    review.corrections[digest(image)] = Correction(row_id, digest(image), name, frame, labels)
    if name.startswith("outside:"):
        review.keep(digest(image), image)
    review.write()


def reject(name, image):
    review, tagged = Review.read(Path("run")), Tagged("", digest(image), ["reject"], name)
    review.tagged[tagged.key] = tagged
    review.write()


def exported(*options, split="train"):
    """Each image's bytes and its sorted objects: class, box and whether it has a score."""
    to = Path(f"out-{len(list(Path().glob('out-*')))}")
    cli("export", "run", "--format", "coco", "--to", to, *options)
    content = json.loads((to / "annotations" / f"instances_{split}.json").read_text())
    names = {each["id"]: each["name"] for each in content["categories"]}
    return [
        (
            next(path for path in to.rglob(Path(image["file_name"]).name) if split in path.parts).read_bytes(),
            sorted(
                (names[each["category_id"]], np.round(each["bbox"], 2).tolist(), "score" in each)
                for each in content["annotations"]
                if each["image_id"] == image["id"]
            ),
        )
        for image in content["images"]
    ]
