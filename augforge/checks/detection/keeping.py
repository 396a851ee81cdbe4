"""Put each training's files and detections in the run, where they outlive the cache."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from augforge.plugin import Boxes, DetectorTraining, Record, atomic_write, fingerprint, on_rows, rows_of, safe_names


def keep(
    run: Path,
    check: str,
    trainings: Mapping[str, list[list[DetectorTraining]]],
    scored: Mapping[DetectorTraining, Sequence[Record]],
    found: Mapping[DetectorTraining, Sequence[Boxes]],
) -> dict[str, list[str]]:
    """Each arm's folders within the run, by seed and then by fold."""
    kept: dict[str, list[str]] = {arm: [] for arm in trainings}
    for (arm, seeds), name in zip(trainings.items(), safe_names(trainings), strict=True):
        for training in (training for folds in seeds for training in folds):
            rows = [(row.row_id, row.digest) for record in scored[training] for row in rows_of(record)]
            key = fingerprint(training.key, rows)
            kept[arm].append(f"checks/{safe_names([check])[0]}/{name}-seed{training.seed}-{key[:8]}")
            if not (folder := run / kept[arm][-1]).exists():
                folder.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(folder) as partial:
                    shutil.copytree(training.folder, partial)
                    (partial / "detections.json").write_text(json.dumps(_rows(scored[training], found[training])))
    return kept


def _rows(records: Sequence[Record], found: Sequence[Boxes]) -> list[dict[str, object]]:
    return [
        {"id": record.row_id, "bbox": box, "score": round(score, 5), "category": label}
        for scored in zip(records, found, strict=True)
        for record, boxes in on_rows(*scored)
        for box, score, label in zip(
            boxes.xywh.round(2).tolist(), boxes.column("scores").tolist(), boxes.labels.tolist(), strict=True
        )
    ]
