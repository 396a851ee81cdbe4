"""`cyclegan` with its defaults, from Screws to Seabed. Usage: cyclegan.py SEED...

It fits on 250 of Seabed's frames, and is scored against the others.
"""

import sys
import time
from pathlib import Path

import numpy as np
from measure import dataset
from safetensors.numpy import load_file

import augforge
from augforge.checks.detection.thresholds import at_thresholds
from augforge.checks.yolo.detector import Ultralytics, UltralyticsOptions
from augforge.data.load import sample_of
from augforge.data.splits import near_any
from augforge.data.unlabelled import image_set
from augforge.execution.local import LocalExecutor
from augforge.plugin import (
    DetectorTraining,
    Draw,
    Features,
    Matches,
    Sample,
    assign,
    dataset_of,
    decode,
    detect,
    frechet_distance,
    save_sample,
    survival_score,
    train_detectors,
)
from augforge_gan.cyclegan.options import CycleGanOptions
from augforge_gan.cyclegan.step import CycleGan

seabed, executor = str(dataset("seabed")), LocalExecutor(workers=1)
inception = Features("inception-tv", executor.device)


def features(records):
    return inception.of((each.read() for each in records), len(records), "a set")


def found_by_lab_detector(stored, outputs):
    """The share of the objects, at the confidence that is best on the lab's validation images."""
    assign(detector := Ultralytics(UltralyticsOptions()), classes := stored.run.classes, executor.device)
    train_detectors(executor, [training := DetectorTraining(detector, stored.sources, 0)], "The lab's detector")
    validation = stored.split("validation")
    in_lab, in_water = detect(executor, [(training, validation), (training, outputs)])
    (threshold,) = at_thresholds(validation, {"lab": [in_lab]}, classes)["thresholds"]["lab"]
    return Matches(outputs, in_water, len(classes)).found(threshold).sum() / sum(len(each.boxes) for each in outputs)


def first_draws(run, sources, folder):
    """A run keeps only the outputs whose objects all survive, so its fit is applied again."""
    assign(step := CycleGan(CycleGanOptions()), run.classes, executor.device)
    step.load(load_file(run.path / next(iter(run.manifest["fits"].values())) / "state.safetensors"))
    made = (step.apply(Sample(decode(each.read()), each.boxes), Draw(index)) for index, each in enumerate(sources))
    return [save_sample(sample, Path(folder)) for sample in made]


for seed in map(int, sys.argv[1:]):
    branch = {"count": 1, "steps": [{"cyclegan": {"target": {"path": seabed, "limit": 250}}}]}
    recipe, start = {"seed": seed, "branches": {"frames": branch}}, time.process_time()
    run = augforge.run(recipe, dataset("screws"), f"runs/cyclegan-{seed}", workers=1)
    with dataset_of(run.for_checks(executor)) as stored:
        (folder := Path("runs", f"cyclegan-{seed}-frames")).mkdir(exist_ok=True)
        outputs = first_draws(run, lab := stored.sources, folder)
        minutes = (time.process_time() - start) / 60
        water = image_set(seabed).records()
        unseen = [each for each, near in zip(water, near_any(water, stored.fitted_on), strict=True) if not near]
        real = features(sample_of(unseen, len(lab), 0))
        before, after = (frechet_distance(features(each), real) for each in (lab, outputs))
        pairs = ((decode(old.read()), decode(new.read()), old.boxes) for old, new in zip(lab, outputs, strict=True))
        scores = np.array([survival_score(old, new, box) for old, new, boxes in pairs for box in boxes.xyxy])
        print(
            f"seed {seed}: {minutes:.1f} processor minutes, FID {before:.0f} to {after:.0f} ({after / before:.3f}),",
            f"{np.mean(scores >= CycleGanOptions().survival):.1%} of {len(scores)} objects survive,",
            f"the lab's detector finds {found_by_lab_detector(stored, outputs):.1%}",
            flush=True,
        )
