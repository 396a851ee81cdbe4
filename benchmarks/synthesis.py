"""`paste` and `water` against the classical branch: DeepTrash's training split, two copies, whole process.

The fits are made first, and are then cached. Usage: synthesis.py [ROUNDS]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import AUGFORGE, ROOT, dataset, describe, measure, median_s

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
STEPS = {
    "classical": None,
    "paste": "[{paste: {bank: 64}}]",
    "water": "[water]",
    "water like": "[{water: {like: {branch: original, limit: 200}}}]",
}

with tempfile.TemporaryDirectory() as scratch:
    out, cache = Path(scratch, "out"), Path(scratch, "cache")
    run = [*AUGFORGE, "run", ROOT / "benchmarks" / "classical.yaml", "--data", dataset("deeptrash"), "--out", out]
    results = {name: [] for name in STEPS}
    for count in [1] + [3772] * ROUNDS:
        for name, steps in STEPS.items():
            made = f"branches={{original: {{count: 200}}, made: {{count: {count}, steps: {steps}}}}}"
            changes = [made] if steps else ["branches.classical.copies=null", f"branches.classical.count={count}"]
            taken = measure([*run, "--workers", 2, *(word for each in changes for word in ("--set", each))], cache)
            results[name] += [taken] * (count > 1)
            shutil.rmtree(out)

for name, runs in results.items():
    print(f"{describe(name, runs)}; {median_s(results['classical']) / median_s(runs):.2f} of the classical rate")
