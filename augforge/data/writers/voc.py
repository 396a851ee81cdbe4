"""Pascal VOC: one XML file for each image, and a list for each split."""

import re
from collections import Counter

from lxml import etree
from lxml.builder import E

from augforge.data.records import Record
from augforge.data.tree import basename, stem
from augforge.data.writers.base import Files, Splits, Writer
from augforge.data.writers.class_names import refuse_names

LISTS = {"train": "train", "validation": "val", "test": "test"}
# Characters that are invalid in XML, or would break a line of labels.txt.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class VocWriter(Writer):
    """Pascal VOC. Boxes are rounded to pixels."""

    def prepare(self) -> None:
        trimmed = Counter(name.strip() for name in self.classes)  # VOC readers strip whitespace
        refuse_names(self.classes, lambda name: not name.strip(), "VOC cannot hold a blank class name")
        refuse_names(
            self.classes, lambda name: bool(CONTROL.search(name)), "VOC cannot hold control characters in a class"
        )
        refuse_names(
            self.classes,
            lambda name: name != name.strip() and trimmed[name.strip()] > 1,
            "VOC readers drop the spaces around a name, and would merge this class with another",
        )

    def image_folder(self, split: str, record: Record) -> str:
        return "JPEGImages"

    def annotations(self, splits: Splits) -> Files:
        for split, records in splits.items():
            for path, record in records.items():
                yield f"Annotations/{stem(path)}.xml", self._xml(basename(path), record)
            yield f"ImageSets/Main/{LISTS[split]}.txt", "".join(f"{stem(path)}\n" for path in records)
        yield "labels.txt", "".join(f"{name}\n" for name in self.classes)

    def _xml(self, file_name: str, record: Record) -> str:
        assert record.boxes is not None
        size = E.size(E.width(str(record.width)), E.height(str(record.height)), E.depth("3"))
        root = E.annotation(E.folder("JPEGImages"), E.filename(file_name), size, E.segmented("0"))
        for (x1, y1, x2, y2), label in zip(record.boxes.xyxy.tolist(), record.boxes.labels, strict=True):
            (xmin, xmax), (ymin, ymax) = _pixel_range(x1, x2, record.width), _pixel_range(y1, y2, record.height)
            box = E.bndbox(E.xmin(xmin), E.ymin(ymin), E.xmax(xmax), E.ymax(ymax))
            name = E.name(self.classes[label])
            root.append(E.object(name, E.pose("Unspecified"), E.truncated("0"), E.difficult("0"), box))
        return str(etree.tostring(root, encoding="unicode", pretty_print=True))


def _pixel_range(start: float, end: float, side: int) -> tuple[str, str]:
    """1-based inclusive (min, max). They always differ, since readers drop a box whose min equals its max."""
    first, last = round(start) + 1, round(end)
    if last <= first:
        first = max(1, min(round((start + end) / 2), side - 1))
        last = first + 1
    return str(first), str(last)
