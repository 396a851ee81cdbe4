"""Refuse to export where the export would mix with other data, or hide it."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from augforge.data.tree import RUN_MARK, is_clutter, split_of_folder
from augforge.errors import UserError
from augforge.images import SUFFIXES

EXPORT_MARK = ".augforge-export"
_TABLES = (".parquet", ".arrow", ".names")
_CLASS_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
# What gives a file of labels away, among others with its suffix.
_LABELS = {
    ".txt": rb"\A\s*\d+( +[-\d.e]+){4,}\s*$",
    ".xml": rb"<annotations?[\s>]",
    ".json": rb'"(annotations|categories|images|shapes|bbox)"\s*:',
    ".jsonl": rb'"(file_name|bbox)"\s*:',
    ".csv": rb"\A[^\n]*(file_?name|x_?min|bbox)",
    ".yaml": rb"^\W*(names|nc)\W*:",
    ".yml": rb"^\W*(names|nc)\W*:",
}


def refuse_other_dataset(folder: Path, exported: Container[str]) -> None:
    """`exported` names the files of an earlier export to this folder, which the new one replaces."""
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        # Ultralytics, started in an export, keeps its plots and predictions in runs/.
        if name not in exported and not (exported and name.startswith("runs/")) and _is_data(path):
            raise UserError(
                f"{folder} holds another dataset's files, such as {name}, and the two would mix. "
                "Choose a new or empty folder for --to."
            )


def refuse_inside_source(folder: Path, data: Path) -> None:
    """`data` is the folder or file that is being exported."""
    root = _root(data)
    if folder.resolve().is_relative_to(root):
        raise UserError(f"{folder} is inside the data, {root}. Choose a --to outside it.")
    _refuse_around(folder, root)


def refuse_among_source_files(folder: Path, run: Path, data: Path) -> None:
    """`data` is what the exported `run` was built from. A run may lie in that folder, and its export too.

    augforge's readers pass over an export's folder whole, so it may hold nothing of the user's. Other tools do
    not, so it may not lie among the images or labels either.
    """
    root, target = _root(data), folder.resolve()
    _refuse_around(folder, root)
    if not target.is_relative_to(root) or (target / EXPORT_MARK).is_dir():
        return
    start = run.parent if target.parent == run.parent else root
    parts = target.relative_to(start).parts
    if (
        any(_files(target))
        or any(split_of_folder(part) or part.lower() in ("images", "labels") for part in parts)
        or any(map(_is_data, _files(start / parts[0], (RUN_MARK, EXPORT_MARK))))
    ):
        raise UserError(f"{folder} is among the files of the run's data, {root}. Choose a new folder for --to.")


def _root(data: Path) -> Path:
    return data.parent if data.suffix in (".yaml", ".yml") else data


def _refuse_around(folder: Path, root: Path) -> None:
    """Even if the data is an earlier export, whose files would otherwise be replaced."""
    if root.is_dir() and root.is_relative_to(folder.resolve()):
        raise UserError(f"{folder} holds the source data, {root}. Choose a new folder for --to.")


def _files(folder: Path, skipping: tuple[str, ...] = ()) -> Iterator[Path]:
    """Every file below a folder, but for those in a folder that holds one of `skipping`."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or any(name in folders or name in files for name in skipping):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        yield from (Path(parent, name) for name in sorted(files) if not is_clutter(name))


def _is_data(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in (*SUFFIXES, *_TABLES) or path.name.lower() in _CLASS_LISTS:
        return True
    if suffix not in _LABELS or not path.is_file():
        return False
    if suffix == ".txt" and any(part.lower() in ("labels", "imagesets") for part in path.parts[-3:-1]):
        return True
    with path.open("rb") as stream:
        return re.search(_LABELS[suffix], stream.read(1 << 16), re.M | re.I) is not None
