"""Text files that list a dataset's classes, or the images of a split."""

import re
from collections.abc import Collection

from augforge.data.image_finder import ImageFinder
from augforge.data.problems import Problems
from augforge.data.tree import BadFile, Tree, split_of_annotations, split_of_folder, stem
from augforge.errors import UserError

CLASS_FILES = ("classes.txt", "_darknet.labels", "labels.txt", "classes.names", "obj.names")


def lists_images(tree: Tree, file: str) -> bool:
    return bool(split_of_folder(stem(file)) and re.search(rb"\.[A-Za-z]{3,4}\s*$", tree.data(file, 4096), re.M))


def lines(tree: Tree, file: str) -> list[str]:
    tree.read.add(file)
    try:
        return [line.strip() for line in tree.text(file).splitlines()]
    except BadFile as error:
        raise UserError(f"{tree.where(file)}: {error}") from error


def listed_images(tree: Tree, file: str, problems: Problems) -> list[str]:
    images, references = [], lines(tree, file)
    finder = ImageFinder(tree, [(reference, file) for reference in references if reference])
    for line, reference in enumerate(references, 1):
        try:
            if image := reference and finder.find(reference, file):
                images.append(image)
            elif reference:
                problems.warn("missing_image", tree.where(file, line), f'no image "{reference}" in the dataset.')
        except BadFile as error:
            problems.error("ambiguous_image", tree.where(file, line), str(error))
    return images


def images_by_list_files(tree: Tree, problems: Problems) -> list[tuple[str, str | None]]:
    """Every image with its split, from `train.txt` and its like if there are any, else from its folder."""
    lists = [file for file in tree.with_suffix(".txt") if lists_images(tree, file)]
    listed = trainval_filling_in([(image, file) for file in lists for image in listed_images(tree, file, problems)])
    return [(image, split_of_annotations(file)) for image, file in listed] or [(image, None) for image in tree.images]


def trainval_filling_in(listed: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Images with the files that list them. A `trainval.txt` keeps only those that no other list has."""
    kept = [(image, file) for image, file in listed if stem(file).lower() != "trainval"]
    taken = {image for image, _ in kept}
    return kept + [(image, file) for image, file in listed if image not in taken]


def class_names(tree: Tree, used: Collection[float]) -> dict[int, str]:
    """The names by number, from `classes.txt` and its like. `used` are the numbers that the labels have."""
    files = [*tree.named(*CLASS_FILES), *tree.with_suffix(".names")]
    # LabelImg leaves a classes.txt in each folder, and an early one may lack the classes added later.
    found = {file: _numbered(tree, file, used) for file in files}
    longest = max(found, key=lambda file: len(found[file]), default=None)
    for file, names in found.items():
        if longest and not names.items() <= found[longest].items():
            raise UserError(f"{tree.where(file)} and {tree.where(longest)} list different classes. Make them agree.")
    return found[longest] if longest else {}


def _numbered(tree: Tree, file: str, used: Collection[float]) -> dict[int, str]:
    """Some tools count a blank line as a class and some skip it, so only the labels can tell which was done."""
    by_line = {index: name for index, name in enumerate(lines(tree, file)) if name}
    packed = dict(enumerate(by_line.values()))
    if all(by_line.get(index) == packed.get(index) for index in used):  # type: ignore[call-overload]
        return packed
    if by_line.keys() >= set(used) and not packed.keys() >= set(used):
        return by_line
    blank = min(packed.keys() - by_line.keys()) + 1
    raise UserError(
        f"{tree.where(file, blank)}: the line is blank, so the classes after it could have two numbers. "
        "Write a name on it if the labels count it, and remove it if they do not."
    )
