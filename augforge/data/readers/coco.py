"""COCO JSON: one file for each split, or one for all."""

import json
from collections import Counter
from typing import Any

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.values import declared_size, mark_unlabelled, number
from augforge.data.records import Entry, Mark, Reading
from augforge.data.tree import BadFile, Tree, basename, split_of_annotations, split_of_path
from augforge.errors import UserError

STANDARD_KEYS = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}


def _files(tree: Tree) -> list[str]:
    files = [
        file
        for file in tree.with_suffix(".json")
        if not basename(file).startswith(("captions_", "panoptic_", "stuff_"))
        and b'"images"' in (data := tree.data(file).replace(b"\0", b""))
        and (b'"annotations"' in data or b'"categories"' in data)
    ]
    # The official layout repeats its people in a keypoints file.
    return [file for file in files if not basename(file).startswith("person_keypoints_")] or files


def detect(tree: Tree) -> bool:
    return bool(_files(tree))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    files = sorted(_files(tree), key=lambda file: split_of_annotations(file) != "train")
    if not files:
        raise UserError(f"{tree.name}: no COCO file was found. It is JSON with `images` and `annotations`.")
    found: dict[tuple[str, str], Entry] = {}
    classes: list[str] = []
    by_split: set[str] = set()
    for file in files:
        document = _parse(tree, file)
        try:
            names = _categories(document, classes)
            entries = _images(tree, file, document, problems)
            _annotate(tree, file, document, entries, names, problems)
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"an item lacks {error}" if isinstance(error, KeyError) else "an item has the wrong type"
            raise UserError(f"{tree.where(file)}: not valid COCO: {fault}.") from error
        for entry in filter(None, entries.values()):
            if split_of_annotations(file):
                by_split.add(entry.path)
            elif entry.path in by_split:
                continue  # a file of everything, kept beside the splits that were made from it
            earlier = found.setdefault((entry.split, entry.id), entry)
            if earlier is not entry and entry.marks:
                earlier.marks = [*(earlier.marks or ()), *entry.marks]
            earlier.faulty |= entry.faulty
    listed = {entry.path for entry in found.values()}
    unlisted = [tree.entry(image) for image in tree.images if tree.path(image) not in listed]
    entries_read = [*found.values(), *mark_unlabelled(unlisted, tree, options, problems)]
    return Reading(entries_read, classes, options.box_format or "xywh")


def _parse(tree: Tree, file: str) -> Any:
    try:
        return json.loads(tree.data(file))
    except json.JSONDecodeError as error:
        raise UserError(f"{tree.where(file, error.lineno)}: not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{tree.where(file)}: not valid JSON in UTF-8 ({error}).") from error


def _id(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _categories(document: Any, classes: list[str]) -> dict[str, str]:
    """Each id's name, adding new names to `classes`. Splits are matched by name, as their ids may differ."""
    categories = sorted(document.get("categories", []), key=lambda each: (len(_id(each["id"])), _id(each["id"])))
    used = {_id(annotation.get("category_id")) for annotation in document.get("annotations") or ()}
    names = {_id(each["id"]): str(each["name"]) for each in categories}
    for each in categories:
        # Roboflow adds an unused parent of all the real categories.
        parent = any(other is not each and other.get("supercategory") == each["name"] for other in categories)
        shadow = any(names[key] == str(each["name"]) for key in used & names.keys())
        if (_id(each["id"]) in used or not (parent or shadow)) and str(each["name"]) not in classes:
            classes.append(str(each["name"]))
    return names


def _images(tree: Tree, file: str, document: Any, problems: Problems) -> dict[str, Entry | None]:
    entries: dict[str, Entry | None] = {}
    for index, item in enumerate(document["images"]):
        where, key = tree.where(file, item=f"images[{index}]"), _id(item["id"])
        earlier = entries.setdefault(key, None)
        try:
            image = tree.find_image(str(item["file_name"]), file)
        except BadFile as error:
            problems.error("ambiguous_image", where, str(error))
            continue
        if not image:
            problems.warn("missing_image", where, f'no image "{item["file_name"]}" in the dataset.')
        elif earlier and earlier.path != tree.path(image):
            earlier.fail(problems, "ambiguous_image", where, f"its id {key} is also that of {earlier.id}.")
        else:
            entries[key] = entry = tree.entry(image, split_of_annotations(file) or split_of_path(image))
            entry.marks = None if document.get("annotations") is None else []  # COCO's test files have none
            entry.declared = declared_size(item.get("width"), item.get("height"))
            entry.columns = {
                name: item[name] for name in item.keys() - STANDARD_KEYS if isinstance(item[name], str | int)
            }
    return entries


def _annotate(
    tree: Tree, file: str, document: Any, entries: dict[str, Entry | None], names: dict[str, str], problems: Problems
) -> None:
    left: Counter[str] = Counter()
    crowded = []
    for index, item in enumerate(document.get("annotations") or ()):
        where, key = tree.where(file, item=f"annotations[{index}]"), _id(item.get("image_id"))
        if key not in entries:
            problems.warn("missing_image", where, f"no image has the id {key}.")
        if not (entry := entries.get(key)):
            continue
        if item.get("iscrowd") in (1, "1"):
            problems.warn("crowd", where, "a crowd region is not one object; dropped.")
            crowded.append(entry)
            continue
        left.update(what for field, what in _EXTRAS.items() if item.get(field))
        try:
            entry.add(_mark(item, names, where))
        except BadFile as error:
            entry.fail(problems, "bad_label", where, str(error))
    for entry in crowded:
        entry.marks = entry.marks or None  # a crowd is no background
    problems.left_behind(tree.where(file), left)


_EXTRAS = {"segmentation": "outlines", "keypoints": "keypoints", "attributes": "attributes"}


def _mark(item: dict[str, Any], names: dict[str, str], where: Where) -> Mark:
    if (category := _id(item.get("category_id"))) not in names:
        raise BadFile(f"category {category} has no name.")
    box, outline = item.get("bbox"), item.get("segmentation")
    if not box and outline and isinstance(outline, list):
        points = [number(value) for polygon in outline for value in polygon]
        xs, ys = points[::2] or [0], points[1::2] or [0]
        box = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    if not isinstance(box, list) or len(box) != 4:
        raise BadFile("`bbox` must be [x, y, width, height].")
    return Mark(names[category], tuple(map(number, box)), where)
