"""BIIGLE's CSV report of image annotations: a row for each label of each annotation."""

import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.shape_values import points_of
from augforge.data.readers.tools import drawn
from augforge.data.readers.tools.collector import Collector, required_files
from augforge.data.readers.tools.rows import rows_of
from augforge.data.readers.values import declared_size, plain
from augforge.data.records import Annotation, Reading
from augforge.data.tree import BadFile, Tree
from augforge.errors import UserError

NEEDED = ("label_name", "filename", "shape_name", "points")


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "BIIGLE", ".csv", ".tsv"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    rows = [(file, *row) for file in required_files(tree, "BIIGLE", ".csv", ".tsv") for row in _rows(tree, file)]
    found = Collector(tree, options, problems, [(row["filename"], file) for file, _, row in rows])
    labels: dict[tuple[str, ...], str] = {}  # of each annotation so far, after `classes`
    for file, line, row in rows:
        if not (entry := found.entry(row["filename"], file, where := tree.where(file, line))):
            continue
        with suppress(ValueError, KeyError, TypeError):
            attributes = json.loads(row["attributes"])
            entry.declared = declared_size(attributes["width"], attributes["height"])
        with found.blaming(entry, where):
            name, kind = drawn.named(row["labelname"]), plain(row["shapename"])
            if kind == "wholeframe":
                found.tags[entry.path].add(name)
                continue
            key = file, entry.path, row.get("annotationid") or row["points"]
            if (new := options.classes.get(name, options.classes.get("*", name))) is not None:
                if labels.get(key, new) != new:
                    raise BadFile(
                        f'one annotation is both "{labels[key]}" and "{new}". Under `data:`, merge the two or drop '
                        "one with `classes`."
                    )
                labels[key] = new
            entry.add(_annotation(name, kind, row["points"], where))
    return found.reading()


def _rows(tree: Tree, file: str) -> Iterator[tuple[int, dict[str, str]]]:
    header: list[str] = []
    for line, cells in rows_of(tree, file, r'([,;\t|])[ "]*(?:points|label.?name)'):
        names = list(map(plain, cells[:40]))
        if "videoannotationlabelid" in names:
            raise UserError(f"{tree.where(file)}: it is a report of video annotations. Export image annotations.")
        if "annotationlabelid" in names:
            if missing := [name for name in NEEDED if plain(name) not in names]:
                raise UserError(f"{tree.where(file, line)}: this BIIGLE report has no column {missing[0]}.")
            header = names
        elif header:
            yield line, dict(zip(header, cells + [""] * len(header), strict=False))


def _annotation(name: str, kind: str, text: str, where: Where) -> Annotation:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadFile(f'`points` must be a list of numbers, not "{text[:40]}".') from error
    if kind == "circle":
        x, y, radius = values
        return drawn.polygon(name, [[drawn.ellipse_points((x, y), (radius, radius))]], where)
    points = points_of(values)
    match kind:
        case "rectangle":
            return drawn.rectangle(name, points, where)
        case "polygon":
            return drawn.polygon(name, [[points]], where)
        case "ellipse":  # the ends of its two axes, in turn round it
            axes = (drawn.counted(points, 4, "an ellipse")[:2] - points[2:]) / 2
            return drawn.polygon(name, [[drawn.ellipse_points((0, 0), (1, 1)) @ axes + np.mean(points, axis=0)]], where)
        case "point" | "linestring":
            return drawn.line(name, points, where)
    raise BadFile(f'"{kind}" is not a shape that augforge knows. Redraw it as a polygon.')
