"""The report's tables that are more than a list of stored values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from augforge.engine.run import StoredRun
from augforge.evaluation.check import Table

BY_CLASS = {"precision", "recall"}


def fit_tables(run: StoredRun, by_class: bool) -> dict[str, dict[str, Table]]:
    """By step and title: those of precision and recall, or the others."""
    return {
        step: {
            title: table
            for title, rows in tables.items()
            if BY_CLASS.issubset((table := _table(rows)).header) == by_class
        }
        for step, tables in run.fit_tables().items()
    }


def _table(rows: Sequence[Mapping[str, Any]]) -> Table:
    header = list(dict.fromkeys(name for row in rows for name in row))
    return Table(header, [[row.get(name) for name in header] for row in rows])


def arm_tables(verdicts: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each detector arm's precision and recall, for the classes that have a held-out object."""
    return [
        {
            "arm": arm,
            "thresholds": result["thresholds"][arm],
            "table": _table([{"class": name, **each} for name, each in classes.items() if each["objects"]]),
        }
        for result in verdicts.values()
        for arm, classes in result.get("precision_recall", {}).items()
    ]


def skipped_sources(skipped: Sequence[Mapping[str, Any]]) -> list[tuple[str, str | None, str, int]]:
    """Each branch, source and reason once, with the number of its outputs."""
    counts = Counter((each["branch"], each["source_id"], each["reason"]) for each in skipped)
    return [(*key, count) for key, count in counts.items()]
