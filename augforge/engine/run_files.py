"""A run's rows as they were built, before any review."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from augforge.data.provenance import parents_of
from augforge.engine.folder import read_manifest
from augforge.engine.plan import FOOTAGE, PROPOSALS
from augforge.engine.table import SOURCES, Row
from augforge.errors import UserError


def is_model_labelled(row: Mapping[str, Any]) -> bool:
    return any(each.get("model_labelled") for step in json.loads(row["trace"]) for each in step["drawn"])


class RunFiles:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not (manifest := read_manifest(self.path)):
            raise UserError(f"{path} is not a finished run: it has no run.json. `augforge run` makes one.")
        self.manifest = manifest
        for split in self.all_splits:
            if missing := [file for file in self.files(split) if not file.is_file()]:
                raise UserError(f"{missing[0]} is missing. Run the recipe again to rebuild it.")

    @property
    def classes(self) -> list[str]:
        return list(self.manifest["classes"])

    @property
    def branches(self) -> list[str]:
        return list(self.manifest["branches"])

    @property
    def quick(self) -> bool:
        """Whether it was built with `--quick`."""
        return bool(self.manifest.get("quick"))

    @property
    def class_changes(self) -> dict[str, str | None]:
        """Its recipe's `data.classes`."""
        return dict(self.manifest["recipe"]["data"].get("classes") or {})

    @property
    def all_splits(self) -> list[str]:
        """The dataset's, and those that are kept beside it."""
        return [*self.manifest["files"], PROPOSALS, SOURCES, FOOTAGE]

    def files(self, split: str) -> list[Path]:
        """A split's Parquet files. `sources` is the training split as it was before any branch."""
        manifest = self.manifest
        names = manifest["files"] | manifest.get("review_files", {}) | {SOURCES: manifest["source_files"]}
        return [self.path / name for name in names.get(split, ())]

    def object_columns(self) -> list[str]:
        return [each.name for each in pq.read_schema(self.files("train")[0]).field("objects").type]

    def stored_rows(self, split: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """With `id`, and perhaps other columns that were not asked for."""
        derive_parents = self.manifest["format_version"] == 1 and (not columns or "parents" in columns)
        read = columns and list({*columns, "id", *(["source_id", "trace"] if derive_parents else [])})
        for file in self.files(split):
            with pq.ParquetFile(file, page_checksum_verification=True) as table:
                for batch in table.iter_batches(256 if columns and "image" not in columns else 32, columns=read):
                    for row in batch.to_pylist():
                        yield row | {"parents": parents_of(row)} if derive_parents else row

    def find_stored(self, split: str, **wanted: Collection[str]) -> Iterator[Row]:
        """The rows with a wanted value in any of these columns. Only the row groups that hold one are read."""
        for file in self.files(split) if any(wanted.values()) else ():
            with pq.ParquetFile(file) as table:
                for group in range(table.num_row_groups):
                    keys = table.read_row_group(group, list(wanted)).to_pylist()
                    if places := [at for at, row in enumerate(keys) if any(row[name] in wanted[name] for name in row)]:
                        whole = table.read_row_group(group)  # sliced, since `take` would import pandas
                        yield from (whole.slice(place, 1).to_pylist()[0] for place in places)
