"""Pascal VOC."""

from lxml import etree
from lxml.builder import E

from augforge.data.writers.items import Files, Item, by_split
from augforge.errors import UserError

LISTS = {"train": "train", "validation": "val", "test": "test"}


def image_folder(item: Item, classes: list[str]) -> str:
    return "JPEGImages"


def annotations(items: list[Item], classes: list[str]) -> Files:
    if odd := [name for name in classes if not name.isprintable()]:
        raise UserError(f"VOC cannot hold the control characters in the class {odd[0]!r}. Rename it with `classes:`.")
    for item in items:
        record, boxes = item.record, item.record.boxes
        assert boxes is not None
        size = E.size(E.width(str(record.width)), E.height(str(record.height)), E.depth("3"))
        root = E.annotation(E.folder("JPEGImages"), E.filename(item.file_name), size, E.segmented("0"))
        for (x1, y1, x2, y2), label in zip(boxes.xyxy.tolist(), boxes.labels, strict=True):
            (xmin, xmax), (ymin, ymax) = _pixels(x1, x2, record.width), _pixels(y1, y2, record.height)
            box = E.bndbox(E.xmin(xmin), E.ymin(ymin), E.xmax(xmax), E.ymax(ymax))
            root.append(
                E.object(E.name(classes[label]), E.pose("Unspecified"), E.truncated("0"), E.difficult("0"), box)
            )
        yield f"Annotations/{item.stem}.xml", etree.tostring(root, encoding="unicode", pretty_print=True)
    for split, chosen in by_split(items).items():
        yield f"ImageSets/Main/{LISTS[split]}.txt", "".join(f"{item.stem}\n" for item in chosen)
    yield "labels.txt", "".join(f"{name}\n" for name in classes)


def _pixels(start: float, end: float, side: int) -> tuple[str, str]:
    """The first and last pixel, counted from 1. They differ, since readers drop a box with equal ends."""
    first, last = round(start) + 1, round(end)
    if last <= first:
        first = max(1, min(round((start + end) / 2), side - 1))
        last = first + 1
    return str(first), str(last)
