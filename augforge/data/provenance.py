"""Where a run's row came from. It stays with the image when a run is checked, exported or used as data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from augforge.interfaces.draw import OUTSIDE, parents_in


@dataclass(frozen=True, slots=True)
class Provenance:
    """`group` holds an output to its source however it was changed. `leaked` may be due to images only a fit saw."""

    row_id: str
    source_id: str | None  # None for a sampler's output
    branch: str
    group: str
    leaked: bool
    parents: tuple[str, ...]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        parents = tuple(parents_of(row))
        return cls(
            row.get("id") or "",
            row["source_id"],
            row["branch"],
            row.get("group") or "",
            bool(row.get("leaked")),
            parents,
        )

    @property
    def other_parents(self) -> list[str]:
        """The training images, beside its source, that gave it pixels."""
        return [name for name in self.parents if name != self.source_id and not name.startswith(OUTSIDE)]


def parents_of(row: Mapping[str, Any]) -> list[str]:
    """Run format 1 has no such column, and the same facts in its trace."""
    if (stored := row.get("parents")) is not None:
        return list(stored)
    drawn = [each for step in json.loads(row["trace"] or "[]") for each in step["drawn"]]
    return list(dict.fromkeys(filter(None, [row["source_id"], *(name for each in drawn for name in parents_in(each))])))
