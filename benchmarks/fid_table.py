"""The UWCycleGAN paper's FID table, and how many objects survive, from the fits of a finished `uwcyclegan` run.

Usage: fid_table.py RUN. Underwater images are those of the target that no fit saw, nor a near-duplicate of.
"""

import sys
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from augforge import Run
from augforge.data.load import sample_of
from augforge.data.splits import near_any
from augforge.data.unlabelled import image_set
from augforge.engine.fit_folder import STATE_FILE
from augforge.engine.samples import Samples
from augforge.execution.local import LocalExecutor
from augforge.images import encode
from augforge.plugin import Draw, Features, dataset_of, frechet_distance, survival_score
from augforge_gan.cyclegan.options import CycleGanOptions
from augforge_gan.cyclegan.step import CycleGan
from augforge_gan.images import object_crop, usable_objects

run, inception = Run(sys.argv[1]), Features("inception-tv", "cpu")


def translated(samples, branch, direction, restoring=True):
    """First draws, before any is rejected."""
    restore = run.manifest["recipe"]["branches"][branch]["steps"][0]["cyclegan"]["restore"] * restoring
    step = CycleGan(CycleGanOptions(direction=direction, restore=restore))
    step.load(load_file(run.path / run.manifest["fits"][f"branches.{branch}.steps[0].cyclegan"] / STATE_FILE))
    return [step.apply(sample, Draw(seed)) for seed, sample in enumerate(samples)]


@cache
def features(samples):
    return inception.of((encode(sample.image, lossless=False) for sample in samples), len(samples), "a set")


with dataset_of(run.for_checks(LocalExecutor())) as dataset:
    target = image_set(run.manifest["recipe"]["branches"]["frames"]["steps"][0]["cyclegan"]["target"]["path"]).records()
    unseen = [each for each, near in zip(target, near_any(target, dataset.fitted_on), strict=True) if not near]
    n = min(len(unseen), len(dataset.sources))
    water, lab, classical = (
        list(Samples(sample_of(each, n, 0))) for each in (unseen, dataset.sources, dataset.branches["classical"])
    )

frames, dried = translated(lab, "frames", "forward"), translated(water, "frames", "reverse")
crops = [object_crop(each, Draw(seed).rng.choice(usable_objects(each))) for seed, each in enumerate(lab) if each.boxes]
PAIRS = {
    "lab / underwater": (lab, water),
    "lab translated to underwater / underwater": (frames, water),
    "classical copies of lab / underwater": (classical, water),
    "underwater translated to lab / lab": (dried, lab),
    "lab, there and back / lab": (translated(lab, "frames", "round-trip"), lab),
    "underwater, there and back / underwater": (translated(dried, "frames", "forward"), water),
    "lab crops / underwater": (crops, water),
    "lab crops translated to underwater / underwater": (translated(lab, "crops", "forward"), water),
}
print(f"{n} a side")
for name, sides in PAIRS.items():
    print(f"{name:50} {frechet_distance(*map(features, map(tuple, sides))):6.1f}")
for name, made in (("frames", frames), ("frames without `restore`", translated(lab, "frames", "forward", False))):
    scores = [
        survival_score(old.image, new.image, box) for old, new in zip(lab, made, strict=True) for box in old.boxes.xyxy
    ]
    print(f"{np.mean(np.array(scores) >= CycleGanOptions().survival):.1%} of {len(scores)} objects survive in {name}")
