"""Why a sample's labels are in doubt."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from fiftyone import ViewField as F

from augforge.engine.run import StoredRun
from augforge.views.fiftyone.detections import detection_result
from augforge.views.fiftyone.documents import BOXES, LABEL, shown_labels
from augforge.views.fiftyone.findings import row_field

TINY_PX = 3


def add_doubts(dataset: Any, run: StoredRun, evaluations: Mapping[str, str]) -> None:
    tiny, contradicted = _from_labels(dataset)
    doubts = {
        f"a box is under {TINY_PX} px across": dataset.select(tiny),
        "the same picture has other labels elsewhere": dataset.select(contradicted),
    }
    if lost := row_field(dataset, run, "verdict", "objects_lost"):
        doubts["the detector finds fewer objects than in the source"] = dataset.match(F(lost) > 0)
    if evaluations:
        unlabelled = dataset
        for arm, key in evaluations.items():
            unlabelled = _sure_and_wrong(dataset, unlabelled, key, detection_result(run)[1]["thresholds"][arm][0])
        doubts["every detector is sure of an object that matches no box"] = unlabelled
    for reason, view in doubts.items():
        keys, earlier = view.values(["id", "doubts"])
        reasons = {key: [*(each or ()), reason] for key, each in zip(keys, earlier, strict=True)}
        dataset.set_values("doubts", reasons, key_field="id")


def _sure_and_wrong(dataset: Any, among: Any, key: str, threshold: float) -> Any:
    """A detector is sure from halfway between its threshold and its median hit. One with no hit is sure of nothing."""
    field = key.replace("eval", "predicted", 1)
    hits = dataset.filter_labels(field, F(key) == "tp").values(f"{field}.detections.confidence", unwind=True)
    if not hits:
        return among.limit(0)
    wrong = (F(key) == "fp") & (F("confidence") >= (threshold + float(np.median(hits))) / 2)
    return among.match(F(f"{field}.detections").filter(wrong).length() > 0)


def _from_labels(dataset: Any) -> tuple[list[str], list[str]]:
    """The samples with a tiny box, and those whose picture has a byte-identical copy with other labels of people."""
    tiny: list[str] = []
    pictures: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    fields = ["digest", "metadata", "model_labelled", BOXES, LABEL]
    for sample in dataset._sample_collection.find({"row_id": {"$ne": None}}, fields):
        labels, key = shown_labels(sample), str(sample["_id"])
        tiny += [key] * any(min(each["bbox"][2:]) < TINY_PX for each in labels.objects or ())
        if labels.annotated and not sample["model_labelled"]:
            rounded = sorted((each["class"], list(map(round, each["bbox"]))) for each in labels.objects or ())
            pictures[sample["digest"]][str([labels.label, rounded])].append(key)
    return tiny, [key for family in pictures.values() if len(family) > 1 for keys in family.values() for key in keys]
