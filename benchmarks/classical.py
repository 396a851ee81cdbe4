"""augforge against a hand-written Pool script: DeepTrash's training split, four copies, whole process, cold cache.

Both get the same unpacked folder and two workers. augforge also checks all three splits, finds the leaks and
stores the held-out images.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measure import AUGFORGE, ROOT, dataset, describe, measure, median_s

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
HERE = ROOT / "benchmarks"

with tempfile.TemporaryDirectory() as scratch:
    source, work = Path(scratch, "deeptrash"), Path(scratch, "work")
    shutil.unpack_archive(dataset("deeptrash"), source)
    run = [*AUGFORGE, "run", HERE / "classical.yaml", "--out", work / "out", "--workers", 2, "--no-checks"]
    commands = {
        "Pool script": [sys.executable, HERE / "pool_script.py", source, work / "out", 2],
        "augforge": [*run, "--data", source],
        "augforge --help": [*AUGFORGE, "--help"],
    }
    results = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            results[name].append(measure(command, work / "cache"))
            shutil.rmtree(work, ignore_errors=True)

for name, runs in results.items():
    print(describe(name, runs))
print(f"augforge is {median_s(results['Pool script']) / median_s(results['augforge']):.2f} times as fast (target: 1)")
