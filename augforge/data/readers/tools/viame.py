"""VIAME CSV: nine fixed columns, then pairs of class and confidence, then attributes such as `(poly) x y ...`."""

import re
from collections import Counter
from itertools import dropwhile

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.shape_values import bounds_of, or_only_its_box, points_of
from augforge.data.readers.tools.collector import Collector, required_files
from augforge.data.readers.tools.rows import rows_of
from augforge.data.readers.values import number
from augforge.data.records import Annotation, Keypoints, Parts, Reading
from augforge.data.tree import BadFile, Tree
from augforge.errors import UserError
from augforge.geometry.keypoints import VISIBLE

FIXED = 9
_ATTRIBUTE = re.compile(r"\(([+a-z-]+)\) *(.*)", re.S)


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "VIAME", ".csv", ".tsv"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    rows = [(file, *row) for file in required_files(tree, "VIAME", ".csv", ".tsv") for row in _rows(tree, file)]
    found = Collector(tree, options, problems, [(cells[1], file) for file, _, cells in rows])
    for file, line, cells in rows:
        if not cells[1] or re.fullmatch(r"[\d:.]+:[\d.]+", cells[1]):
            raise UserError(
                f"{tree.where(file, line)}: the row names no image in its second column, as in an export from video. "
                "Export the frames as images, with their names."
            )
        if entry := found.entry(cells[1], file, where := tree.where(file, line)):
            with found.blaming(entry, where):
                entry.add(_annotation(cells, where, found.left, problems))
    return found.reading()


def _rows(tree: Tree, file: str) -> list[tuple[int, list[str]]]:
    rows = rows_of(tree, file, r'^[ "]*\d+[ "]*([,;\t|])')
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    rows = list(dropwhile(lambda row: not any(row[1][3:]), rows))  # a title
    return [(line, cells + [""] * (FIXED - len(cells))) for line, cells in rows]


def _annotation(cells: list[str], where: Where, left: Counter[str], problems: Problems) -> Annotation:
    box, rest = tuple(map(number, cells[3:7])), list(filter(None, cells[FIXED:]))
    pairs = [cell for cell in rest if not _ATTRIBUTE.match(cell)]
    if not pairs or len(pairs) % 2:
        raise BadFile("expected a class and its confidence after the ninth column.")
    confidence, name = max(zip(map(number, pairs[1::2]), pairs[::2], strict=True), key=lambda pair: pair[0])
    annotation = Annotation(name, box, where, score=confidence if 0 < confidence < 1 else None)
    parts: Parts = []
    with or_only_its_box(problems, where):
        keypoints: Keypoints = {}
        for kind, text in (match.groups() for match in map(_ATTRIBUTE.match, rest) if match):
            words = text.split()
            if kind == "kp":
                x, y = (number(word) for word in ["", "", *words][-2:])
                keypoints[" ".join(words[:-2])] = x, y, VISIBLE
            elif kind in ("poly", "+poly"):
                parts.append([points_of(_coordinates(words))])
            elif kind in ("hole", "-poly"):
                _add_hole(parts, _coordinates(words))
            else:
                left["mask files" if kind == "mask" else "attributes"] += 1
        annotation.polygon, annotation.keypoints = parts or None, keypoints or None
    return annotation


def _coordinates(words: list[str]) -> list[str]:
    """DIVE may put a polygon's key before them."""
    return words[1:] if words and words[0][0].isalpha() else words


def _add_hole(parts: Parts, values: list[str]) -> None:
    """To the latest outline whose box holds it."""
    left, top, right, bottom = bounds_of([[hole := points_of(values)]])
    for part in reversed(parts):
        x1, y1, x2, y2 = bounds_of([part])
        if x1 <= left and y1 <= top and right <= x2 and bottom <= y2:
            part.append(hole)
            return
    raise BadFile("a hole lies in no polygon.")
