"""Darknet: YOLO label files, with the classes in a text file and the splits in folders or lists."""

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.label_files import LabelReader, class_names, images_by_list_files, label_files
from augforge.data.records import Reading
from augforge.data.tree import Tree, parent
from augforge.errors import UserError


def detect(tree: Tree) -> bool:
    return any(parent(image) == parent(file) for image, file in label_files(tree).items())


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    reader = LabelReader(tree, problems, listed_names(tree))
    return reader.read(images_by_list_files(tree, problems), options, omits_backgrounds=False)


def listed_names(tree: Tree) -> dict[int, str]:
    if not (names := class_names(tree)):
        raise UserError(
            f"{tree.name}: it has YOLO label files, but nothing names their classes. Add a classes.txt with one "
            "name a line, or a data.yaml with `names:`. To go without labels, set `format: images` under `data:`."
        )
    return dict(enumerate(names))
