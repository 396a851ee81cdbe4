"""One reader for each format, and the choice among them."""

import re
from collections.abc import Callable

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import coco, darknet, folders, huggingface, imagefolder, table, voc, yolo
from augforge.data.records import Reading
from augforge.data.tree import Tree, fold, stem
from augforge.errors import UserError

__all__ = ["READERS", "detect", "huggingface", "yolo"]

READERS: dict[str, Callable[[Tree, DatasetOptions, Problems], Reading]] = {
    "huggingface": huggingface.read,
    "imagefolder": imagefolder.read,
    "yolo": yolo.read,
    "darknet": darknet.read,
    "coco": coco.read,
    "voc": voc.read,
    "csv": table.read,
    "classes": folders.read_classes,
    "images": folders.read_images,
}
_ANNOTATED = {
    "imagefolder": imagefolder.detect,
    "yolo": yolo.detect,
    "darknet": darknet.detect,
    "coco": coco.detect,
    "voc": voc.detect,
    "csv": table.detect,
}


def detect(tree: Tree, problems: Problems) -> str:
    if huggingface.detect(tree):
        return "huggingface"
    if not tree.images:
        archives = tree.with_suffix(".zip", ".tar", ".gz", ".7z", ".rar")
        hint = f" Archives inside it, such as {archives[0]}, are not opened: unpack them first." if archives else ""
        raise UserError(f"{tree.name}: no images were found in it.{hint}")
    found = [name for name, detects in _ANNOTATED.items() if detects(tree)]
    if not found:
        _refuse_unknown_annotations(tree)
        return "classes" if folders.detect_classes(tree) else "images"
    first = found[0]
    if others := [name for name in found[1:] if (first, name) not in (("yolo", "darknet"), ("imagefolder", "csv"))]:
        message = f"read as {first}, though it also holds {' and '.join(others)} labels. `format:` chooses."
        problems.note("several_formats", tree.where(), message)
    return first


def _refuse_unknown_annotations(tree: Tree) -> None:
    """Reading labelled data as plain images would lose its labels without a word."""
    for file in tree.with_suffix(".json", ".xml", ".csv", ".tsv", ".jsonl", ".xlsx", ".xls", ".ods"):
        if fold(stem(file)) in tree.images_by_stem or re.search("annot|label|box|instances", fold(file)):
            raise UserError(
                f"{tree.where(file)}: this looks like labels, but not in a format that augforge reads. Export them "
                "as COCO, YOLO, Pascal VOC or CSV, or set `format: images` under `data:` to go without them."
            )
