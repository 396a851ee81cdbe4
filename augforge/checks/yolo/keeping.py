"""Put each training's weights, counters and detections in the run, where they outlive the cache."""

import json
from pathlib import Path

import numpy as np

from augforge.checks.yolo.task import Task
from augforge.data.names import safe_names
from augforge.engine.run import Run
from augforge.seeds import fingerprint
from augforge.storage import appearing, link_or_copy, write_json


def keep(run: Run, tasks: dict[str, list[list[Task]]]) -> dict[str, list[str]]:
    """Each arm's folders within the run, by seed and then by fold."""
    kept: dict[str, list[str]] = {arm: [] for arm in tasks}
    for (arm, seeds), name in zip(tasks.items(), safe_names(tasks), strict=True):
        for task in (task for folds in seeds for task in folds):
            scored = [(record.columns["id"], record.digest) for record in task.targets[-1]]
            kept[arm].append(f"checks/yolo/{name}-seed{task.seed}-{fingerprint(task.folder.name, scored)[:8]}")
            if not (folder := run.path / kept[arm][-1]).exists():
                folder.parent.mkdir(parents=True, exist_ok=True)
                with appearing(folder) as partial:
                    _write(task, partial)
    return kept


def _write(task: Task, folder: Path) -> None:
    folder.mkdir()
    link_or_copy(task.folder / "model.safetensors", folder / "model.safetensors")
    counters = json.loads((task.folder / "training.json").read_bytes())
    write_json(folder / "training.json", {"seed": task.seed, "training_images": len(task.records), **counters})
    held_out = task.targets[-1]
    rows = [
        {
            "id": held_out[int(index)].columns["id"],
            "bbox": np.round([x1, y1, x2 - x1, y2 - y1], 2).tolist(),
            "score": round(score, 5),
            "category": int(label),
        }
        for index, x1, y1, x2, y2, score, label in np.load(task.detections_file(held_out)).tolist()
    ]
    (folder / "detections.json").write_text(json.dumps(rows))
