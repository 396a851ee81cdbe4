"""Darknet: YOLO label files, with the classes in a text file and the splits in folders or lists."""

from collections.abc import Collection
from functools import partial

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.label_files import LabelReader, yolo_label_files
from augforge.data.readers.lists import class_names, images_by_list_files
from augforge.data.records import Reading
from augforge.data.tree import Tree, parent
from augforge.errors import UserError


def detect(tree: Tree) -> bool:
    return any(parent(image) == parent(files[0]) for image, files in yolo_label_files(tree).items())


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    reader = LabelReader(tree, options, problems, partial(listed_names, tree))
    return reader.read(images_by_list_files(tree, problems), omits_backgrounds=False)


def listed_names(tree: Tree, used: Collection[float]) -> dict[int, str]:
    if not (names := class_names(tree, used)):
        raise UserError(
            f"{tree.name}: it has YOLO label files, but nothing names their classes. Add a classes.txt with one "
            "name a line, or a data.yaml with `names:`. To go without labels, set `format: images` under `data:`."
        )
    return names
