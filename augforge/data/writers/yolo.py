"""YOLO: `data.yaml`, and twin folders of images and labels."""

from collections.abc import Iterable

import numpy as np

from augforge.data.names import quoted
from augforge.data.records import Record
from augforge.data.tree import stem
from augforge.data.writers.base import Files, Splits, Writer, skeleton_in
from augforge.data.writers.class_names import refuse_names

FOLDERS = {"train": "train", "validation": "val", "test": "test"}
MAX_EXTENT = 1.01  # of the image. Ultralytics skips an image that has a wider oriented box


class YoloWriter(Writer):
    """YOLO, for Ultralytics."""

    main_file = "data.yaml"
    tasks = ("detect", "segment", "pose", "obb")

    def prepare(self) -> None:
        refuse_names(self.classes, lambda name: not name.strip(), "YOLO cannot hold a blank class name")

    def image_folder(self, split: str, record: Record) -> str:
        return f"images/{FOLDERS[split]}"

    def annotations(self, splits: Splits) -> Files:
        skeleton = skeleton_in(splits) if self.task == "pose" else None
        for split, records in splits.items():
            for path, record in records.items():
                yield (
                    f"labels/{FOLDERS[split]}/{stem(path)}.txt",
                    _label_file(record, self.task, len(skeleton.names) if skeleton else 0),
                )
        # Without `path`, Ultralytics looks beside this file, wherever the folder has been moved.
        lines = [f"{FOLDERS[split]}: images/{FOLDERS[split]}" for split in splits]
        # Ultralytics needs both keys, even to predict or to score `test`. Another split in their place would
        # have it score on training images, or pick its best weights on the test split.
        lines += [f"{FOLDERS[split]}: null  # the data has no such split" for split in _missing(splits)]
        # Quoted, or a class called `no` would be read as False.
        lines += ["names:", *(f"  {index}: {quoted(name)}" for index, name in enumerate(self.classes))]
        lines += [] if self.task == "detect" else [f"task: {self.task}"]
        if skeleton:
            lines += [f"kpt_shape: [{len(skeleton.names)}, 3]"]
            lines += [f"flip_idx: {list(skeleton.flip_idx)}"] if skeleton.flip_idx else []
            lines += ["kpt_names:", *(f"  {index}: {quoted(skeleton.names)}" for index in range(len(self.classes)))]
        yield self.main_file, "\n".join(lines) + "\n"

    def notes(self, splits: Splits) -> list[str]:
        if not (missing := _missing(splits)):
            return []
        return [
            f"there is no {' or '.join(missing)} split, and Ultralytics will not train without one. To make it, add\n"
            "  --set 'data.split={train: 0.85, validation: 0.15}'\n"
            "to this command or, if the data is a run, to the `augforge run` that built it."
        ]


def _missing(splits: Splits) -> list[str]:
    return [split for split in ("train", "validation") if split not in splits]


def _label_file(record: Record, task: str, keypoints: int) -> str:
    if not (boxes := record.boxes):
        return ""
    size = record.width, record.height
    rows: Iterable[np.ndarray] = boxes.yolo(*size)
    if task == "pose":
        points = np.zeros((len(boxes), keypoints, 3)) if boxes.keypoints is None else np.nan_to_num(boxes.keypoints)
        rows = np.hstack([boxes.yolo(*size), (points / (*size, 1)).reshape(len(boxes), -1)])
    elif task != "detect":
        from augforge.geometry.polygons import single_outline

        rows = (_acceptable(single_outline(polygon) / size).ravel() for polygon in boxes.column("polygons"))
    pairs = zip(boxes.labels, rows, strict=True)
    return "".join(" ".join([str(label), *(f"{value:.8f}" for value in row.tolist())]) + "\n" for label, row in pairs)


def _acceptable(points: np.ndarray) -> np.ndarray:
    """Ultralytics takes corners outside the image, unless their middle is outside too or they span more than it."""
    low, high = points.min(axis=0), points.max(axis=0)
    fits = (high - low <= MAX_EXTENT).all() and (np.abs(low + high - 1) <= 1).all()
    return points if fits else points.clip(0, 1)
