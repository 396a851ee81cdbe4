"""`dcgan` with its defaults on DeepTrash's frames, against leak-free validation images at the same size.

Usage: dcgan.py [SIZE [STEPS]]. Fits are cached, so the time holds only for a first run.
"""

import sys
import time

import numpy as np
from measure import dataset

import augforge
from augforge.execution.local import LocalExecutor
from augforge.plugin import NearDuplicates, dataset_of, decode

size, steps = (int(word) if word else None for word in [*sys.argv[1:], "", ""][:2])
size = size or 64
branch = {"count": 1200, "steps": [{"dcgan": {"size": size, "train": {"steps": steps}}}]}
recipe = {"branches": {"generated": branch}, "checks": [{"fid": {"size": size, "dinov2": True}}]}
start = time.process_time()
run = augforge.run(recipe, dataset("deeptrash"), f"runs/dcgan-{size}", workers=1, checks=False)
minutes = (time.process_time() - start) / 60
result = augforge.run(recipe, dataset("deeptrash"), run.path, workers=1).checks["fid"]
with dataset_of(run.for_checks(LocalExecutor())) as stored:
    training = NearDuplicates(np.stack([record.thumbnail for record in stored.sources]))
    copies = sum(
        training.correlation(decode(each.read())) > training.threshold for each in stored.branches["generated"]
    )

print(f"{result['n'][0]} a side. {minutes:.1f} processor minutes. Near-duplicates of training images: {copies}")
for name, row in {"real": result["floor"], **result["branches"]}.items():
    print(f"{name:10}", ", ".join(f"{key} {value:.3f}" for key, value in row.items()))
