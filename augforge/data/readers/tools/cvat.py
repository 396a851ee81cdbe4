"""CVAT XML 1.1: shapes under each image or, for video, under each track."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from lxml import etree

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.shape_values import checked_size, mask_parts, points_of
from augforge.data.readers.tools import drawn
from augforge.data.readers.tools.collector import Collector, required_files
from augforge.data.readers.tools.grouping import adopt_points, grouped
from augforge.data.readers.values import CROWD, declared_size, is_set, number, plain
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.shapes import rectangle
from augforge.data.tree import BadFile, Tree, split_of_folder
from augforge.errors import UserError
from augforge.geometry.keypoints import OCCLUDED, UNLABELLED, VISIBLE, Skeleton


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "CVAT XML", ".xml"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    roots = {file: _parse(tree, file) for file in required_files(tree, "CVAT XML", ".xml")}
    images = [(file, *each) for file, root in roots.items() for each in _images(root)]
    references = [(name, f"{split}/{file}" if split else file) for file, name, split, _, _ in images]
    found = Collector(tree, options, problems, references)
    for file, name, split, size, items in images:
        where = tree.where(file, item=name)
        if entry := found.entry(name, file, where, split):
            entry.declared = declared_size(*size)
            with found.blaming(entry, where):
                _annotate(found, entry, file, items)
    labels = [label for root in roots.values() for label in root.iterfind("meta//labels/label")]
    keypoints = dict.fromkeys(label.findtext("name", "") for label in labels if label.findtext("parent"))
    reading = found.reading(skeleton=Skeleton(tuple(keypoints)))
    adopt_points(reading.entries, options, problems)
    adopted = {name for entry in reading.entries for each in entry.annotations or () for name in each.keypoints or ()}
    used = {each.name for entry in reading.entries for each in entry.annotations or ()}
    declared = (each.findtext("name", "").strip() for each in labels if each.findtext("type") != "tag")
    not_classes = {"", *keypoints, *adopted, *(tag for tags in found.tags.values() for tag in tags)} - used
    reading.classes = [name for name in dict.fromkeys(declared) if name not in not_classes]
    return reading


def _parse(tree: Tree, file: str) -> Any:
    try:
        return etree.fromstring(tree.data(file), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise UserError(f"{tree.where(file, error.lineno)}: not valid XML: {error.msg}.") from error


def _images(root: Any) -> Iterator[tuple[str, str | None, tuple[Any, Any], list[Any]]]:
    """Each image's name, split, stated size and shapes."""
    for image in root.iterfind("image"):
        split = split_of_folder(image.get("subset", ""))
        yield image.get("name", ""), split, (image.get("width"), image.get("height")), image.findall("*")
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for item in track.iterfind("*[@frame]"):
            item.attrib.update({key: track.get(key) for key in ("label", "group_id") if track.get(key)})
            frames[item.get("frame"), split_of_folder(track.get("subset", ""))].append(item)
    size = root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height")
    for (frame, split), items in frames.items():
        yield f"frame_{frame:0>6}", split, size, items


def _annotate(found: Collector, entry: Entry, file: str, items: list[Any]) -> None:
    shapes = []
    for item in (item for item in items if item.get("outside") != "1"):
        with found.blaming(entry, where := found.tree.where(file, item.sourceline)):
            name = drawn.named(item.get("label"))
            if item.tag == "tag":
                found.tags[entry.path].add(name)
                continue
            attributes = {plain(each.get("name", "")): each.text for each in item.iterfind("attribute")}
            found.left["attributes"] += any(key not in CROWD for key in attributes)
            found.left["depths of cuboids"] += item.tag == "cuboid"
            group = None if item.get("group_id") in (None, "0") else item.get("group_id")
            for shape in _shapes(item, name, group is not None, where):
                shape.crowd = any(is_set(attributes.get(key)) for key in CROWD)
                shapes.append((group, shape))
    entry.annotations = [*(entry.annotations or ()), *grouped(shapes)]


def _shapes(item: Any, name: str, in_group: bool, where: Where) -> list[Annotation]:
    def numbers(keys: str) -> list[float]:
        return [number(item.attrib[key]) for key in keys.split()]

    degrees = number(item.get("rotation", 0))
    match item.tag:
        case "box":
            return [drawn.rectangle(name, rectangle(numbers("xtl ytl xbr ybr"), degrees), where)]
        case "polygon":
            return [drawn.polygon(name, [[_points(item)]], where)]
        case "ellipse":
            return [drawn.polygon(name, [[drawn.ellipse_points(numbers("cx cy"), numbers("rx ry"), degrees)]], where)]
        case "mask":
            mask = _mask(item.attrib["rle"], *checked_size(*numbers("width height")))
            return [drawn.polygon(name, mask_parts(mask, *numbers("left top")), where)]
        case "polyline":
            return [drawn.line(name, _points(item), where)]
        case "points":
            points = _points(item)
            names = [f"{name}_{index}" if in_group and len(points) > 1 else name for index in range(len(points))]
            return [drawn.line(each, point[None], where) for each, point in zip(names, points, strict=True)]
        case "skeleton":
            keypoints = {
                each.attrib["label"]: (*_points(each)[0], _visibility(each)) for each in item.iterfind("points")
            }
            is_shown = any(flag for _, _, flag in keypoints.values())
            return [drawn.skeleton(name, keypoints, where)] if is_shown else []
        case "cuboid":
            corners = " ".join(
                f"x{corner}{face} y{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br")
            )
            return [drawn.box(name, points_of(numbers(corners)), where)]
    raise BadFile(f"<{item.tag}> is not a shape that augforge knows. Redraw it as a polygon.")


def _points(item: Any) -> np.ndarray:
    return points_of([pair.split(",") for pair in item.attrib["points"].strip("; ").split(";")])


def _visibility(point: Any) -> int:
    return UNLABELLED if point.get("outside") == "1" else OCCLUDED if point.get("occluded") == "1" else VISIBLE


def _mask(rle: str, width: int, height: int) -> np.ndarray:
    """Runs of background and object in turn, row by row."""
    runs = list(map(int, rle.split(",")))
    if min(runs) < 0 or sum(runs) != width * height:
        raise BadFile(f"the mask's runs do not fill its {width}x{height} pixels.")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
