"""Images without annotation files: a folder for each class, or just images."""

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.values import sorted_names
from augforge.data.records import Entry, Reading
from augforge.data.tree import Tree, split_of_folder


def _placed(tree: Tree) -> list[tuple[Entry, list[str]]]:
    """Each image with its folders below its split's. A class called `train` beside `bus` is not a split."""
    paths = [image.split("/")[:-1] for image in tree.images]
    while paths and all(paths) and len({path[0] for path in paths}) == 1 and not split_of_folder(paths[0][0]):
        paths = [path[1:] for path in paths]
    tops = {path[0] for path in paths if path}
    splits = {split_of_folder(top) for top in tops}
    by_split = None not in splits or len(splits) > 2
    return [
        (tree.entry(image, split), path[1:])
        if by_split and path and (split := split_of_folder(path[0]))
        else (tree.entry(image, "train"), path)
        for image, path in zip(tree.images, paths, strict=True)
    ]


def detect_classes(tree: Tree) -> bool:
    placed = _placed(tree)
    foldered = sum(bool(folders) for _, folders in placed)
    # Test images often lie loose, without classes, and so may a cover picture.
    loose = sum(not folders and entry.split != "test" for entry, folders in placed)
    return len({folders[0] for _, folders in placed if folders}) > 1 and loose * 10 < foldered


def read_classes(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    entries = []
    for entry, folders in _placed(tree):
        entry.label = entry.id.split("/")[-1 - len(folders)] if folders else None
        entries.append(entry)
    return Reading(entries, sorted_names(entry.label for entry in entries if entry.label))


def read_images(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    entries = [entry for entry, _ in _placed(tree)]
    for entry in entries:
        entry.annotations = [] if options.unlabelled == "background" else None
    return Reading(entries)
