"""COCO JSON: one file for each split, or one for all."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from augforge.data.credit import credit_in_coco
from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.agreement import Claim, reconcile
from augforge.data.readers.coco_objects import annotation_of, category_skeleton, repeats_its_box
from augforge.data.readers.values import declared_size, mark_unlabelled
from augforge.data.records import Entry, Reading
from augforge.data.skeletons import joined
from augforge.data.tree import BadFile, Tree, basename, split_of_annotations, split_of_path
from augforge.errors import UserError
from augforge.geometry.keypoints import Skeleton

STANDARD_KEYS = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}


def _files(tree: Tree) -> list[str]:
    files = [
        file
        for file in tree.annotation_files(".json")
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
    documents = {file: _parse(tree, file) for file in files}
    tree.read.update(files)
    finder = ImageFinder(tree, _references(documents))
    claims: list[Claim] = []
    classes: dict[str, None] = {}
    declared: list[Skeleton] = []
    for file, document in documents.items():
        try:
            names = _categories(document, classes)
            skeletons = _skeletons(document, tree.where(file))
            declared += skeletons.values()
            entries = _images(finder, file, document, problems)
            _annotate(tree, file, document, entries, names, skeletons, options, problems)
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"an item lacks {error}" if isinstance(error, KeyError) else "an item has the wrong type"
            raise UserError(f"{tree.where(file)}: not valid COCO: {fault}.") from error
        claims += [Claim(file, entry, bool(split_of_annotations(file))) for entry in entries.values() if entry]
    found = reconcile(tree, claims)
    listed = {entry.path for entry in found}
    unlisted = [tree.entry(image) for image in tree.images if tree.path(image) not in listed]
    found += mark_unlabelled(unlisted, tree, options, problems)
    if not options.task and not any(document.get("task") for document in documents.values()):
        _drop_box_outlines(found)
    # Label Studio shows a photo upright, but writes down its stored size.
    upright = any("Label Studio" in str(document.get("info")) for document in documents.values())
    frame = "upright" if upright else None
    reading = Reading(found, list(classes), options.box_format or "xywh", usual_frame=frame, skeleton=joined(declared))
    reading.credits = [credit_in_coco(documents.values())]
    return reading


def _drop_box_outlines(entries: list[Entry]) -> None:
    outlined = [each for entry in entries for each in entry.annotations or () if each.polygon]
    if all(map(repeats_its_box, outlined)):
        for annotation in outlined:
            annotation.polygon = None


def _skeletons(document: Any, where: Where) -> dict[str, Skeleton]:
    try:
        found = {_id(each["id"]): category_skeleton(each) for each in document.get("categories", [])}
    except ValueError as error:
        raise UserError(f"{where}: a category's keypoints cannot be read: {error}") from error
    return {key: skeleton for key, skeleton in found.items() if skeleton}


def _references(documents: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for file, document in documents.items():
        with suppress(KeyError, TypeError):  # reported when the file is read
            yield from ((str(item["file_name"]), file) for item in document["images"])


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


def _categories(document: Any, classes: dict[str, None]) -> dict[str, str]:
    """Each id's name, adding new names to `classes`. Splits are matched by name, as their ids may differ."""
    categories = sorted(document.get("categories", []), key=lambda each: (len(_id(each["id"])), _id(each["id"])))
    used = {_id(annotation.get("category_id")) for annotation in document.get("annotations") or ()}
    categories = [each for each in categories if each["name"] is not None and str(each["name"]).strip()]
    names = {_id(each["id"]): str(each["name"]) for each in categories}
    # Roboflow adds an unused parent of all the real categories.
    parents = {str(each.get("supercategory")) for each in categories if each.get("supercategory") != each["name"]}
    parents |= {name for name, count in Counter(names.values()).items() if count > 1}
    classes |= {name: None for key, name in names.items() if key in used or name not in parents}
    return names


def _images(finder: ImageFinder, file: str, document: Any, problems: Problems) -> dict[str, Entry | None]:
    tree = finder.tree
    entries: dict[str, Entry | None] = {}
    for index, item in enumerate(document["images"]):
        where, key = tree.where(file, item=f"images[{index}]"), _id(item["id"])
        earlier = entries.setdefault(key, None)
        try:
            image = finder.find(str(item["file_name"]), file)
        except BadFile as error:
            problems.error("ambiguous_image", where, str(error))
            continue
        if not image:
            problems.warn("missing_image", where, f'no image "{item["file_name"]}" in the dataset.')
        elif earlier and earlier.path != tree.path(image):
            earlier.fail(problems, "ambiguous_image", where, f"its id {key} is also that of {earlier.id}.")
        else:
            entries[key] = entry = tree.entry(image, split_of_annotations(file) or split_of_path(image))
            entry.annotations = None if document.get("annotations") is None else []  # COCO's test files have none
            entry.declared = declared_size(item.get("width"), item.get("height"))
            entry.columns = {
                name: item[name] for name in item.keys() - STANDARD_KEYS if isinstance(item[name], str | int)
            } | {"image_id": item["id"]}
    return entries


def _annotate(
    tree: Tree,
    file: str,
    document: Any,
    entries: dict[str, Entry | None],
    names: dict[str, str],
    skeletons: dict[str, Skeleton],
    options: DatasetOptions,
    problems: Problems,
) -> None:
    left: Counter[str] = Counter()
    for index, item in enumerate(document.get("annotations") or ()):
        where, key = tree.where(file, item=f"annotations[{index}]"), _id(item.get("image_id"))
        if key not in entries:
            problems.warn("missing_image", where, f"no image has the id {key}.")
        if not (entry := entries.get(key)):
            continue
        left["attributes"] += bool(item.get("attributes"))
        try:
            if (category := _id(item.get("category_id"))) not in names:
                raise BadFile(f"category {category} has no name.")
            entry.add(annotation_of(item, names[category], skeletons.get(category), options, where, problems))
        except BadFile as error:
            entry.fail(problems, "bad_label", where, str(error))
    problems.left_behind(tree.where(file), left)
