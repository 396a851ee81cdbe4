"""YOLO as Ultralytics and Roboflow lay it out: `data.yaml`, and parallel folders of images and labels."""

import posixpath
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import darknet
from augforge.data.readers.label_files import LabelReader, yolo_label_files
from augforge.data.readers.lists import class_names, images_by_list_files, listed_images
from augforge.data.readers.yolo_rows import Stated
from augforge.data.records import Reading
from augforge.data.tree import Tree, basename, fold, parent, split_of_folder, split_of_path, suffix
from augforge.errors import UserError
from augforge.geometry.keypoints import Skeleton

SPLIT_KEYS = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}
NOTHING = ("", "~", "null", "None")
MAX_CLASSES = 100_000
MAX_KEYPOINTS = 10_000


def detect(tree: Tree) -> bool:
    files = yolo_label_files(tree)
    return bool(files and _yaml_files(tree)) or any(parent(image) != parent(each[0]) for image, each in files.items())


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    files = _yaml_files(tree)
    if len(files) > 1 and len({tree.data(file) for file in files}) > 1:
        raise UserError(f"{tree.name}: both {files[0]} and {files[1]} describe a dataset. Give the one you mean.")
    if not files:
        return darknet.read(tree, options, problems)
    where = tree.where(files[0])
    return _read(tree, _parse(tree.data(files[0]), where), where, parent(files[0]), options, problems)


def read_named_yaml(path: Path, options: DatasetOptions, problems: Problems) -> tuple[Tree, Reading]:
    """A data.yaml that the user names may lie outside its dataset, which its `path` then gives."""
    where = Where(str(path))
    config = _parse(path.read_bytes(), where)
    root = path.parent
    if (stated := config.get("path")) and isinstance(stated, str) and stated not in (*NOTHING, "."):
        beside = any((root / entry).exists() for key in SPLIT_KEYS for entry in _entries(config, key, where))
        choices = [root / Path(stated).expanduser(), Path(stated), root.parent / "datasets" / stated]
        root = root if beside else next((choice for choice in choices if choice.is_dir()), root)
    tree = Tree(root, str(root), options.annotations)
    return tree, _read(tree, config, where, "", options, problems)


def _yaml_files(tree: Tree) -> list[str]:
    """The likeliest data.yaml files: those with that name, nearest the top."""
    files = [
        file
        for file in tree.with_suffix(".yaml", ".yml")
        if basename(file).lower() == "data.yaml"
        or re.search(rb"^\W*(names\W*:|nc\W*:[^\0]*^train\W*:|train\W*:[^\0]*^nc\W*:)", tree.data(file, 1 << 20), re.M)
    ]
    ranks = {file: (file.count("/"), basename(file).lower() != "data.yaml") for file in files}
    best = min(ranks.values(), default=None)
    return [file for file in files if ranks[file] == best]


def _parse(data: bytes, where: Where) -> dict[str, Any]:
    try:
        config = YAML(typ="base").load(data)  # every value stays text, so a class may be called `no` or `1`
    except (YAMLError, RecursionError) as error:
        line = annotation.line + 1 if (annotation := getattr(error, "problem_mark", None)) else None
        problem = getattr(error, "problem", None) or getattr(error, "reason", "nested too deeply")
        raise UserError(f"{Where(where.file, line)}: not valid YAML in UTF-8: {problem}.") from error
    if not isinstance(config, dict) or not config.keys() & {"names", "nc", *SPLIT_KEYS}:
        raise UserError(f"{where}: not a YOLO data.yaml, which has `names:` and `train:`.")
    return config


def _read(
    tree: Tree, config: dict[str, Any], where: Where, base: str, options: DatasetOptions, problems: Problems
) -> Reading:
    images: list[tuple[str, str | None]] = []
    named = [(key, entry) for key in SPLIT_KEYS for entry in _entries(config, key, where)]
    for key, entry in named:
        found = _resolve(tree, entry, [base, f"{base}/{config.get('path')}"], problems)
        images += [(image, SPLIT_KEYS[key]) for image in found]
        if not found:
            problems.warn("missing_split", where, f'{key} names "{entry}", which holds no image in this dataset.')
    if named and not images:
        raise UserError(
            f"{where}: none of its splits, such as {named[0][1]}, is inside {tree.name}. Correct the paths or, for "
            "images that are kept elsewhere, name this file as the data and put their folder in its `path:`."
        )
    reader = LabelReader(tree, options, problems, partial(_names, tree, config, where), _stated(config, where, options))
    return reader.read(images or images_by_list_files(tree, problems), omits_backgrounds=True)


def _stated(config: dict[str, Any], where: Where, options: DatasetOptions) -> Stated:
    task, shape = str(config.get("task", "")), config.get("kpt_shape")
    if not isinstance(shape, list):
        return Stated(task)
    if not re.fullmatch(r"\d{1,6} [23]", " ".join(map(str, shape))) or not 0 < int(shape[0]) <= MAX_KEYPOINTS:
        raise UserError(f"{where}: `kpt_shape` must be [keypoints, 2 or 3], with at most {MAX_KEYPOINTS:,} keypoints.")
    names, by_class = Skeleton.numbered(int(shape[0])).names, config.get("kpt_names")
    lists = by_class.values() if isinstance(by_class, dict) else [by_class]
    # A keypoint has one name for all classes, or else its number.
    if len(given := {tuple(map(str, each)) for each in lists if isinstance(each, list)}) == 1:
        names = next((each for each in given if len(set(each)) == len(each) == len(names)), names)
    pairs = None if options.flip_idx or options.task == "detect" else config.get("flip_idx")
    flip_idx = tuple(int(each) if str(each).isdecimal() else -1 for each in pairs) if isinstance(pairs, list) else ()
    try:
        return Stated(task, Skeleton(names, flip_idx or None), int(shape[1]))
    except ValueError as error:
        raise UserError(f"{where}: {error} Correct it, or set `flip_idx` under `data:`.") from error


def stated_classes(tree: Tree) -> list[str]:
    """The classes in order, if a data.yaml lies beside labels in another format."""
    for file in _yaml_files(tree)[:1]:
        if (config := _parse(tree.data(file), tree.where(file))).get("names"):
            return [name for _, name in sorted(_names(tree, config, tree.where(file), ()).items())]
    return []


def _names(tree: Tree, config: dict[str, Any], where: Where, used: Collection[float]) -> dict[int, str]:
    names = config.get("names")
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not names or isinstance(names, str):
        count = str(config.get("nc"))
        if re.fullmatch(r"\d{1,6}", count) and 0 < int(count) <= MAX_CLASSES:  # named as Ultralytics names them
            return class_names(tree, used) or {index: f"class_{index}" for index in range(int(count))}
        return darknet.listed_names(tree, used)
    if not all(str(index).isdecimal() and isinstance(name, str) for index, name in names.items()):
        raise UserError(f"{where}: `names` must be a list of names, or a mapping from 0, 1, ... to names.")
    if empty := [index for index, name in names.items() if not name.strip()]:
        raise UserError(f"{where}: class {empty[0]} has an empty name in `names`. Give it one.")
    return {int(index): name for index, name in names.items()}


def _entries(config: dict[str, Any], key: str, where: Where) -> list[str]:
    value = config.get(key) or []
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str) for entry in entries):
        raise UserError(f"{where}: `{key}` must be a path or a list of paths.")
    return [entry for entry in entries if entry not in NOTHING]


def _resolve(tree: Tree, entry: str, bases: list[str], problems: Problems) -> list[str]:
    """The images of a folder or list file. A path from another machine is matched by its longest suffix."""
    written = fold(entry).replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".", "..")]
    # The suffix must include the split's name, or "val/images" would match a lone "images".
    word = max((index for index, part in enumerate(parts) if split_of_folder(part)), default=len(parts) - 1)
    tails = ["/".join(parts[start:]) for start in range(max(word, 0) + 1)]
    for tail in (written, *tails):
        for base in bases:
            place = posixpath.normpath(f"./{fold(base)}/{tail}")
            if suffix(place) == ".txt":
                if lists := [file for file in tree.with_suffix(".txt") if fold(file) == place]:
                    return listed_images(tree, lists[0], problems)
            elif images := [image for image in tree.images if place == "." or fold(image).startswith(f"{place}/")]:
                return images
    # "val" in the file, "valid" on the disk.
    split = split_of_folder(parts[word]) if parts else None
    elsewhere = [image for image in tree.images if split and split_of_path(image) == split]
    return [] if any(fold(parts[word]) in fold(image).split("/") for image in elsewhere) else elsewhere
