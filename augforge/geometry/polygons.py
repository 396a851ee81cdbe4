"""Arrays of Shapely polygons, in pixel edges.

A polygon keeps the points that it was drawn with, even if its outline crosses itself. It is repaired only to be cut.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

Polygon = Any  # a Shapely Polygon or MultiPolygon
_AREAS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def from_parts(parts: Sequence[Sequence[ArrayLike]]) -> Polygon:
    """Each ring is a list of points, or of x and y in turn."""
    rings = [[np.reshape(ring, (-1, 2)) for ring in part] for part in parts]
    made = [shapely.Polygon(outline, holes) for outline, *holes in rings]
    return made[0] if len(made) == 1 else shapely.MultiPolygon(made)


def from_rings(rings: Sequence[np.ndarray]) -> Polygon:
    """From (N, 2) rings in any order. One that lies directly within an outline is its hole."""
    areas = repaired(np.array([shapely.Polygon(ring) for ring in rings]))
    tree, sizes = shapely.STRtree(areas), shapely.area(areas)
    parts: dict[int, list[np.ndarray]] = {}
    for index in np.argsort(-sizes, kind="stable").tolist():
        around = [each for each in tree.query(areas[index], "within").tolist() if sizes[each] > sizes[index]]
        parent = min(around, key=sizes.__getitem__, default=index)
        parts.setdefault(parent if parent in parts else index, []).append(rings[index])
    return from_parts(list(parts.values()))


def to_parts(polygon: Polygon) -> list[list[np.ndarray]]:
    """For each part, its outline and then its holes, as (N, 2) points. A ring does not repeat its first point."""
    if not isinstance(polygon, shapely.Polygon):
        return [rings for part in polygon.geoms for rings in to_parts(part)]
    rings = shapely.get_rings(polygon) if shapely.get_num_interior_rings(polygon) else [polygon]
    return [[shapely.get_coordinates(ring)[:-1] for ring in rings]]


def outlines(polygon: Polygon) -> list[np.ndarray]:
    """One ring for each part, for formats without holes. A slit of no width leads to each hole."""
    parts = to_parts(polygon)
    if any(len(part) > 1 for part in parts):  # a hole must run against its outline, whichever rule fills the ring
        parts = to_parts(shapely.orient_polygons(polygon))
    return [_bridged(outline, holes) for outline, *holes in parts]


def single_outline(polygon: Polygon) -> np.ndarray:
    """One ring for all parts, joined by bridges of no width."""
    if not isinstance(polygon, shapely.Polygon):
        polygon = shapely.orient_polygons(polygon)
    longest, *others = sorted(outlines(polygon), key=len, reverse=True)
    return _bridged(longest, others)


def _bridged(main: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """The main ring, with a detour round each other ring from where the two are nearest."""
    if not others:
        return main
    from scipy.spatial import KDTree

    tree, places, detours = KDTree(main), [], []
    for ring in others:
        distances, nearest = tree.query(ring)
        start = int(distances.argmin())
        detours.append(np.vstack([main[nearest[start]], ring[start:], ring[: start + 1]]))
        places += [nearest[start]] * len(detours[-1])
    return np.insert(main, places, np.vstack(detours), axis=0)


def repaired(polygons: np.ndarray) -> np.ndarray:
    result, faulty = polygons.copy(), ~shapely.is_valid(polygons)
    result[faulty] = shapely.make_valid(polygons[faulty], method="structure", keep_collapsed=False)
    return result


def within(polygons: np.ndarray, xyxy: ArrayLike, slack: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The part of each polygon in one box, or in a box of its own, and that part's share of its area."""
    bounds = shapely.bounds(polygons)
    boxes = np.broadcast_to(xyxy, bounds.shape)
    crosses = ((bounds - boxes) * (-1, -1, 1, 1) > slack).any(axis=1)
    if not crosses.any():
        return polygons, np.ones(len(polygons))
    return cut(polygons, crosses, shapely.intersection, shapely.box(*boxes[crosses].T))


def cut(polygons: np.ndarray, which: np.ndarray, operation: Any, by: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Intersect or subtract. Returns all the polygons, and the share of each one's area that is left."""
    result, share, whole = polygons.copy(), np.ones(len(polygons)), repaired(polygons[which])
    left = operation(whole, by)
    mixed = ~np.isin(shapely.get_type_id(left), _AREAS)
    left[mixed] = shapely.buffer(left[mixed], 0)  # drops the lines and points where the two only touch
    result[which], share[which] = left, np.minimum(shapely.area(left) / np.maximum(shapely.area(whole), 1e-12), 1)
    return result, share
