"""Is labelling what `pick` chooses better than labelling at random? `loop.py aquarium` or `loop.py deeptrash`.

For each of three seeds: pick 20 of a seeded 400 training images, then twice have a teacher label the rest and pick 10
more. The data's own labels stand in for a person's. The teacher is `dinov2` alone, with one threshold, to save
time. Each finished seed is kept in runs/, so it can be stopped and started again.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from teacher import default_teacher, map50, source_of

from augforge.data.load import sample_of
from augforge.picking.coverage import most_representative
from augforge.picking.pick import LEAST_PRIORITY
from augforge.plugin import Features, decode, predict_checked
from augforge.steps.pseudo_label.selection import one_for_each_object, review_priority

POOL, ROUNDS, SEEDS, THRESHOLD = 400, (20, 10, 10), 3, 0.55


def trained(teacher, images, seed):
    with tempfile.TemporaryDirectory() as folder:
        teacher.fit(images, seed, Path(folder))
        teacher.load(Path(folder))
    return teacher


def priorities(teacher, labelled, others):
    count = len(teacher.classes)
    objects = np.bincount(np.concatenate([record.boxes.labels for record in labelled]), minlength=count)
    found = (one_for_each_object(predict_checked(teacher, [decode(record.read())])[0]) for record in others)
    return np.array([review_priority(each, np.full(count, THRESHOLD), objects) for each in found]).clip(LEAST_PRIORITY)


def picked(teacher, pool, seed):
    features = Features("dinov2", teacher.device).of((record.read() for record in pool), len(pool), "the pool")
    chosen = []
    for count in ROUNDS:
        rest = [index for index in range(len(pool)) if index not in chosen]
        labelled, priority = [pool[index] for index in chosen], np.ones(len(rest))
        if labelled:
            priority = priorities(trained(teacher, labelled, seed), labelled, [pool[index] for index in rest])
        chosen += [rest[place] for place in most_representative(features[rest], count, features[chosen], priority)]
    return [pool[index] for index in chosen]


def random_and_picked(source, seed):
    teacher, pool = default_teacher(source.classes).detectors["dinov2"], sample_of(source.splits["train"], POOL, seed)
    sets = sample_of(pool, sum(ROUNDS), seed), picked(teacher, pool, seed)
    return [map50(trained(teacher, images, seed), source) for images in sets]


if __name__ == "__main__":
    source, file = source_of(sys.argv[1]), Path("runs", f"loop-{sys.argv[1]}.json")
    scores = json.loads(file.read_text()) if file.exists() else []
    for seed in range(len(scores), SEEDS):
        scores.append(random_and_picked(source, seed))
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(scores))
    for title, row in zip(("random", "picked"), np.transpose(scores), strict=True):
        print(f"{title}: mAP50 {row.mean():.3f}, seeds {row.round(3)}")
