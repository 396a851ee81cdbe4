"""A finished run's rows as records on disk, which worker processes can read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from augforge.boxes import Boxes
from augforge.cache import cache_dir
from augforge.data.records import Record
from augforge.engine.fit_folder import seen_by
from augforge.engine.plan import SOURCES
from augforge.engine.run import Run
from augforge.images import portable, probe
from augforge.seeds import digest


class Material:
    """A record's `id` is its source's, or empty. `columns` holds its row's `id` and `branch`."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder

    def split(self, name: str) -> list[Record]:
        return [self._record(row) for row in self.run.rows(name)]

    @cached_property
    def sources(self) -> list[Record]:
        return self.split(SOURCES)

    @cached_property
    def branches(self) -> dict[str, list[Record]]:
        branches: dict[str, list[Record]] = {name: [] for name in self.run.branches}
        for record in self.split("train"):
            branches[record.columns["branch"]].append(record)
        return branches

    @cached_property
    def fitted_on(self) -> list[Record]:
        """What the run's fits saw beside its sources. These have thumbnails, and no files."""
        return seen_by([self.run.path / folder for folder in self.run.manifest["fits"].values()], self.sources)

    def _record(self, row: dict[str, Any]) -> Record:
        data, suffix = portable(row["image"]["bytes"])
        path = self.folder / f"{digest(data)}{suffix}"
        if not path.exists():
            path.write_bytes(data)
        boxes = None
        if objects := row["objects"]:
            xywh = np.reshape(objects["bbox"], (-1, 4))
            boxes = Boxes(np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]), objects["category"])
        record = Record(
            row["source_id"] or "", str(path), path.stem, row["width"], row["height"], boxes, row.get("label")
        )
        record.thumbnail, record.columns = probe(data).thumbnail, {"id": row["id"], "branch": row["branch"]}
        record.group, record.leaked = row["group"], row["leaked"]
        return record


@contextmanager
def material_of(run: Run) -> Iterator[Material]:
    with tempfile.TemporaryDirectory(dir=cache_dir("tmp")) as folder:
        yield Material(run, Path(folder))
