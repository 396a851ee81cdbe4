"""One item of a COCO file's `annotations`, and the keypoints that a category declares."""

from typing import Any

import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.shape_values import bounds_of, keypoints_of, or_only_its_box, parts_of
from augforge.data.readers.values import ANGLE, CROWD, degrees, is_set, number, plain
from augforge.data.records import Annotation
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import Skeleton


def category_skeleton(category: dict[str, Any]) -> Skeleton | None:
    if not (names := tuple(map(str, category.get("keypoints") or ()))):
        return None
    if len(set(names)) < len(names):
        names = Skeleton.numbered(len(names)).names
    pairs = [pair for pair in category.get("skeleton") or () if len(pair) == 2]
    first = 0 if any(0 in pair for pair in pairs) else 1  # COCO counts from 1, but not every tool does
    edges = [(int(a) - first, int(b) - first) for a, b in pairs]
    flip_idx = tuple(category.get("flip_idx") or ()) or None
    return Skeleton(names, flip_idx, tuple(edge for edge in edges if 0 <= min(edge) <= max(edge) < len(names)))


def annotation_of(
    item: dict[str, Any],
    name: str,
    skeleton: Skeleton | None,
    options: DatasetOptions,
    where: Where,
    problems: Problems,
) -> Annotation:
    box, segmentation = item.get("bbox"), item.get("segmentation")
    if not box and segmentation:
        x1, y1, x2, y2 = bounds_of(parts_of(segmentation))
        box = [x1, y1, x2 - x1, y2 - y1]
    if not isinstance(box, list) or len(box) != 4:
        raise BadFile("`bbox` must be [x, y, width, height].")
    attributes = item["attributes"] if isinstance(item.get("attributes"), dict) else {}
    score = item["score"] if isinstance(item.get("score"), int | float) else None
    annotation = Annotation(name, tuple(map(number, box)), where, 0.0, _is_crowd(item, attributes, options), score)
    if not segmentation:  # a mask's box already holds the mask
        # CVAT keeps a box unrotated, with its angle in degrees beside it.
        annotation.rotation = degrees(attributes.get("rotation"), options.rotation or "degrees")
        annotation.oriented = bool(annotation.rotation)
        if not annotation.oriented:
            annotation.rotation = next((degrees(item[key], options.rotation) for key in ANGLE if key in item), 0.0)
    if options.task == "detect":
        return annotation
    if segmentation and segmentation != [[]]:
        with or_only_its_box(problems, where):
            annotation.polygon, annotation.oriented = parts_of(segmentation), item.get("oriented") is True
    if item.get("keypoints"):
        with or_only_its_box(problems, where):
            annotation.keypoints = keypoints_of(item["keypoints"], skeleton)
    return annotation


def repeats_its_box(annotation: Annotation) -> bool:
    """Converters fill `segmentation` with the box's own corners, which say nothing of the object's outline."""
    if annotation.oriented or not annotation.polygon or [len(part[0]) for part in annotation.polygon] not in ([4], [5]):
        return False
    x, y, width, height = annotation.values
    corners = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])
    return bool((np.abs(corners[:, None] - annotation.polygon[0][0]).max(axis=2).min(axis=1) <= 1).all())


def _is_crowd(item: dict[str, Any], attributes: dict[str, Any], options: DatasetOptions) -> bool:
    if options.iscrowd == "object":
        return False
    # CVAT sets iscrowd on every mask, only to say that it is run-length encoded. It gives every shape `occluded`.
    is_cvat_mask = isinstance(item.get("segmentation"), dict) and "occluded" in attributes
    flags = [value for key, value in attributes.items() if plain(key) in CROWD]
    flags += [item.get("is_crowd"), item.get("ignore")]
    flags += [item.get("iscrowd")] if options.iscrowd or not is_cvat_mask else []
    return any(map(is_set, flags))
