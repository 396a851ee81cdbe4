"""Numbers as annotation files hold them, and images that no annotation names."""

import math
import re
from collections.abc import Iterable

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.records import Entry
from augforge.data.tree import BadFile, Tree
from augforge.errors import plural

# Field names, without case or punctuation.
CROWD = ("iscrowd", "crowd", "isgroupof", "groupof", "ignore")
ANGLE = ("rotation", "angle", "theta")


def plain(name: str) -> str:
    """`X_Min`, `x min` and `xmin (px)` are one name."""
    return re.sub(r"\(.*\)|[\W_]", "", name.casefold())


def number(value: object) -> float:
    """A decimal comma is accepted: where this is called, a comma can no longer be a separator."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        raise BadFile(
            "a value is missing." if value in (None, "") else f'"{str(value)[:40]}" is not a number.'
        ) from None


def is_set(flag: object) -> bool:
    """A yes or no, as JSON, XML and spreadsheets write it. Open Images writes -1 for "not known"."""
    text = str(flag).strip().lower()
    if text in ("true", "yes", "y", "t", "false", "no", "n", "f", "none", ""):
        return text.startswith(("t", "y"))
    return number(text) > 0


def degrees(angle: object, unit: str | None) -> float:
    """A box's rotation. Nothing in a file says which unit it is in, so any but 0 needs the `rotation` option."""
    if unit == "ignore" or angle in (None, ""):
        return 0.0
    try:
        value = number(angle)
    except BadFile:  # a word, such as "left", describes the object and not its box
        return 0.0
    if not math.isfinite(value):
        raise BadFile("the box's rotation is not a finite number.")
    if value and not unit:
        raise BadFile(
            f"the box has a rotation of {value:g}. Set `rotation` under `data:` to degrees or radians, "
            "or to ignore if the box already holds the rotated object."
        )
    return math.degrees(value) if unit == "radians" else value


def declared_size(width: object, height: object) -> tuple[float, float] | None:
    """None where a tool left the size out or wrote 0."""
    try:
        size = number(width), number(height)
    except BadFile:
        return None
    return size if all(0 < side < 1e9 for side in size) else None


def sorted_names(names: Iterable[str]) -> list[str]:
    """Classes for a format that gives no order: numbers by value, then the rest by the alphabet."""
    return sorted(set(names), key=lambda name: (0, len(name), name) if name.isdigit() else (1, 0, name))


def mark_unlabelled(
    entries: list[Entry], tree: Tree, options: DatasetOptions, problems: Problems, convention: str = "unknown"
) -> list[Entry]:
    """Mark images without annotations as backgrounds or as not annotated, and note which was chosen."""
    background = (options.unlabelled or convention) == "background"
    for entry in entries:
        entry.annotations = [] if background else None
    if entries:
        taken, other = ("backgrounds", "unknown") if background else ("not annotated", "background")
        hint = "" if options.unlabelled else f" `unlabelled: {other}` changes that."
        message = f"no labels for {plural(len(entries), 'image')}, such as {entries[0].id}; taken as {taken}.{hint}"
        problems.note("no_labels", tree.where(), message)
    return entries
