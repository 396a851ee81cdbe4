"""A finished run's rows as records on disk, which workers can read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from augforge.data.provenance import Provenance
from augforge.data.records import Record
from augforge.engine.fit_folder import is_shared, seen_by
from augforge.engine.migration import groups_by_video
from augforge.engine.run import StoredRun
from augforge.engine.table import SOURCES, Row, boxes_of
from augforge.images import portable, probe
from augforge.seeds import digest


class RunDataset:
    """Each record is an upright JPEG or PNG file. Its `id` is its source's, or empty, and `row_id` is its row's."""

    def __init__(self, run: StoredRun, folder: Path) -> None:
        self.run, self.folder = run, folder
        rows = (row for split in (SOURCES, "validation", "test") for row in run.rows(split, ["source_id", "group"]))
        self._groups = groups_by_video(run.manifest, rows)
        #: Whether some fit's images are unknown, so that `fitted_on` lacks them. Read now: a fold's files do not last.
        self.has_shared_fit = any(map(is_shared, self._fits))

    def split(self, name: str) -> list[Record]:
        return [self.record(row) for row in self.run.rows(name)]

    @cached_property
    def sources(self) -> list[Record]:
        """The training split as it was before any branch."""
        return self.split(SOURCES)

    @cached_property
    def branches(self) -> dict[str, list[Record]]:
        branches: dict[str, list[Record]] = {name: [] for name in self.run.branches}
        for row in self.run.rows("train"):
            branches[row["branch"]].append(self.record(row))
        return branches

    @cached_property
    def fitted_on(self) -> list[Record]:
        """What the run's fits saw beside its sources. These have thumbnails, and no files."""
        return seen_by(self._fits, self.sources)

    @property
    def _fits(self) -> list[Path]:
        return [self.run.path / folder for folder in self.run.manifest["fits"].values()]

    def record(self, row: Row) -> Record:
        data, suffix = portable(row["image"]["bytes"])
        path = self.folder / f"{digest(data)}{suffix}"
        if not path.exists():
            path.write_bytes(data)
        return Record(
            id=row["source_id"] or "",
            path=str(path),
            digest=path.stem,
            width=row["width"],
            height=row["height"],
            boxes=boxes_of(row["objects"]),
            label=row.get("label"),
            thumbnail=probe(data).thumbnail,
            group=self._groups.get(row["group"]) or row["group"],
            leaked=row["leaked"],
            provenance=Provenance.of(row),
        )


@contextmanager
def dataset_of(run: StoredRun) -> Iterator[RunDataset]:
    """For the run that a check is given. The files last until the block ends."""
    with tempfile.TemporaryDirectory(dir=run.executor.folder("tmp")) as folder:
        yield RunDataset(run, Path(folder))
