"""A finished run, as checks, exports and users read it."""

import copy
import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow.parquet as pq

from augforge.data.provenance import parents_of
from augforge.engine import review
from augforge.engine.folder import read_manifest
from augforge.engine.migration import migrated_checks
from augforge.engine.table import SOURCES, Row
from augforge.errors import UserError
from augforge.execution.executor import Executor
from augforge.interfaces.local import Local
from augforge.seeds import digest


class StoredRun:
    """A run folder. `manifest` is its `run.json`."""

    #: Only in the run that a check is given: where its tasks go, and the plugins that are not installed.
    executor: Executor
    plugins: Sequence[Local] = ()

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._hidden: Collection[str] = ()
        if not (manifest := read_manifest(self.path)):
            raise UserError(f"{path} is not a finished run: it has no run.json. `augforge run` makes one.")
        self.manifest = manifest
        for split in (*manifest["files"], SOURCES):
            if missing := [file for file in self.files(split) if not file.is_file()]:
                raise UserError(f"{missing[0]} is missing. Run the recipe again to rebuild it.")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def for_checks(self, executor: Executor, plugins: Sequence[Local] = ()) -> Self:
        """The same run without its rejected rows, so that a score is about what gets exported."""
        view = copy.copy(self)
        view.executor, view.plugins, view._hidden = executor, plugins, self.rejected()
        vars(view).pop("dataset", None)
        return view

    @property
    def classes(self) -> list[str]:
        return list(self.manifest["classes"])

    @property
    def branches(self) -> list[str]:
        return list(self.manifest["branches"])

    @cached_property
    def dataset(self) -> Any:
        """The `datasets.DatasetDict`."""
        from augforge.data.readers.huggingface import open_folder

        loaded, hidden = open_folder(self.path / "dataset"), self._hidden
        return loaded.filter(lambda key: key not in hidden, input_columns="id") if hidden else loaded

    @property
    def checks(self) -> dict[str, Any]:
        path = self.path / "checks.json"
        results = dict(json.loads(path.read_bytes())) if path.is_file() else {}
        return migrated_checks(results) if self.manifest["format_version"] == 1 else results

    def results(self, kind: str) -> dict[str, Any]:
        """The checks' results of one kind, such as `verdict` or `realism`, by name."""
        return {name: result for name, result in self.checks.items() if result.get("kind") == kind}

    def row_values(self, check: str) -> dict[str, dict[str, Any]]:
        """What a check found for single rows, by their ids."""
        file = self.checks.get(check, {}).get("rows_file")
        return dict(json.loads((self.path / file).read_bytes())) if file and (self.path / file).is_file() else {}

    def rejected(self) -> set[str]:
        """The ids of the rows that are tagged `reject`, and still hold the image that was reviewed."""
        keys = review.rejected(self.path)
        splits, ids = (*self.manifest["files"], SOURCES), {key for key, _ in keys}
        rows = (row for split in splits for row in self.find(split, "id", ids))
        return {row["id"] for row in rows if (row["id"], digest(row["image"]["bytes"])) in keys}

    def files(self, split: str) -> list[Path]:
        """A split's Parquet files. `sources` is the training split as it was before any branch."""
        names = self.manifest["source_files"] if split == SOURCES else self.manifest["files"].get(split, ())
        return [self.path / name for name in names]

    def rows(self, split: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """A split's rows as plain values, streamed. `image` is `{"bytes": ...}`, not decoded."""
        derive_parents = self.manifest["format_version"] == 1 and (not columns or "parents" in columns)
        read = columns and list({*columns, "id", *(["source_id", "trace"] if derive_parents else [])})
        for file in self.files(split):
            with pq.ParquetFile(file, page_checksum_verification=True) as table:
                for batch in table.iter_batches(256 if columns and "image" not in columns else 32, columns=read):
                    for row in (row for row in batch.to_pylist() if row["id"] not in self._hidden):
                        if derive_parents:
                            row["parents"] = parents_of(row)
                        yield {name: row[name] for name in columns if name in row} if columns else row

    def find(self, split: str, column: str, wanted: Collection[str]) -> Iterator[Row]:
        """The rows with one of these values, rejected or not. Only the row groups that hold one are read."""
        for file in self.files(split) if wanted else ():
            with pq.ParquetFile(file) as table:
                for group in range(table.num_row_groups):
                    keys = table.read_row_group(group, [column])[column].to_pylist()
                    if places := [place for place, key in enumerate(keys) if key in wanted]:
                        whole = table.read_row_group(group)  # sliced, since `take` would import pandas
                        yield from (whole.slice(place, 1).to_pylist()[0] for place in places)
