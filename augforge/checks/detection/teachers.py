"""Whether a run's teachers are any better than the detector that is to learn from them."""

from collections.abc import Iterable, Mapping
from typing import Any

from augforge.plugin import StoredRun

Rows = list[dict[str, Any]]
COLUMNS = {"class", "precision", "recall"}


def teacher_tables(run: StoredRun) -> dict[str, Rows]:
    """Precision and recall by class, by each teacher's place in the recipe."""
    tables = ((step, rows) for step, each in run.fit_tables().items() for rows in each.values())
    return {step: rows for step, rows in tables if rows and all(COLUMNS.issubset(row) for row in rows)}


def weak_teachers(teachers: Mapping[str, Rows], baseline: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A warning for each whose mean F1 is not above the baseline's, over the classes that both were scored on."""
    warnings = []
    for step, rows in teachers.items():
        if shared := [row for row in rows if baseline.get(row["class"], {}).get("objects")]:
            taught, own = _mean_f1(shared), _mean_f1([baseline[row["class"]] for row in shared])
            if taught <= own:
                warnings.append(
                    f"warning: the teacher of {step} seems no better than the baseline: its F1 is {taught:.2f} "
                    f"out of fold, and the baseline's is {own:.2f} on the held-out images. Its labels may add little."
                )
    return warnings


def _mean_f1(rows: Iterable[Mapping[str, Any]]) -> float:
    pairs = [(row["precision"] or 0, row["recall"] or 0) for row in rows]
    return float(
        sum(2 * precision * recall / (precision + recall) for precision, recall in pairs if recall) / len(pairs)
    )
