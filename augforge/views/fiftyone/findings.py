"""What is worth looking at: doubtful labels, saved views and the embeddings plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from fiftyone import ViewField as F

from augforge.engine.run import StoredRun
from augforge.views.fiftyone.samples import field_name

FAMILIES = "Grouped by source"
OURS = "From augforge"  # the description that tells our saved views from the user's
EMBEDDINGS = "real_and_synthetic"
SURE = 0.5  # confidence
TOP = 200


def add_doubts(dataset: Any, run: StoredRun, contradicted: list[str], evaluations: Mapping[str, str]) -> None:
    doubts = {"the same picture has other labels elsewhere": dataset.select_by("row_id", contradicted)}
    if lost := _field(dataset, run, "verdict", "objects_lost"):
        doubts["the detector finds fewer objects than in the source"] = dataset.match(F(lost) > 0)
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


def _field(dataset: Any, run: StoredRun, kind: str, value: str) -> str | None:
    """The field that holds this value for single rows, from the last check of this kind that gave it."""
    return next(filter(dataset.has_field, (field_name(name, value) for name in reversed(run.results(kind)))), None)


def save_views(dataset: Any, run: StoredRun, evaluations: Mapping[str, str]) -> None:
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
    if (gain := _gain(dataset, run, evaluations)) is not None:
        clean = dataset.match(~F("leaked"))
        views["Fixed by augmentation"] = clean.match(gain > 0).sort_by(gain, reverse=True)
        views["Broken by augmentation"] = clean.match((gain != None) & (gain < 0)).sort_by(gain)  # noqa: E711
    for name, value, highest in (
        ("Least realistic", "real_distance", True),
        ("Nearest to a training image", "training_distance", False),
    ):
        if field := _field(dataset, run, "realism", value):
            views[name] = train.match(F("synthetic")).exists(field).sort_by(field, reverse=highest).limit(TOP)
    for name, view in views.items():
        if not dataset.has_saved_view(name):
            dataset.save_view(name, view, description=OURS)


def _gain(dataset: Any, run: StoredRun, evaluations: Mapping[str, str]) -> Any:
    """How many fewer mistakes the first arm makes on an image than the baseline."""
    if len(evaluations) > 1:
        before, after = (F(f"{key}_fp") + F(f"{key}_fn") for key in list(evaluations.values())[:2])
        return before - after
    fixed = _field(dataset, run, "verdict", "mistakes_fixed")
    return F(fixed) if fixed else None


def add_embeddings(dataset: Any, run: StoredRun) -> None:
    if all(axes := [_field(dataset, run, "realism", axis) for axis in "xy"]):
        from fiftyone import brain

        placed = dataset.exists(axes[0])
        points = np.transpose(placed.values(axes))
        brain.compute_visualization(placed, points=points, brain_key=EMBEDDINGS, progress=False)
