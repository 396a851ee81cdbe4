"""Put together what tools store as separate shapes: an object's box, its polygon's parts, and its keypoints."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.records import Annotation, Entry
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import VISIBLE


def _is_point(shape: Annotation) -> bool:
    return shape.line is not None and len(shape.line) == 1 and shape.keypoints is None


def _attach(point: Annotation, owner: Annotation) -> None:
    if point.name in (keypoints := owner.keypoints or {}):
        raise BadFile(f'one "{owner.name}" has two keypoints called "{point.name}". Group each with its own object.')
    owner.keypoints = keypoints | {point.name: (*point.values[:2], VISIBLE)}


def grouped(shapes: Sequence[tuple[Hashable, Annotation]]) -> list[Annotation]:
    """One image's objects, from its shapes and the group that each is in, if any."""
    groups = defaultdict(list)
    for index, (group, shape) in enumerate(shapes):
        groups[(group, None) if group is not None else (None, index)].append(shape)
    return [each for members in groups.values() for each in _objects(members)]


def _objects(members: list[Annotation]) -> list[Annotation]:
    by_name = defaultdict(list)
    for shape in members:
        if not _is_point(shape):
            by_name[shape.name].append(shape)
    objects = [each for namesakes in by_name.values() for each in _merged(namesakes)]
    if len(objects) != 1 or objects[0].line is not None:
        return objects + list(filter(_is_point, members))
    for point in filter(_is_point, members):
        _attach(point, objects[0])
    return objects


def _merged(shapes: list[Annotation]) -> list[Annotation]:
    """Shapes of one class in one group are one object, unless there are several boxes or skeletons."""
    outlines = [each for each in shapes if each.polygon and not each.oriented]
    posed = [each for each in shapes if each.keypoints is not None]
    boxes = [each for each in shapes if each.keypoints is None and (each.oriented or not each.polygon)]
    if len(shapes) == 1 or len(boxes) > 1 or len(posed) > 1 or any(each.line is not None for each in boxes):
        return shapes
    merged = replace((boxes or outlines)[0], keypoints=posed[0].keypoints if posed else None)
    if outlines:
        corners = np.array([each.values for each in outlines])
        if not boxes or merged.oriented:
            merged.values = *corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist()
        merged.polygon, merged.oriented = [part for each in outlines for part in each.polygon or ()], False
    return [merged]


def adopt_points(entries: Sequence[Entry], options: DatasetOptions, problems: Problems) -> None:
    """Points in no group are keypoints, if all of their name lie in an object's box and no object has that name."""
    if options.point_size:
        return
    found, objects = [], set()
    for entry in entries:
        owners = [each for each in entry.annotations or () if not _is_point(each)]
        boxes = np.reshape([each.values for each in owners], (-1, 4))
        objects |= {each.name for each in owners}
        for point in filter(_is_point, entry.annotations or ()):
            holding = ((boxes[:, :2] <= point.values[:2]) & (boxes[:, 2:] >= point.values[:2])).all(axis=1)
            found.append((entry, point, [owners[index] for index in np.flatnonzero(holding)]))
    objects |= {point.name for _, point, holders in found if not holders}
    objects |= {name for name, new in options.classes.items() if new is None}
    adopted = set()
    for entry, point, holders in (each for each in found if each[1].name not in objects):
        adopted.add(id(point))
        try:
            if len(holders) > 1:
                raise BadFile(f'the keypoint "{point.name}" lies in several boxes. Group it with its object.')
            _attach(point, holders[0])
        except BadFile as error:
            entry.fail(problems, "bad_label", point.where, str(error))
    for entry in entries:
        entry.annotations = entry.annotations and [each for each in entry.annotations if id(each) not in adopted]
