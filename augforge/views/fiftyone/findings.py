"""What is worth looking at: saved views and the embeddings plot."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from fiftyone import ViewField as F

from augforge.engine.run import StoredRun
from augforge.views.fiftyone.detections import detection_result
from augforge.views.fiftyone.entries import ACCEPTED, CORRECTED, REJECTED
from augforge.views.fiftyone.flat import field_name

FAMILIES = "Grouped by source"
OURS = "From augforge"  # how a description starts, which tells our saved views from the user's
EMBEDDINGS = "real_and_synthetic"
TOP = 200


def row_field(dataset: Any, run: StoredRun, kind: str, value: str) -> str | None:
    """The field that holds this value for single rows, from the last check of this kind that gave it."""
    return next(filter(dataset.has_field, (field_name(name, value) for name in reversed(run.results(kind)))), None)


def save_views(dataset: Any, run: StoredRun, evaluations: Mapping[str, str]) -> None:
    train = dataset.match(F("split") == "train")
    with_sources = dataset.match(F("split").is_in(["train", "sources"]))
    views = {
        "To review": dataset.match({"to_review": True}).sort_by("review_priority", reverse=True),
        "Reviewed": dataset.match(F("review").is_in([ACCEPTED, CORRECTED])),
        "Rejected": dataset.match({"review": REJECTED}),
        "Each source beside its outputs": with_sources.sort_by([("family", 1), ("synthetic", 1), ("branch", 1)]),
        FAMILIES: with_sources.group_by("family", order_by="synthetic"),
        **{f"Branch {index}: {name}": train.match(F("branch") == name) for index, name in enumerate(run.branches, 1)},
        "Leaked held-out images": dataset.match(F("leaked")),
        "Labels in doubt": dataset.match(F("doubts").length() > 0),
        "Pseudo-labelled": dataset.match(F("model_labelled")),
    }
    about: dict[str, str] = {}
    clean = dataset.match(~F("leaked"))
    for index, (subject, gain, text) in enumerate(_gains(dataset, run, evaluations)):
        fixed, broken = (f"{word} by augmentation{f' ({subject})' * bool(index)}" for word in ("Fixed", "Broken"))
        views[fixed] = clean.match(gain > 0).sort_by(gain, reverse=True)
        views[broken] = clean.match((gain != None) & (gain < 0)).sort_by(gain)  # noqa: E711
        about |= dict.fromkeys((fixed, broken), f": {text}")
    for name, value, highest in (
        ("Least realistic", "real_distance", True),
        ("Nearest to a training image", "training_distance", False),
    ):
        if field := row_field(dataset, run, "realism", value):
            views[name] = train.match(F("synthetic")).exists(field).sort_by(field, reverse=highest).limit(TOP)
    for name, view in views.items():
        if not dataset.has_saved_view(name):
            dataset.save_view(name, view, description=OURS + about.get(name, ""))


def _gains(dataset: Any, run: StoredRun, evaluations: Mapping[str, str]) -> Iterator[tuple[str, Any, str]]:
    """For each kind of model: how many fewer mistakes the first arm makes on an image than the baseline."""
    if len(evaluations) > 1:
        arms, thresholds = list(evaluations)[:2], detection_result(run)[1]["thresholds"]
        before, after = (F(f"{evaluations[arm]}_fp") + F(f"{evaluations[arm]}_fn") for arm in arms)
        named = " and ".join(f"{thresholds[arm][0]:.3g} ({arm})" for arm in arms)
        yield "detector", before - after, f"the detector's mistakes, from confidence {named}"
    if fixed := row_field(dataset, run, "verdict", "mistakes_fixed"):
        yield "classifier", F(fixed), "the classifier's mistakes"


def add_embeddings(dataset: Any, run: StoredRun) -> None:
    if all(axes := [row_field(dataset, run, "realism", axis) for axis in "xy"]):
        from fiftyone import brain

        placed = dataset.exists(axes[0])
        points = np.transpose(placed.values(axes))
        brain.compute_visualization(placed, points=points, brain_key=EMBEDDINGS, progress=False)
