"""COCO JSON: one file for each split, or one for all."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.agreement import Claim, reconcile
from augforge.data.readers.values import ANGLE, CROWD, declared_size, degrees, is_set, mark_unlabelled, number, plain
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.tree import BadFile, Tree, basename, split_of_annotations, split_of_path
from augforge.errors import UserError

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
    for file, document in documents.items():
        try:
            names = _categories(document, classes)
            entries = _images(finder, file, document, problems)
            _annotate(tree, file, document, entries, names, options, problems)
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"an item lacks {error}" if isinstance(error, KeyError) else "an item has the wrong type"
            raise UserError(f"{tree.where(file)}: not valid COCO: {fault}.") from error
        claims += [Claim(file, entry, bool(split_of_annotations(file))) for entry in entries.values() if entry]
    found = reconcile(tree, claims)
    listed = {entry.path for entry in found}
    unlisted = [tree.entry(image) for image in tree.images if tree.path(image) not in listed]
    found += mark_unlabelled(unlisted, tree, options, problems)
    # Label Studio shows a photo upright, but writes down its stored size.
    upright = any("Label Studio" in str(document.get("info")) for document in documents.values())
    return Reading(found, list(classes), options.box_format or "xywh", usual_frame="upright" if upright else None)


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
            }
    return entries


def _annotate(
    tree: Tree,
    file: str,
    document: Any,
    entries: dict[str, Entry | None],
    names: dict[str, str],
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
        left.update(what for field, what in _EXTRAS.items() if item.get(field))
        try:
            entry.add(_annotation(item, names, options, where))
        except BadFile as error:
            entry.fail(problems, "bad_label", where, str(error))
    problems.left_behind(tree.where(file), left)


_EXTRAS = {"segmentation": "masks", "keypoints": "keypoints", "attributes": "attributes"}


def _annotation(item: dict[str, Any], names: dict[str, str], options: DatasetOptions, where: Where) -> Annotation:
    if (category := _id(item.get("category_id"))) not in names:
        raise BadFile(f"category {category} has no name.")
    box, segmentation = item.get("bbox"), item.get("segmentation")
    if not box and segmentation and isinstance(segmentation, list):
        points = [number(value) for polygon in segmentation for value in polygon]
        xs, ys = points[::2] or [0], points[1::2] or [0]
        box = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    if not isinstance(box, list) or len(box) != 4:
        raise BadFile("`bbox` must be [x, y, width, height].")
    attributes = item["attributes"] if isinstance(item.get("attributes"), dict) else {}
    # CVAT keeps a box unrotated, with its angle in degrees beside it. A mask's box already holds the mask.
    rotation = degrees(attributes.get("rotation"), options.rotation or "degrees")
    if segmentation:
        rotation = 0.0
    elif not rotation:
        rotation = next((degrees(item[key], options.rotation) for key in ANGLE if key in item), 0.0)
    score = item["score"] if isinstance(item.get("score"), int | float) else None
    crowd = _is_crowd(item, attributes, options)
    return Annotation(names[category], tuple(map(number, box)), where, rotation, crowd, score)


def _is_crowd(item: dict[str, Any], attributes: dict[str, Any], options: DatasetOptions) -> bool:
    if options.iscrowd == "object":
        return False
    # CVAT sets iscrowd on every mask, only to say that it is run-length encoded. It gives every shape `occluded`.
    is_cvat_mask = isinstance(item.get("segmentation"), dict) and "occluded" in attributes
    flags = [value for key, value in attributes.items() if plain(key) in CROWD]
    flags += [item.get("is_crowd"), item.get("ignore")]
    flags += [item.get("iscrowd")] if options.iscrowd or not is_cvat_mask else []
    return any(map(is_set, flags))
