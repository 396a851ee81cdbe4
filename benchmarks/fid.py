"""FID of three sets against one reference, by `augforge fid` three times and by pytorch-fid, from cold features.

Usage: fid.py [IMAGES_A_SET]
"""

import json
import os
import shutil
import sys
from pathlib import Path

from measure import AUGFORGE, Measured, alternate, beside_deeptrash, clear, devices, measure, peak_mb, row, script

from augforge.pretrained.features import feature_weights

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 600
SETS, DEVICES = ["a", "b", "c"], devices()


def one_round():
    for device in DEVICES:
        yield ("theirs", device), measure(script("fid", weights, device, "reference", *SETS))
        clear("cache/features")
        runs = [measure([*AUGFORGE, "fid", name, "reference", "--json", "--device", device]) for name in SETS]
        values = " ".join(str(json.loads(each.printed)["fid"]) for each in runs)
        yield device, Measured(sum(each.seconds for each in runs), peak_mb(runs), values)


with beside_deeptrash():
    os.environ["AUGFORGE_CACHE"] = "cache"
    weights = feature_weights("inception-tv")
    train, validation = (sorted(Path("deeptrash", split, "images").iterdir()) for split in ("train", "valid"))
    for name, paths in {"reference": validation, **{name: train[start::3] for start, name in enumerate(SETS)}}.items():
        Path(name).mkdir()
        for path in paths[:COUNT]:
            shutil.copy(path, name)
    taken = alternate(one_round)

for device in DEVICES:
    ours, theirs = taken[device], taken["theirs", device]
    values = [line for line in theirs[0].printed.splitlines() if not line.startswith("Warning")]
    pairs = zip(ours[0].printed.split(), values, strict=True)
    gap = max(abs(float(value) / float(other) - 1) for value, other in pairs)
    row(f"three FIDs, within {gap:.4%} ({device})", ours, "pytorch-fid, three times", theirs, 2)
