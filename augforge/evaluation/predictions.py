"""Read a model's predictions: COCO results, YOLO text files with confidences, or what a check stored."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augforge.boxes import Boxes
from augforge.data.export import ExportedImage
from augforge.data.tree import fold, is_clutter, stem
from augforge.errors import UserError

STORED, STORED_KEYS = "detections.json", {"id", "bbox", "score", "category"}
SLACK = 0.05  # of a side, by which a box may pass the image's edge without counting as outside
MOST_OUTSIDE = 0.3  # of all boxes

Detection = tuple[int, list[float], float, int]  # the image's place, xywh in pixels, the score and the label


def read_predictions(
    path: Path, images: Sequence[ExportedImage], class_count: int, others: Sequence[ExportedImage] = ()
) -> list[Boxes]:
    """For each of a split's images, most confident first. `others` are the other splits', for a better message."""
    reader, sizes = _Reader(images, class_count, others), [(each.record.width, each.record.height) for each in images]
    try:
        detections = list(reader.coco(file) if (file := _json_file(path)) else reader.yolo(path))
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
    table = np.array([[place, *box, score, label] for place, box, score, label in detections]).reshape(-1, 7)
    table = table[np.lexsort((-table[:, 5], table[:, 0]))]
    _refuse_odd_boxes(path, table, np.array(sizes)[table[:, 0].astype(int)])
    parts = np.split(table, np.searchsorted(table[:, 0], np.arange(1, len(images))))
    return [Boxes.from_xywh(rows[:, 1:5], rows[:, 6], scores=rows[:, 5]) for rows in parts]


def _json_file(path: Path) -> Path | None:
    if not path.is_dir():
        return path
    if (path / STORED).is_file():
        return path / STORED
    files = [file for file in sorted(path.glob("*.json")) if not is_clutter(file.name)]
    if len(files) > 1:
        raise UserError(f"{path} holds {files[0].name} and {files[1].name}. Name each seed's own file or folder.")
    return files[0] if files else None


def _refuse_odd_boxes(path: Path, table: np.ndarray, sizes: np.ndarray) -> None:
    if not np.isfinite(table).all() or (table[:, 3:5] < 0).any():
        raise UserError(f"{path} has a value that is not finite, or a box with a negative side.")
    if len(table) and table[:, 1:5].max() <= 1:
        raise UserError(f"{path}: its boxes are fractions of the image, and COCO's are in pixels.")
    if len(table) and (table[:, 1:3] + table[:, 3:5] > sizes * (1 + SLACK)).any(axis=1).mean() > MOST_OUTSIDE:
        raise UserError(
            f"{path}: many boxes reach beyond their images. COCO's are [x, y, width, height] in the image's own "
            "pixels, not corners, and YOLO's are fractions of the image."
        )


class _Reader:
    def __init__(self, images: Sequence[ExportedImage], class_count: int, others: Sequence[ExportedImage]) -> None:
        self.images, self.class_count = [each.record for each in images], class_count
        self.elsewhere = {fold(each.stem): each.split for each in others}
        self.ids = {each.number: place for place, each in enumerate(images)}
        self.rows = {image.row_id: place for place, image in enumerate(self.images) if image.row_id}
        own = [fold(stem(image.original_id)) for image in self.images]  # for predictions on the user's own files
        counts = Counter(own)
        self.places = {name: place for place, name in enumerate(own) if counts[name] == 1}
        self.places |= {fold(each.stem): place for place, each in enumerate(images)}

    def coco(self, file: Path) -> Iterator[Detection]:
        try:
            results = json.loads(file.read_bytes())
        except ValueError as error:
            raise UserError(f"{file} is not JSON. YOLO text files are given as their folder.") from error
        if not isinstance(results, list):
            raise UserError(f"{file} is not a list of COCO results, each with image_id, category_id, bbox and score.")
        for number, each in enumerate(results, 1):
            where = f"{file}, item {number}"
            try:
                x, y, width, height = map(float, each["bbox"])
                if each.keys() == STORED_KEYS:
                    place, label = self._row(each["id"], where), self._label(each["category"], 0, where)
                else:
                    place, label = self._image_of(each, where), self._label(each["category_id"], 1, where)
                yield place, [x, y, width, height], float(each["score"]), label
            except (KeyError, TypeError, ValueError) as error:
                fault = f"it lacks {error}" if isinstance(error, KeyError) else "a value has the wrong type or length"
                raise UserError(f"{where}: {fault}.") from error

    def yolo(self, folder: Path) -> Iterator[Detection]:
        """An image without a file has no detections, as Ultralytics writes none for it."""
        folder = folder / "labels" if (folder / "labels").is_dir() else folder
        for file in sorted(folder.glob("*.txt")):
            if is_clutter(file.name) or file.name == "classes.txt":
                continue
            place = self._named(file.stem, str(file))
            size = self.images[place].width, self.images[place].height
            for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
                if not line.strip():
                    continue
                try:
                    label, x, y, width, height, score = map(float, line.split())
                except ValueError as error:
                    raise UserError(
                        f"{file}:{number}: expected `class x y width height confidence`. Ultralytics writes the "
                        "last with save_conf=True."
                    ) from error
                box = np.multiply([x - width / 2, y - height / 2, width, height], size * 2).tolist()
                yield place, box, score, self._label(label, 0, f"{file}:{number}")

    def _image_of(self, result: dict[str, Any], where: str) -> int:
        if "file_name" in result:  # as Ultralytics adds it
            return self._named(stem(str(result["file_name"]).replace("\\", "/")), where)
        if isinstance(key := result["image_id"], str):
            return self._named(key, where)
        if key not in self.ids:
            raise UserError(
                f"{where}: no image has the id {key}. This split's run from {min(self.ids)} to {max(self.ids)}, as in "
                "`augforge export --format coco`. For other ids, give each result its `file_name`."
            )
        return self.ids[key]

    def _named(self, name: str, where: str) -> int:
        if fold(name) in self.places:
            return self.places[fold(name)]
        split = self.elsewhere.get(fold(name))
        raise UserError(
            f'{where}: "{name}" is ' + (f"in the {split} split. See --split." if split else "not in the data.")
        )

    def _row(self, key: str, where: str) -> int:
        if key not in self.rows:
            raise UserError(f"{where}: a check stored it for another run or split. Give that run, and see --split.")
        return self.rows[key]

    def _label(self, number: float, first: int, where: str) -> int:
        if number not in range(first, first + self.class_count):
            last = first + self.class_count - 1
            raise UserError(
                f"{where}: the data has no class {number!r}. In this format they run from {first} to {last}."
            )
        return int(number) - first
