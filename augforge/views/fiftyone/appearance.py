"""How the App shows the dataset: colours, the sidebar, the editor, and each sample's link to its family."""

from itertools import cycle
from typing import Any

import fiftyone as fo
from fiftyone.core.odm.dataset import ActiveFields
from fiftyone.core.utils import to_slug

from augforge.engine.review import REJECT
from augforge.engine.run import StoredRun
from augforge.views.colours import class_colour
from augforge.views.fiftyone.documents import BOXES, DOUBTFUL, INDEXED, LABEL
from augforge.views.fiftyone.entries import ACCEPTED, CORRECTED, OUTDATED, REJECTED
from augforge.views.fiftyone.findings import FAMILIES
from augforge.views.fiftyone.shape_documents import KEYPOINTS, KINDS, list_name

LINK = "source_and_siblings"
REVIEW = ("review", "model_labelled", "to_review", "review_priority", "doubts")
ORIGIN = (LINK, "split", "branch", "source", "steps", "synthetic", "leaked")
PRIMITIVES = ("row_id", "family", "parents", "digest", "id", "filepath", "created_at", "last_modified_at")
# Light enough for points on black, and dark enough for the white text of a tag.
BRANCH_COLOURS = ("#e8770e", "#c2489e", "#12a3a8", "#8b6cf0", "#b39200", "#7a9a1f", "#e0605a", "#8d99a6")
REAL, RED = "#55aaff", "#e5132b"
STATUS_COLOURS = {ACCEPTED: "#2f9e44", CORRECTED: "#2f9e44", REJECTED: RED, OUTDATED: "#8a6d00"}


def configure_app(dataset: Any, run: StoredRun) -> None:
    dataset.add_sample_field(LINK, fo.StringField)
    paths, config = list(dataset.get_field_schema()), dataset.app_config
    labels = [path for path in (BOXES, *KINDS, LABEL, DOUBTFUL) if path in paths]
    predicted = [path for path in paths if path.startswith("predicted_")]
    checked = [path for path in paths if path.startswith(("eval_", *(f"{name}_" for name in run.checks)))]
    groups = {
        "tags": ["tags", "_label_tags"],
        "labels": labels + predicted,
        "review": list(REVIEW),
        "origin": list(ORIGIN),
        "checks": checked,
        "drawn": [path for path in dataset.get_field_schema(flat=True) if path.startswith("drawn.")],
        "primitives": [*PRIMITIVES, "as_built", "synced", INDEXED],
        "metadata": ["metadata.width", "metadata.height", "metadata.size_bytes"],
    }
    config.sidebar_groups = [
        fo.SidebarGroupDocument(name=name, paths=members, expanded=index < 4)
        for index, (name, members) in enumerate(groups.items())
        if members
    ]
    config.active_fields = ActiveFields(paths=[*labels, *predicted, "branch", "review"], exclude=False)
    config.color_scheme = _colours(run, labels, predicted)
    dataset.default_classes = run.classes
    dataset.save()
    _allow_editing(dataset, [path for path in labels if path != KEYPOINTS], run.classes)  # the editor has no keypoints


def _colours(run: StoredRun, labels: list[str], predicted: list[str]) -> Any:
    """Boxes by class, as in the report; detections by arm."""
    made = [name for name in run.branches if run.manifest["recipe"]["branches"][name]["steps"]]
    by_field = {
        **{path: {name: class_colour(index) for index, name in enumerate(run.classes)} for path in labels},
        **{path: dict.fromkeys(run.classes, "#ff7a45" if at else "#ffffff") for at, path in enumerate(predicted)},
        DOUBTFUL: dict.fromkeys(run.classes, "#b8bec6"),
        "branch": dict.fromkeys(["original", *run.branches], REAL) | dict(zip(made, cycle(BRANCH_COLOURS))),
        "synthetic": {"false": REAL, "true": BRANCH_COLOURS[0]},
        "review": STATUS_COLOURS,
        "tags": {REJECT: RED},
    }
    fields = [
        {"path": path, "valueColors": [{"value": value, "color": colour} for value, colour in colours.items()]}
        for path, colours in by_field.items()
        if path != DOUBTFUL or path in labels
    ]
    return fo.ColorScheme(color_by="value", color_pool=[REAL, *BRANCH_COLOURS], fields=fields)


def _allow_editing(dataset: Any, labels: list[str], classes: list[str]) -> None:
    """The editor offers the run's classes and no other. Attributes that the user has added to it stay."""
    for path in labels if classes else ():
        attributes = dataset.label_schemas.get(path, {}).get("attributes", [])
        schema = {
            "type": "classification" if path == LABEL else _list_name(path),
            "component": "radio" if len(classes) <= 8 else "dropdown",
            "classes": classes,
            "read_only": path == DOUBTFUL,  # or a new box could land there, and be lost
            "attributes": [each for each in attributes if dataset.has_field(_attribute_path(path, each["name"]))],
        }
        dataset.update_label_schema(path, schema)
    theirs = [path for path in dataset.active_label_schemas if path not in (BOXES, *KINDS, LABEL, DOUBTFUL)]
    dataset.active_label_schemas = [*(labels if classes else ()), *theirs]


def _attribute_path(field: str, name: str) -> str:
    return f"{field}.{name}" if field == LABEL else f"{field}.{_list_name(field)}.{name}"


def _list_name(field: str) -> str:
    return list_name(field) if field in KINDS else "detections"


def link_families(dataset: Any, address: str) -> None:
    """A link that opens the sample's source, with its siblings a page each. The App needs it absolute."""
    start = f"{address}?view={to_slug(FAMILIES)}&id="
    train = dataset.match(fo.ViewField("split").is_in(["train", "sources"]))
    if (train.limit(1).values(LINK)[0] or "").startswith(start):
        return
    rows = list(zip(*train.values(["synthetic", "id", "family"]), strict=True))
    heads = {family: key for _, key, family in sorted(rows, reverse=True)}
    dataset.set_values(LINK, {key: start + heads[family] for _, key, family in rows}, key_field="id")
