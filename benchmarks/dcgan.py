"""`dcgan` on DeepTrash's frames: the default, the PGAN preset for about as long, and an untrained generator.

Usage: dcgan.py [png|jpeg]. Fits are cached, so the times hold only for a first run.
"""

import sys
import tempfile
import time
from dataclasses import fields

from measure import dataset

import augforge
from augforge.plugin import Training
from augforge_gan.dcgan.step import Dcgan

SMALL, PGAN = 6000, 450  # steps
FORMAT = sys.argv[1] if len(sys.argv) > 1 else "png"  # the real images are not compressed after shrinking either


class NoSteps(Training):
    def steps(self, total, start=0):
        return iter(())


class Untrained(Dcgan):
    def fit(self, training):
        return super().fit(NoSteps(**{each.name: getattr(training, each.name) for each in fields(training)}))


STEPS = {
    "default": {"dcgan": {"train": {"steps": SMALL}}},
    "pgan": {"dcgan": {"preset": "pgan", "train": {"steps": PGAN}}},
    "untrained": {"untrained": {}},
}

with tempfile.TemporaryDirectory() as out:
    branches, times = {}, {}
    for name, step in STEPS.items():
        branches[name], start = {"count": 1200, "steps": [step]}, time.process_time()
        recipe = {"branches": branches, "checks": [{"fid": {"size": 64}}] if len(branches) == len(STEPS) else []}
        recipe["images"] = {"format": FORMAT}
        run = augforge.run(recipe, dataset("deeptrash"), out, plugins=[Untrained], workers=1, overwrite=True)
        times[name] = (time.process_time() - start) / 60
    result = run.checks["fid"]

print(f"{result['n'][0]} a side. Processor minutes: default {times['default']:.1f}, pgan {times['pgan']:.1f}")
for name, row in {"real": result["floor"], **result["branches"]}.items():
    share = row["kid"] / result["branches"]["untrained"]["kid"]
    print(f"{name:10} {share:.2f} of the untrained KID;", ", ".join(f"{key} {value:.3f}" for key, value in row.items()))
