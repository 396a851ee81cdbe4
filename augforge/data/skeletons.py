"""One list of keypoints for a whole dataset, and their mirror images."""

from collections.abc import Sequence

from augforge.data.options import DatasetOptions
from augforge.data.records import Reading
from augforge.errors import UserError
from augforge.geometry.keypoints import Skeleton, flip_idx_by_names


def skeleton_of(reading: Reading, options: DatasetOptions) -> Skeleton | None:
    """The keypoints that its files declare, and then any others that it uses. Classes share those of one name."""
    used = [name for entry in reading.entries for each in entry.annotations or () for name in each.keypoints or ()]
    if not used or options.task == "detect":
        return None
    declared = reading.skeleton or Skeleton(())
    names = (*declared.names, *sorted(set(used).difference(declared.names), key=_counting_order))
    stated = declared.flip_idx if names == declared.names else None
    try:
        return Skeleton(names, tuple(options.flip_idx or ()) or stated or flip_idx_by_names(names), declared.edges)
    except ValueError as error:
        raise UserError(f"data.flip_idx: {error} The keypoints are: {', '.join(names)}.") from error


def _counting_order(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789"), len(name), name


def joined(skeletons: Sequence[Skeleton]) -> Skeleton | None:
    """For several classes' keypoints, or several files'."""
    if len(set(skeletons)) < 2:
        return next(iter(skeletons), None)
    names = tuple(dict.fromkeys(name for each in skeletons for name in each.names))
    edges = (
        (names.index(each.names[start]), names.index(each.names[end]))
        for each in skeletons
        for start, end in each.edges
    )
    return Skeleton(names, None, tuple(dict.fromkeys(edges)))


def share_skeleton(readings: Sequence[tuple[str, Reading]]) -> None:
    """Splits from several datasets are matched by their keypoints' names, as they are by their classes'."""
    posed = [(name, reading, reading.skeleton) for name, reading in readings if reading.skeleton]
    for name, reading, own in posed[1:]:
        first, _, common = posed[0]
        if set(own.names) != set(common.names):
            raise UserError(
                f"{name} and {first} have different keypoints: {', '.join(own.names)} against "
                f"{', '.join(common.names)}. To keep only the boxes, set `task: detect` for each."
            )
        reading.skeleton = common
