"""How good the teachers and their labels are.

teacher.py aquarium|deeptrash|bccd   each teacher's mAP50 on validation, from a few labelled images
teacher.py NAME RUN                  a run's pseudo-labels against the labels that `labelled` hid
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import dataset

import augforge
from augforge.data.load import load, sample_of
from augforge.data.options import DataOptions
from augforge.devices import resolve_device
from augforge.engine.table import boxes_of
from augforge.plugin import Boxes, Matches, assign, decode, predict_checked
from augforge.recipe.load import load_recipe

LABELLED = {"aquarium": 40, "deeptrash": 50, "bccd": 10}


def source_of(name):
    return load(DataOptions(path=str(dataset(name))))


def default_teacher(classes):
    (step,) = load_recipe({"branches": {"footage": {"steps": ["pseudo_label"]}}}).steps
    assign(teacher := step.build().teacher, classes, resolve_device("auto"))
    return teacher


def map50(detector, source):
    held_out = [record for record in source.splits["validation"] if not record.leaked]
    found = [predict_checked(detector, [decode(record.read())])[0] for record in held_out]
    return np.nanmean(Matches(held_out, found, len(source.classes)).scores(np.ones(len(held_out), bool))[0])


def teachers(name):
    source = source_of(name)
    fused = default_teacher(source.classes)
    with tempfile.TemporaryDirectory() as folder:
        fused.fit(sample_of(source.splits["train"], LABELLED[name], 0), 0, Path(folder))
        fused.load(Path(folder))
    for title, detector in (
        ("small", fused.detectors["small"]),
        ("dinov2", fused.detectors["dinov2"]),
        ("fused", fused),
    ):
        print(f"{title}: mAP50 {map50(detector, source):.3f}", flush=True)


def pseudo_labels(name, path):
    """A frame that the teacher found nothing in counts, with all its objects missed."""
    source, run = source_of(name), augforge.Run(path)
    found = {each["source_id"]: Boxes([], [], scores=[]) for each in run.manifest["skipped"]}
    rows = run.rows("train", ["source_id", "objects", "trace"])
    found |= {row["source_id"]: boxes_of(row["objects"]) for row in rows if "model_labelled" in row["trace"]}
    truth = {record.id: record for record in source.splits["train"]}
    matches = Matches([truth[key] for key in found], list(found.values()), len(source.classes))
    ranked = map(matches.ranked, range(len(source.classes)))
    counts = np.array([(len(hits), hits.sum(), objects) for _, hits, objects in ranked])
    for title, (boxes, hits, objects) in zip([*source.classes, "all"], [*counts, counts.sum(axis=0)], strict=True):
        precision, f1 = hits / max(boxes, 1), 2 * hits / (boxes + objects)
        print(f"{title}: precision {precision:.2f}, recall {hits / objects:.2f}, F1 {f1:.3f}, {objects} objects")


if __name__ == "__main__":
    (teachers if len(sys.argv) == 2 else pseudo_labels)(*sys.argv[1:])
