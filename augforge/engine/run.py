"""A finished run, as checks, exports and users read it."""

import copy
import json
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

from augforge.engine import review
from augforge.engine.corrections import Corrections
from augforge.engine.fit_folder import tables_of
from augforge.engine.migration import migrated_checks
from augforge.engine.run_files import RunFiles
from augforge.engine.table import SOURCES, Row
from augforge.execution.executor import Executor
from augforge.interfaces.local import Local
from augforge.seeds import fingerprint


class StoredRun(RunFiles):
    """A run folder. `manifest` is its `run.json`. Its rows have the labels that a person gave them in review."""

    #: Only in the run that a check is given: where its tasks go, and the plugins that are not installed.
    executor: Executor
    plugins: Sequence[Local] = ()

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._as_exported = False
        self._corrections: tuple[object, Corrections] | None = None
        self._dataset: tuple[Corrections, Any] | None = None

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def corrections(self) -> Corrections:
        """Up to date with `review.json`, except in a run `as_exported`, which must not change under a check."""
        stamp = review.stamp(self.path)
        if not self._corrections or not (self._as_exported or self._corrections[0] == stamp):
            self._corrections = stamp, Corrections(self)
        return self._corrections[1]

    def as_exported(self) -> Self:
        """The same run without the rows that its review leaves out."""
        corrections, view = self.corrections, copy.copy(self)
        view._as_exported, view._corrections, view._dataset = True, (None, corrections), None
        return view

    def for_checks(self, executor: Executor, plugins: Sequence[Local] = ()) -> Self:
        """A score is about what gets exported."""
        view = self.as_exported()
        view.executor, view.plugins = executor, plugins
        return view

    @property
    def dataset(self) -> Any:
        """The `datasets.DatasetDict`."""
        corrections = self.corrections
        if not self._dataset or self._dataset[0] is not corrections:
            self._dataset = corrections, self._open_dataset(corrections)
        return self._dataset[1]

    def _open_dataset(self, corrections: Corrections) -> Any:
        from augforge.data.readers.huggingface import library, open_folder

        loaded, image = open_folder(self.path / "dataset"), library().Image
        if hidden := self._hidden():
            loaded = loaded.filter(lambda key: key not in hidden, input_columns="id")
        if corrections.labels:
            loaded = loaded.cast_column("image", image(decode=False))
            for split, part in loaded.items():
                name = fingerprint(part._fingerprint, corrections.fingerprint())
                loaded[split] = part.map(corrections.applied, features=part.features, new_fingerprint=name)
            loaded = loaded.cast_column("image", image())
        return loaded

    def _hidden(self) -> set[str]:
        return self.corrections.left_out if self._as_exported else set()

    @property
    def checks(self) -> dict[str, Any]:
        path = self.path / "checks.json"
        results = dict(json.loads(path.read_bytes())) if path.is_file() else {}
        return migrated_checks(results, self.manifest["format_version"])

    def results(self, kind: str) -> dict[str, Any]:
        """The checks' results of one kind, such as `verdict` or `realism`, by name."""
        return {name: result for name, result in self.checks.items() if result.get("kind") == kind}

    def fit_tables(self) -> dict[str, dict[str, list[dict[str, Any]]]]:
        """What the steps gave to `Training.table`, by their place in the recipe and by title."""
        return {step: tables_of(self.path / folder) for step, folder in self.manifest["fits"].items()}

    def row_values(self, check: str) -> dict[str, dict[str, Any]]:
        """What a check found for single rows, by their ids."""
        file = self.checks.get(check, {}).get("rows_file")
        return dict(json.loads((self.path / file).read_bytes())) if file and (self.path / file).is_file() else {}

    def rejected(self) -> set[str]:
        """The ids of the rows that are tagged `reject`, and still hold the image that was reviewed."""
        return set(self.corrections.rejected)

    def rows(self, split: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """A split's rows as plain values, streamed. `image` is `{"bytes": ...}`, not decoded."""
        corrections, hidden = self.corrections, self._hidden()
        added = corrections.new_sources.values() if split == SOURCES else ()
        for row in map(corrections.applied, chain(self.stored_rows(split, columns), added)):
            if row["id"] not in hidden:
                yield {name: row[name] for name in columns if name in row} if columns else row

    def find(self, split: str, column: str, wanted: Collection[str]) -> Iterator[Row]:
        """The rows with one of these values, rejected or not."""
        return map(self.corrections.applied, self.find_stored(split, **{column: wanted}))
