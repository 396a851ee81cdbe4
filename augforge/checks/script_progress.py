"""Show how far a user's training script has come, from what it prints."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from augforge.plugin import progress

LOOK_EVERY_S = 0.5
TITLE = "Training the detector"
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_COUNT = re.compile(r"[\s\[]*(?:epoch|step|iter(?:ation)?)?[\s:\[]*(\d{1,9})/([1-9]\d{0,8})\b(?!/)", re.I)

Count = tuple[int, int]  # the round that it is in, and their number


def wait_showing_progress(process: subprocess.Popen[bytes], log: Path) -> None:
    """It shows the time so far, until a line starts with a count such as `3/12` or `epoch 3/12`."""
    counts = _counts(process, log)
    with progress(TITLE, 0, "rounds") as advance:
        for first in counts:
            advance(0)
            if first:
                break
        else:
            return
    done, total = 0, first[1]
    with progress(TITLE, total, "rounds") as advance:
        for count in chain([first], counts):
            reached = max(done, count[0] - 1) if count and count[1] == total else done
            advance(reached - done)
            done = reached
        advance(0 if process.returncode else total - done)


def _counts(process: subprocess.Popen[bytes], log: Path) -> Iterator[Count | None]:
    """Each count that it prints, and None at every look, until it ends."""
    with log.open(encoding="utf-8", errors="replace") as file:  # in text mode, a bar's carriage return ends a line too
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(LOOK_EVERY_S)
            found = filter(None, (_COUNT.match(_TERMINAL_CODE.sub("", line)) for line in file))
            yield from ((int(each[1]), int(each[2])) for each in found if int(each[1]) <= int(each[2]))
            yield None
