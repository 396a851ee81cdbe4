"""Each arm's detections on the held-out images, evaluated by FiftyOne."""

import json
from collections import defaultdict
from typing import Any

import fiftyone as fo

from augforge.engine.run import StoredRun
from augforge.views.fiftyone.documents import relative
from augforge.views.fiftyone.flat import field_name


def detection_result(run: StoredRun) -> tuple[str, dict[str, Any]]:
    """The first check that kept its detections."""
    return next(((name, result) for name, result in run.results("verdict").items() if "files" in result), ("", {}))


def add_detections(dataset: Any, run: StoredRun) -> dict[str, str]:
    """The first seed's, as `predicted_ARM`, from its confidence threshold. Returns each arm's evaluation key."""
    check, result = detection_result(run)
    keys: dict[str, str] = {}
    for arm, folders in result.get("files", {}).items():
        first_seed = folders[: len(result["training_images"][arm])]  # one for each fold
        files = [run.path / folder / "detections.json" for folder in first_seed]
        if not all(file.is_file() for file in files):
            continue
        found, threshold = defaultdict(list), result["thresholds"][arm][0]
        for each in (each for file in files for each in json.loads(file.read_bytes())):
            if each["score"] >= threshold:
                found[each["id"]].append(each)
        scored = dataset.exists(field_name(check, "scored"))
        values = [
            fo.Detections(detections=[_detection(each, run, width, height) for each in found[key]])
            for key, width, height in zip(*scored.values(["row_id", "metadata.width", "metadata.height"]), strict=True)
        ]
        name = field_name(arm)
        name += str(len(keys)) * (f"eval_{name}" in keys.values())
        about = f"The first seed's detections from confidence {threshold:.3g}."
        dataset.add_sample_field(
            f"predicted_{name}", fo.EmbeddedDocumentField, embedded_doc_type=fo.Detections, description=about
        )
        scored.set_values(f"predicted_{name}", values)
        keys[arm] = f"eval_{name}"
        scored.evaluate_detections(f"predicted_{name}", eval_key=keys[arm], classes=run.classes, progress=False)
    return keys


def _detection(found: dict[str, Any], run: StoredRun, width: int, height: int) -> Any:
    box = relative(found["bbox"], width, height)
    return fo.Detection(label=run.classes[found["category"]], bounding_box=box, confidence=found["score"])
