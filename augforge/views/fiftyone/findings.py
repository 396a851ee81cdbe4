"""What is worth looking at: doubtful labels, saved views and the embeddings plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from fiftyone import ViewField as F

from augforge.engine.run import Run

FAMILIES = "Grouped by source"
OURS = "From augforge"  # the description that tells our saved views from the user's
EMBEDDINGS = "real_and_synthetic"
SURE = 0.5  # confidence
TOP = 200


def add_doubts(dataset: Any, contradicted: list[str], evaluations: Mapping[str, str]) -> None:
    doubts = {"the same picture has other labels elsewhere": dataset.select_by("row_id", contradicted)}
    if dataset.has_field("yolo_objects_lost"):
        doubts["the detector finds fewer objects than in the source"] = dataset.match(F("yolo_objects_lost") > 0)
    if evaluations:
        unlabelled = dataset
        for key in evaluations.values():
            sure_and_wrong = (F(key) == "fp") & (F("confidence") >= SURE)
            found = F(f"{key.replace('eval', 'predicted', 1)}.detections").filter(sure_and_wrong)
            unlabelled = unlabelled.match(found.length() > 0)
        doubts["every detector is sure of an object that matches no box"] = unlabelled
    for reason, view in doubts.items():
        keys, earlier = view.values(["id", "doubts"])
        reasons = {key: [*(each or ()), reason] for key, each in zip(keys, earlier, strict=True)}
        dataset.set_values("doubts", reasons, key_field="id")


def _realism(dataset: Any) -> str | None:
    return next((name for name in ("realism", "fid") if dataset.has_field(f"{name}_real_distance")), None)


def save_views(dataset: Any, run: Run, evaluations: Mapping[str, str]) -> None:
    train = dataset.match(F("split") == "train")
    with_sources = dataset.match(F("split").is_in(["train", "sources"]))
    views = {
        "Each source beside its outputs": with_sources.sort_by([("family", 1), ("synthetic", 1), ("branch", 1)]),
        FAMILIES: with_sources.group_by("family", order_by="synthetic"),
        **{f"Branch {index}: {name}": train.match(F("branch") == name) for index, name in enumerate(run.branches, 1)},
        "Leaked held-out images": dataset.match(F("leaked")),
        "Labels in doubt": dataset.match(F("doubts").length() > 0),
        "Pseudo-labelled": dataset.match(F("model_labelled")),
    }
    if (gain := _gain(dataset, evaluations)) is not None:
        clean = dataset.match(~F("leaked"))
        views["Fixed by augmentation"] = clean.match(gain > 0).sort_by(gain, reverse=True)
        views["Broken by augmentation"] = clean.match((gain != None) & (gain < 0)).sort_by(gain)  # noqa: E711
    if check := _realism(dataset):
        made = train.match(F("synthetic")).exists(f"{check}_real_distance")
        views["Least realistic"] = made.sort_by(f"{check}_real_distance", reverse=True).limit(TOP)
        views["Nearest to a training image"] = made.sort_by(f"{check}_training_distance").limit(TOP)
    for name, view in views.items():
        if not dataset.has_saved_view(name):
            dataset.save_view(name, view, description=OURS)


def _gain(dataset: Any, evaluations: Mapping[str, str]) -> Any:
    """How many fewer mistakes the first arm makes on an image than the baseline."""
    if len(evaluations) > 1:
        before, after = (F(f"{key}_fp") + F(f"{key}_fn") for key in list(evaluations.values())[:2])
        return before - after
    return F("classifier_mistakes_fixed") if dataset.has_field("classifier_mistakes_fixed") else None


def add_embeddings(dataset: Any) -> None:
    if check := _realism(dataset):
        from fiftyone import brain

        placed = dataset.exists(f"{check}_x")
        points = np.transpose(placed.values([f"{check}_x", f"{check}_y"]))
        brain.compute_visualization(placed, points=points, brain_key=EMBEDDINGS, progress=False)
