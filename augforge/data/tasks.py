"""Which task a dataset's labels are for, and what an export for a task holds."""

from collections.abc import Sequence

import numpy as np

from augforge.boxes import Boxes
from augforge.data.options import TaskName
from augforge.data.records import Record

SHAPES: dict[TaskName, str] = {"pose": "keypoints", "segment": "polygons", "obb": "oriented boxes"}


class Tasks:
    def __init__(self, records: Sequence[Record]) -> None:
        self.records = [record for record in records if record.boxes]
        objects = (record.boxes for record in records if record.boxes and record.boxes.keypoints is not None)
        self.posed_classes = sorted({label for each in objects for label in each.labels[_posed(each)].tolist()})

    def having(self, boxes: Boxes, task: TaskName) -> np.ndarray:
        """Which objects have the task's own kind of shape."""
        return _posed(boxes) if task == "pose" else boxes.segmented if task == "segment" else boxes.column("oriented")

    def counts(self) -> dict[TaskName, int]:
        shaped = [record.boxes for record in self.records if record.boxes and record.boxes.has_shapes]
        counts = {task: sum(int(self.having(boxes, task).sum()) for boxes in shaped) for task in SHAPES}
        return {task: count for task, count in counts.items() if count}

    def is_complete(self, boxes: Boxes | None, task: TaskName) -> bool:
        """Whether no object lacks what the task needs. A crowd region needs nothing."""
        if task == "detect" or not boxes:
            return True
        enough = self.having(boxes, task) | boxes.column("crowd")
        if task == "obb":
            enough |= boxes.segmented
        if task == "pose":
            enough |= ~np.isin(boxes.labels, self.posed_classes)
        return bool(enough.all())

    def own(self) -> TaskName:
        """The task that at least half of the images with objects are labelled for, as made or as they came."""
        sources = [each for each in self.records if not each.provenance or each.provenance.branch == "original"]
        for task in self.counts():
            for records in (self.records, sources):
                fit = (each.boxes for each in records if self.is_complete(each.boxes, task))
                if 2 * sum(self.having(boxes, task).any() for boxes in fit if boxes) >= len(records) > 0:
                    return task
        return "detect"


def _posed(boxes: Boxes) -> np.ndarray:
    return np.zeros(len(boxes), bool) if boxes.keypoints is None else ~np.isnan(boxes.keypoints[:, 0, 2])


def for_task(boxes: Boxes, task: TaskName) -> Boxes:
    """Boxes alone for `detect`, and for `obb` the smallest rectangle round each polygon."""
    if task == "detect":
        return boxes.without_shapes()
    if task != "obb" or not (traced := boxes.segmented & ~boxes.column("crowd")).any():
        return boxes
    import shapely

    polygons = np.where(traced, shapely.oriented_envelope(boxes.polygons), boxes.column("polygons"))
    return boxes.replace(polygons=polygons, oriented=boxes.column("oriented") | traced)
