"""Progress and remarks, on stderr. Within a task they go to a listener, which passes them to the main process."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

LOG_EVERY_S = 30
SEND_EVERY_S = 0.5
SETTLE_S = 2  # before that, tasks that end together would give a wild rate
QUICK_S = 1  # work that takes less leaves no line behind

Event = dict[str, Any]

listener: ContextVar[Callable[[Event], None] | None] = ContextVar("listener", default=None)
_numbers = itertools.count()


def say(message: str) -> None:
    """Tell the user something, on stderr."""
    if send := listener.get():
        send({"say": message})
    else:
        show_line(message)


def rough_time(seconds: float) -> str:
    """An estimate, with no more digits than it deserves."""
    if seconds < 57.5:
        return f"{max(1, round(seconds)) if seconds < 10 else 5 * round(seconds / 5)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def show_line(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(
    task: str, total: int, unit: str = "images", values: Mapping[str, float] | None = None
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. It shows the rate, the time left and the current `values`.

    With a `total` of 0, for work of unknown size, it shows the time so far.
    """
    send, number, done, sent = listener.get(), next(_numbers), 0, 0.0
    bar = None if send else Bar(task, unit)

    def advance(count: int, closing: bool = False) -> None:
        nonlocal done, sent
        done += count
        if bar:
            bar.update(done, total, values)
        elif send and (closing or time.monotonic() - sent > SEND_EVERY_S):
            sent = time.monotonic()
            state = {"done": done, "total": total, "values": dict(values or {}), "closing": closing}
            send({"bar": number, "task": task, "unit": unit, **state})

    advance(0)
    try:
        yield advance
        advance(0, closing=True)
    finally:
        if bar:
            bar.close()


class Bar:
    """A terminal gets a bar, and a log gets a line now and then."""

    _live: Any = None  # rich draws all the bars together

    def __init__(self, task: str, unit: str) -> None:
        self.task, self.unit, self.done, self.total = task, unit, 0, 0
        self.values: Mapping[str, float] = {}
        self.start = self.logged = time.monotonic()
        self.first: tuple[float, int] | None = None  # when it first moved, and to where: start-up lies before that
        self.row = None
        if sys.stderr.isatty():
            Bar._live = Bar._live or _rich_progress()
            Bar._live.start()
            self.row = Bar._live.add_task(task, status="")

    def update(self, done: int, total: int, values: Mapping[str, float] | None = None) -> None:
        self.done, self.total, self.values = done, total, values or {}
        self.first = self.first or ((time.monotonic(), done) if done else None)
        if self.row is not None:
            Bar._live.update(self.row, completed=done, total=total or None, status=self._status())
        elif time.monotonic() - self.logged > LOG_EVERY_S and (done < total or not total):
            self.logged = time.monotonic()
            show_line(f"{self.task}: {self._status()}")

    def close(self) -> None:
        if self.row is not None:
            Bar._live.remove_task(self.row)
            if not Bar._live.tasks:
                Bar._live.stop()
                Bar._live = None
        if self.done >= max(self.total, 1) and time.monotonic() - self.start >= QUICK_S:
            show_line(f"{self.task}: {self._status()}")

    def _status(self) -> str:
        now = time.monotonic()
        if not self.total:
            return f"{_clock(now - self.start)} so far"
        parts = [f"{self.done:,}/{self.total:,} {self.unit}"]
        if self.done >= self.total:
            parts += [_pace(self.done, now - self.start), f"took {_clock(now - self.start)}"]
        elif self.first and (count := self.done - self.first[1]) > 0 and (seconds := now - self.first[0]) >= SETTLE_S:
            parts += [_pace(count, seconds), f"{_clock((self.total - self.done) * seconds / count)} left"]
        elif not self.done:
            parts.append("starting")
        return ", ".join([*parts, *(f"{name} {value:.3g}" for name, value in self.values.items())])


def _pace(count: int, seconds: float) -> str:
    if count < seconds:
        return f"{seconds / count:,.1f} s each"
    rate = count / max(seconds, 1e-6)
    return f"{rate:,.{0 if rate > 10 else 1}f}/s"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _rich_progress() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    name, status = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}"))
    return Progress(name, BarColumn(), status, console=Console(stderr=True), transient=True)
