"""How the App shows the dataset: colours, the sidebar, and each sample's link to its family."""

from typing import Any

import fiftyone as fo
from fiftyone.core.odm.dataset import ActiveFields
from fiftyone.core.utils import to_slug

from augforge.engine.run import StoredRun
from augforge.views.colours import class_colour
from augforge.views.fiftyone.findings import FAMILIES

LINK = "source_and_siblings"
ORIGIN = (LINK, "split", "branch", "source", "steps", "synthetic", "leaked", "model_labelled", "doubts")
LABELS = ("ground_truth", "label")


def configure_app(dataset: Any, run: StoredRun) -> None:
    dataset.add_sample_field(LINK, fo.StringField)
    paths, config = list(dataset.get_field_schema()), dataset.app_config
    labels = [path for path in LABELS if path in paths]
    predicted = [path for path in paths if path.startswith("predicted_")]
    checked = [path for path in paths if path.startswith(("eval_", *(f"{name}_" for name in run.checks)))]
    groups = {
        "tags": ["tags", "_label_tags"],
        "labels": labels + predicted,
        "origin": list(ORIGIN),
        "checks": checked,
        "drawn": [path for path in dataset.get_field_schema(flat=True) if path.startswith("drawn.")],
        "primitives": ["row_id", "family", "digest", "id", "filepath", "created_at", "last_modified_at"],
        "metadata": ["metadata.width", "metadata.height", "metadata.size_bytes"],
    }
    config.sidebar_groups = [
        fo.SidebarGroupDocument(name=name, paths=members, expanded=index < 3)
        for index, (name, members) in enumerate(groups.items())
        if members
    ]
    config.active_fields = ActiveFields(paths=[*labels, *predicted, "branch", "tags"], exclude=False)
    # Boxes by class, as in the report; detections by arm.
    by_class = [{"value": name, "color": class_colour(index)} for index, name in enumerate(run.classes)]
    fields = [{"path": path, "valueColors": by_class} for path in labels]
    for index, path in enumerate(predicted):
        colour = "#ff7a45" if index else "#ffffff"
        fields.append({"path": path, "valueColors": [{"value": name, "color": colour} for name in run.classes]})
    by_branch = [{"value": name, "color": "#4a5866"} for name in (*run.branches, "original")]
    config.color_scheme = fo.ColorScheme(
        color_by="value", fields=[*fields, {"path": "branch", "valueColors": by_branch}]
    )
    dataset.default_classes = run.classes
    dataset.save()
    for path in labels:  # an edit to a box would not reach the run, so the App must not offer one
        dataset.update_label_schema(path, dataset.generate_label_schemas(path, False) | {"read_only": True})


def link_families(dataset: Any, address: str) -> None:
    """A link that opens the sample's source, with its siblings a page each. The App needs it absolute."""
    start = f"{address}?view={to_slug(FAMILIES)}&id="
    train = dataset.match(fo.ViewField("split").is_in(["train", "sources"]))
    if (train.limit(1).values(LINK)[0] or "").startswith(start):
        return
    rows = list(zip(*train.values(["synthetic", "id", "family"]), strict=True))
    heads = {family: key for _, key, family in sorted(rows, reverse=True)}
    dataset.set_values(LINK, {key: start + heads[family] for _, key, family in rows}, key_field="id")
