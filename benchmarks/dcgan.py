"""`dcgan` with its defaults on DeepTrash's frames, against leak-free validation images at the same size.

Usage: dcgan.py [SIZE [STEPS]]. Fits are cached, so the time holds only for a first run.

The reference is every second validation image. The `fid` check takes whole videos, and with so few of those even real
images are far from its reference.
"""

import sys
import time

import numpy as np
from measure import dataset

import augforge
from augforge.data.load import sample_of
from augforge.execution.local import LocalExecutor
from augforge.plugin import (
    Crop,
    Features,
    NearDuplicates,
    dataset_of,
    decode,
    frechet_distance,
    kernel_distance,
    precision_recall,
    read_crops,
)

size, steps = (int(word) if word else None for word in [*sys.argv[1:], "", ""][:2])
size, executor = size or 64, LocalExecutor()
networks = [Features(name, executor.device) for name in ("inception-tv", "dinov2")]


def features(records):
    crops = [Crop(record, None, 0) for record in records]
    return [network.of(read_crops(crops, size), len(crops), "a set") for network in networks]


branch = {"count": 1200, "steps": [{"dcgan": {"size": size, "train": {"steps": steps}}}]}
start = time.process_time()
run = augforge.run({"branches": {"generated": branch}}, dataset("deeptrash"), f"runs/dcgan-{size}", workers=1)
minutes = (time.process_time() - start) / 60
with dataset_of(run.for_checks(executor)) as stored:
    made, training = stored.branches["generated"], NearDuplicates(np.stack([each.thumbnail for each in stored.sources]))
    copies = sum(training.correlation(decode(each.read())) > training.threshold for each in made)
    held_out = [record for record in stored.split("validation") if not record.leaked]
    real, real_dinov2 = features(held_out[::2])
    print(f"{len(real)} a side. {minutes:.1f} processor minutes. Near-duplicates of training images: {copies}")
    for name, records in (
        ("other validation images", held_out[1::2]),
        ("training images", stored.sources),
        ("dcgan", made),
    ):
        inception, dinov2 = features(sample_of(records, len(real), 0))
        print(
            f"{name}: KID {kernel_distance(inception, real):.3f}, FID {frechet_distance(inception, real):.0f},",
            "precision {:.2f}, recall {:.2f},".format(*precision_recall(inception, real)),
            f"DINOv2 {frechet_distance(dinov2, real_dinov2):.0f}",
        )
    generated, learnt = (features(sample_of(each, len(real), 0))[0] for each in (made, stored.sources))
    print(f"dcgan against training images: KID {kernel_distance(generated, learnt):.3f}")
