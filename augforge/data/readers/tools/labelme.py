"""LabelMe, and the tools that save as it does: a JSON file for each image."""

import base64
import io
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.shape_values import checked_size, mask_parts, points_of
from augforge.data.readers.tools import drawn
from augforge.data.readers.tools.collector import Collector, json_of, required_files
from augforge.data.readers.tools.grouping import adopt_points, grouped
from augforge.data.readers.values import CROWD, declared_size, is_set, plain
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.tree import BadFile, Tree, fold, parent, stem, suffix

IGNORED = "__ignore__"  # LabelMe's own name for a region that is neither object nor background


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "LabelMe", ".json"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    references = {file: _image_of(tree, file) for file in required_files(tree, "LabelMe", ".json")}
    found = Collector(tree, options, problems, [(image, file) for file, image in references.items()])
    for file, image in references.items():
        if entry := found.entry(image, file, tree.where(file)):
            with found.blaming(entry, tree.where(file)):
                _annotate(found, entry, file)
    reading = found.reading()
    adopt_points(reading.entries, options, problems)
    return reading


def _image_of(tree: Tree, file: str) -> str:
    """The image of the file's own name, since `imagePath` is stale after a rename."""
    namesakes, stated = tree.images_by_stem.get(fold(stem(file)), []), ""
    if sum(parent(image) == parent(file) for image in namesakes) != 1:
        with suppress(BadFile, KeyError, TypeError):  # reported when the file is read
            stated = str(json_of(tree, file)["imagePath"]).replace("\\", "/")
    if stated and (not namesakes or fold(stem(stated)) == fold(stem(file))):
        return stated
    beside = [image for image in namesakes if parent(image) == parent(file)]
    return stem(file) + (suffix((beside or namesakes)[0]) if namesakes else "")


def _annotate(found: Collector, entry: Entry, file: str) -> None:
    document, shapes = json_of(found.tree, file), []
    entry.declared = declared_size(document.get("imageWidth"), document.get("imageHeight"))
    for name in (name for name, flag in (document.get("flags") or {}).items() if flag):
        found.tags[entry.path].add(name)
    for index, item in enumerate(document["shapes"]):
        with found.blaming(entry, where := found.tree.where(file, item=f"shapes[{index}]")):
            flags = [plain(name) for name, flag in (item.get("flags") or {}).items() if is_set(flag)]
            found.left["flags of shapes"] += sum(name not in CROWD for name in flags)
            for shape in _shapes(item, where):
                shape.crowd = shape.name == IGNORED or any(name in CROWD for name in flags)
                shape.score = item["score"] if isinstance(item.get("score"), float) else None
                shapes.append((item.get("group_id"), shape))
    entry.annotations = grouped(shapes)


def _shapes(item: dict[str, Any], where: Where) -> list[Annotation]:
    name, points = drawn.named(item["label"]), points_of(item["points"])
    match kind := item.get("shape_type") or "polygon":
        case "rectangle" if len(points) == 2:
            return [drawn.box(name, points, where)]
        case "rectangle":
            return [drawn.rectangle(name, points, where)]
        case "oriented_rectangle" | "rotation":
            return [drawn.oriented(name, points, where)]
        case "polygon":
            return [drawn.polygon(name, [[points]], where)]
        case "circle":
            centre, on_rim = drawn.counted(points, 2, "a circle")
            return [drawn.polygon(name, [[drawn.ellipse_points(centre, [np.hypot(*on_rim - centre)] * 2)]], where)]
        case "mask":
            return [drawn.polygon(name, mask_parts(_mask(item["mask"]), *points.min(axis=0).astype(int)), where)]
        case "point" | "points":
            return [drawn.line(name, point[None], where) for point in points]
        case "line" | "linestrip":
            return [drawn.line(name, points, where)]
    raise BadFile(f'"{kind}" is not a shape that augforge knows. Redraw it as a polygon.')


def _mask(text: str) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as image:
            checked_size(*image.size)
            return np.asarray(image.convert("L")) > 0
    except (OSError, Image.DecompressionBombError) as error:
        raise BadFile("the mask is not a readable PNG.") from error
