"""Show what tasks say, wherever they run. A task in another process appends to a file, which is read as it grows."""

import json
from collections.abc import Callable
from pathlib import Path

from augforge.progress import Bar, Event, listener, show_line


def writer_to(path: Path) -> Callable[[Event], None]:
    def write(event: Event) -> None:
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(event), file=file)

    return write


class Monitor:
    """With a `title`, the progress of all `count` tasks adds up in one bar. Without, each bar is shown."""

    def __init__(self, title: str, count: int) -> None:
        self.title, self.count = title, count
        self.bars: dict[object, Bar] = {}
        self.latest: dict[tuple[object, int], Event] = {}
        self.offsets: dict[Path, int] = {}
        self.outer = listener.get()  # within a task, only the main process may draw

    def read(self, path: Path) -> None:
        if not path.exists():
            return
        with path.open("rb") as file:
            file.seek(self.offsets.get(path, 0))
            *lines, unfinished = file.read().split(b"\n")
            self.offsets[path] = file.tell() - len(unfinished)
        for line in lines:
            self.show(path, json.loads(line))

    def show(self, task: object, event: Event) -> None:
        if self.outer:
            self.outer(event if "say" in event else event | {"bar": f"{id(task)}/{event['bar']}"})
            return
        if "say" in event:
            show_line(event["say"])
            return
        key = task, event["bar"]
        if self.title:
            self.latest[key] = event
            done, total = (sum(each[name] for each in self.latest.values()) for name in ("done", "total"))
            started = len({task for task, _ in self.latest})
            self._bar(None, self.title, event).update(done, total * max(self.count, started) // started)
            return
        self._bar(key, event["task"], event).update(event["done"], event["total"], event["values"])
        if event["closing"]:
            self.bars.pop(key).close()

    def _bar(self, key: object, name: str, event: Event) -> Bar:
        if key not in self.bars:
            self.bars[key] = Bar(name, event["unit"])
        return self.bars[key]

    def close(self) -> None:
        for bar in self.bars.values():
            bar.close()
