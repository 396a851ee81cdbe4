"""The first and second `augforge view` of a run, from the command to the App's first answer.

Usage: view.py [RUN]. Without a run, it builds the original and classical branches of the `deeptrash` recipe.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from measure import AUGFORGE, dataset

with tempfile.TemporaryDirectory() as scratch:
    os.environ |= {"AUGFORGE_CACHE": f"{scratch}/cache", "FIFTYONE_DATABASE_DIR": f"{scratch}/database"}
    run = sys.argv[1] if len(sys.argv) > 1 else Path(scratch, "run")
    if len(sys.argv) == 1:
        build = [*AUGFORGE, "run", "deeptrash", "--data", dataset("deeptrash"), "--out", run, "--no-checks"]
        build += ["--set", "branches.murky=null", "--set", "branches.generated=null", "--set", "branches.pasted=null"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    times = []
    for _ in range(2):
        start = time.perf_counter()
        command = [*AUGFORGE, "view", run, "--no-browser", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            urllib.request.urlopen(process.stdout.readline().strip()).read()
            times.append(time.perf_counter() - start)
            process.send_signal(signal.SIGINT)
            process.communicate()

print(f"first view {times[0]:.1f} s (target: 90), second {times[1]:.1f} s (target: 15), {times[0] / times[1]:.1f} to 1")
