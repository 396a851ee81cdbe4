"""A finished run, as checks, exports and users read it."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from augforge.engine.folder import read_manifest
from augforge.engine.plan import SOURCES
from augforge.errors import UserError
from augforge.plugin.local import Local


class Run:
    """`Run("runs/demo")` opens a run folder. `manifest` is its `run.json`."""

    def __init__(self, path: str | Path, plugins: Sequence[Local] = (), workers: int | None = None) -> None:
        self.path = Path(path).expanduser()
        # For checks: the local plugins that a rebuild within folds needs, and the most processes to start.
        self.plugins, self.workers = plugins, workers
        if not (manifest := read_manifest(self.path)):
            raise UserError(f"{path} is not a finished run: it has no run.json. `augforge run` makes one.")
        self.manifest = manifest
        for split in (*manifest["files"], SOURCES):
            if missing := [file for file in self.files(split) if not file.is_file()]:
                raise UserError(f"{missing[0]} is missing. Run the recipe again to rebuild it.")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def classes(self) -> list[str]:
        return list(self.manifest["classes"])

    @property
    def branches(self) -> list[str]:
        return list(self.manifest["branches"])

    @cached_property
    def dataset(self) -> Any:
        """The `datasets.DatasetDict`."""
        from augforge.data.readers.huggingface import library

        return library().load_dataset(str((self.path / "dataset").resolve()))

    @property
    def checks(self) -> dict[str, Any]:
        path = self.path / "checks.json"
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}

    def row_values(self, check: str) -> dict[str, dict[str, Any]]:
        """What a check found for single rows, by their ids."""
        file = self.checks.get(check, {}).get("rows_file")
        return dict(json.loads((self.path / file).read_bytes())) if file and (self.path / file).is_file() else {}

    def to_fiftyone(self) -> Any:
        """The run as a `fiftyone.Dataset`. Tags given to its samples are saved in the run folder."""
        from augforge.views.fiftyone import open_dataset

        return open_dataset(self)

    def files(self, split: str) -> list[Path]:
        """A split's Parquet files. `sources` is the training split as it was before any branch."""
        names = self.manifest["source_files"] if split == SOURCES else self.manifest["files"].get(split, ())
        return [self.path / name for name in names]

    def rows(self, split: str, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """A split's rows as plain values, streamed. `image` is `{"bytes": ...}`, not decoded."""
        for file in self.files(split):
            with pq.ParquetFile(file) as table:
                for batch in table.iter_batches(
                    batch_size=256 if columns and "image" not in columns else 32, columns=columns
                ):
                    yield from batch.to_pylist()

    def find(self, split: str, column: str, wanted: Collection[str]) -> Iterator[dict[str, Any]]:
        """The rows with one of these values. Only the row groups that hold one are read."""
        for file in self.files(split) if wanted else ():
            with pq.ParquetFile(file) as table:
                for group in range(table.num_row_groups):
                    keys = table.read_row_group(group, [column])[column].to_pylist()
                    if places := [place for place, key in enumerate(keys) if key in wanted]:
                        whole = table.read_row_group(group)  # sliced, since `take` would import pandas
                        yield from (whole.slice(place, 1).to_pylist()[0] for place in places)
