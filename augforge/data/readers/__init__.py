"""One reader for each format, and the choice among them."""

from collections.abc import Callable
from contextlib import suppress

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import coco, darknet, folders, huggingface, imagefolder, table, unread, voc, yolo
from augforge.data.records import Mark, Reading
from augforge.data.tree import Tree
from augforge.errors import UserError

__all__ = ["READERS", "check_unread", "huggingface", "read", "yolo"]

READERS: dict[str, Callable[[Tree, DatasetOptions, Problems], Reading]] = {
    "huggingface": huggingface.read,
    "imagefolder": imagefolder.read,
    "yolo": yolo.read,
    "darknet": darknet.read,
    "coco": coco.read,
    "voc": voc.read,
    "csv": table.read,
    "classes": folders.read_classes,
    "images": folders.read_images,
}
_ANNOTATED = {
    "imagefolder": imagefolder.detect,
    "yolo": yolo.detect,
    "darknet": darknet.detect,
    "coco": coco.detect,
    "voc": voc.detect,
    "csv": table.detect,
}


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> tuple[str, Reading]:
    """The format's name and all that its reader found."""
    chosen, *others = [options.format] if options.format else _detect(tree)
    reading = READERS[chosen](tree, options, problems)
    for other in others:
        _compare(tree, chosen, reading, other, options, problems)
    if chosen != "huggingface" and options.format not in ("images", "classes"):
        check_unread(tree, chosen, reading, problems)
    return chosen, reading


def check_unread(tree: Tree, chosen: str, reading: Reading, problems: Problems) -> None:
    """Folders such as `video1` and `video2` pass for classes, so those do not count as labels here."""
    has_labels = any(entry.marks or entry.label or entry.faulty for entry in reading.entries)
    unread.check(tree, has_labels and chosen != "classes", problems)


def _detect(tree: Tree) -> list[str]:
    """The formats that the dataset holds, the likeliest first."""
    if huggingface.detect(tree):
        return ["huggingface"]
    if not tree.images:
        archives = tree.with_suffix(".zip", ".tar", ".gz", ".7z", ".rar")
        hint = f" Archives inside it, such as {archives[0]}, are not opened: unpack them first." if archives else ""
        if tree.own_datasets:
            hint = f" What augforge wrote there is read only if you name it, as in {tree.where(tree.own_datasets[0])}."
        raise UserError(f"{tree.name}: no images were found in it.{hint}")
    if not (found := [name for name, detects in _ANNOTATED.items() if detects(tree)]):
        return ["classes" if folders.detect_classes(tree) else "images"]
    return [name for name in found if (found[0], name) not in (("yolo", "darknet"), ("imagefolder", "csv"))]


def _compare(
    tree: Tree, chosen: str, reading: Reading, other: str, options: DatasetOptions, problems: Problems
) -> None:
    """Labels in a second format must be a conversion of the first, and not a later or an earlier version."""
    second, already_read = Reading([]), set(tree.read)
    with suppress(UserError):
        second = READERS[other](tree, options.model_copy(update={"unlabelled": None}), Problems())
    if not any(entry.marks for entry in second.entries):
        tree.read = already_read
        return
    counts = {entry.path: _count(entry.marks) for entry in reading.entries if not entry.faulty}
    for entry in second.entries:
        if entry.marks and not entry.faulty and counts.get(entry.path) not in (None, _count(entry.marks)):
            raise UserError(
                f"{tree.name}: its {chosen} and {other} labels disagree about {entry.id}. "
                f"Name the right ones under `data:`, with `format: {chosen}` or `format: {other}`."
            )
    message = f"read as {chosen}, though it also holds {other} labels. `format:` chooses."
    problems.note("several_formats", tree.where(), message)


def _count(marks: list[Mark] | None) -> int:
    """Not every format can hold a crowd region."""
    return sum(not mark.crowd for mark in marks or ())
