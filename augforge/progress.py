"""Progress and remarks, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

LOG_EVERY_S = 30
QUICK_S = 1  # work that takes less leaves no line behind


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(
    task: str, total: int, unit: str = "images", values: Mapping[str, float] | None = None
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. A terminal gets a bar, and a log a line now and then, with the current `values`."""
    start = logged = time.monotonic()
    done = 0

    def status() -> str:
        elapsed = max(time.monotonic() - start, 1e-6)
        rate = done / elapsed
        if done >= total:
            left = f"took {timedelta(seconds=round(elapsed))}"
        else:
            left = f"{timedelta(seconds=round((total - done) / rate)) if rate else '?'} left"
        return f"{done:,}/{total:,} {unit}, {rate:,.{0 if rate > 10 else 1}f}/s, {left}" + "".join(
            f", {name} {value:.3g}" for name, value in (values or {}).items()
        )

    def log(count: int) -> None:
        nonlocal done, logged
        done += count
        if time.monotonic() - logged > LOG_EVERY_S and done < total:
            logged = time.monotonic()
            say(f"{task}: {status()}")

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}")]
        with Progress(columns[0], BarColumn(), columns[1], console=Console(stderr=True), transient=True) as bar:
            row = bar.add_task(task, total=total, status=status())

            def draw(count: int) -> None:
                nonlocal done
                done += count
                bar.update(row, completed=done, status=status())

            yield draw
    else:
        yield log
    if done and time.monotonic() - start >= QUICK_S:
        say(f"{task}: {status()}")
