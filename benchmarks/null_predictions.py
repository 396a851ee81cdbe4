"""How often `compare` gives a verdict on simulated predictions whose arms do not differ. `null_predictions.py TRIALS`."""

import contextlib
import sys
import tempfile
from collections import Counter

from measure import HERE

import augforge

sys.path[:0] = [str(HERE.parent / "tests"), str(HERE.parent / "tests" / "checks")]
from test_compare import arms, exported, scenes

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    scenes()
    truth = exported("data", "--drop-leaked")
    trials = range(int(sys.argv[1]))
    print(Counter(augforge.compare("data", *arms(truth, (0.6, 0.6), trial))["verdict"] for trial in trials))
