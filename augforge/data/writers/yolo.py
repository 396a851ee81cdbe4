"""YOLO: `data.yaml`, and twin folders of images and labels."""

from augforge.data.names import quoted
from augforge.data.records import Record
from augforge.data.tree import stem
from augforge.data.writers.base import Files, Splits, Writer
from augforge.data.writers.class_names import refuse_names

FOLDERS = {"train": "train", "validation": "val", "test": "test"}


class YoloWriter(Writer):
    """YOLO, for Ultralytics."""

    main_file = "data.yaml"

    def prepare(self) -> None:
        refuse_names(self.classes, lambda name: not name.strip(), "YOLO cannot hold a blank class name")

    def image_folder(self, split: str, record: Record) -> str:
        return f"images/{FOLDERS[split]}"

    def annotations(self, splits: Splits) -> Files:
        for split, records in splits.items():
            for path, record in records.items():
                yield f"labels/{FOLDERS[split]}/{stem(path)}.txt", _label_file(record)
        # Without `path`, Ultralytics looks beside this file, wherever the folder has been moved.
        lines = [f"{FOLDERS[split]}: images/{FOLDERS[split]}" for split in splits]
        # Ultralytics needs both keys, even to predict or to score `test`. Another split in their place would
        # have it score on training images, or pick its best weights on the test split.
        lines += [f"{FOLDERS[split]}: null  # the data has no such split" for split in _missing(splits)]
        # Quoted, or a class called `no` would be read as False.
        lines += ["names:", *(f"  {index}: {quoted(name)}" for index, name in enumerate(self.classes))]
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


def _label_file(record: Record) -> str:
    assert record.boxes is not None
    rows = zip(record.boxes.labels, record.boxes.yolo(record.width, record.height), strict=True)
    return "".join(" ".join([str(label), *(f"{value:.8f}" for value in row)]) + "\n" for label, row in rows)
