"""Label Studio's JSON and JSON-MIN exports: a list of tasks, whose shapes are in percent of the image."""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.shape_values import checked_size, mask_parts, points_of
from augforge.data.readers.tools import drawn
from augforge.data.readers.tools.brush import decode_brush
from augforge.data.readers.tools.collector import Collector, json_of, required_files
from augforge.data.readers.tools.grouping import adopt_points, grouped
from augforge.data.readers.values import number
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.shapes import rectangle, rotated
from augforge.data.tree import BadFile, Tree, basename, fold, stem, suffix
from augforge.errors import UserError
from augforge.images import SUFFIXES

GEOMETRY = {"x", "points", "rle", "vertices", "imageDataURL", "sequence"}


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "Label Studio", ".json"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    tasks = [
        (file, tree.where(file, item=f"task {task.get('id', index)}"), _image_of(tree, task), task)
        for file in required_files(tree, "Label Studio", ".json")
        for index, task in enumerate(_tasks(tree, file))
    ]
    found = Collector(tree, options, problems, [(image, file) for file, _, image, _ in tasks])
    for file, where, image, task in tasks:
        known = len(found.claims)
        if entry := found.entry(image, file, where):
            with found.blaming(entry, where):
                earlier = None if known < len(found.claims) else entry.annotations
                found.left["predictions"] += bool(task.get("predictions"))
                results = _results(task)
                if earlier is not None and results is not None:
                    raise BadFile(f"{entry.id} is annotated in another task or by another person too. Keep one.")
                entry.annotations = earlier if results is None else _objects(found, entry, results, where)
    reading = found.reading(box_format="xyxy_relative", usual_frame="upright")
    adopt_points(reading.entries, options, problems)
    return reading


def _tasks(tree: Tree, file: str) -> list[dict[str, Any]]:
    try:
        document = json_of(tree, file)
    except BadFile as error:
        raise UserError(f"{tree.where(file)}: {error}") from error
    tasks = document if isinstance(document, list) else [document]
    if not all(isinstance(task, dict) for task in tasks):
        raise UserError(f"{tree.where(file)}: not a Label Studio export, which is a list of tasks.")
    return tasks


def _image_of(tree: Tree, task: dict[str, Any]) -> str:
    """From an upload's path, a local file's query or a URL."""
    data = task["data"] if isinstance(task.get("data"), dict) else task
    texts = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    paths = [unquote(re.sub(r"^.*\?d=|^\w+://[^/]*|\?.*$", "", text)) for text in texts]
    path = next((each for each in paths if suffix(each) in SUFFIXES), "")
    if not (upload := re.search(r"(^|/)upload/", path)) or fold(stem(path)) in tree.images_by_stem:
        return basename(path) if upload else path
    # An upload is stored under a random prefix, and with underscores for spaces.
    name = re.sub(r"^[0-9a-f]{8}-", "", basename(path))
    return name if fold(stem(name)) in tree.images_by_stem else name.replace("_", " ")


def _results(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Those of its one annotation, or None if it has none."""
    if "data" not in task:  # JSON-MIN has each control's values under the control's name
        values = [each for value in task.values() if isinstance(value, list) for each in value]
        results = [{**each, "value": each} for each in values if isinstance(each, dict) and GEOMETRY & each.keys()]
        return results if results or task.get("annotation_id") else None
    done = [each for each in task.get("annotations") or task.get("completions") or () if not each.get("was_cancelled")]
    done = [each for each in done if each.get("ground_truth")] or done
    if len(done) > 1:
        raise BadFile(
            f"it has {len(done)} annotations. In Label Studio, delete the others or star one as ground truth."
        )
    return done[0]["result"] if done else None


def _objects(found: Collector, entry: Entry, results: list[dict[str, Any]], where: Where) -> list[Annotation]:
    regions: dict[Any, dict[str, Any]] = defaultdict(dict)  # a shape and its label may be two results with one id
    for index, result in enumerate(results):
        if "value" in result:
            regions[result.get("id", index)] |= {**result, **result["value"]}
        else:
            found.left["relations"] += 1
    shapes = []
    for key, region in regions.items():
        if not GEOMETRY & region.keys():
            for name in region.get("choices") or ():
                found.tags[entry.path].add(name)
            continue
        found.left["attributes"] += "choices" in region or "text" in region
        shape = _shape(region, where)
        is_keypoint = shape.line is not None and region.get("parentID") in regions
        shapes.append((region["parentID"] if is_keypoint else key, shape))
    return grouped(shapes)


def _shape(region: dict[str, Any], where: Where) -> Annotation:
    """In fractions of the image. Rotations are worked out in pixels, where they keep a shape's angles."""
    names = {name for key, value in region.items() if key.endswith("labels") for name in value}
    if len(names) > 1:
        raise BadFile(f"a region has several labels: {', '.join(sorted(names))}. Keep one.")
    name, degrees = drawn.named(next(iter(names), None)), number(region.get("rotation") or 0)
    if "points" in region:
        return drawn.polygon(name, [[points_of(region["points"]) / 100]], where)
    if "rle" not in region and "x" not in region:
        raise BadFile(f'"{region.get("type")}" is not a shape that augforge knows. Redraw it as a polygon.')
    size = np.ones(2)
    if degrees or "rle" in region:
        size = np.array(checked_size(number(region["original_width"]), number(region["original_height"])))
    if "rle" in region:
        parts = mask_parts(decode_brush(region["rle"], *size))
        return drawn.polygon(name, [[ring / size for ring in part] for part in parts], where)

    def pair(*keys: str) -> np.ndarray:
        return np.asarray(size * [number(region[key]) for key in keys] / 100)

    start = pair("x", "y")
    if "radiusX" in region:
        points = drawn.ellipse_points(start.tolist(), pair("radiusX", "radiusY").tolist(), degrees)
        return drawn.polygon(name, [[points / size]], where)
    if "height" not in region:  # a keypoint's `width` is the size of its dot
        return drawn.line(name, start[None] / size, where)
    corners = rotated(rectangle([*start, *start + pair("width", "height")]), degrees, start.tolist())
    return drawn.rectangle(name, corners / size, where)
