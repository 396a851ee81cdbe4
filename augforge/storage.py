"""Writes that appear whole or not at all."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A temporary name for a file or folder that is renamed to `path` if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """What a kill left of `atomic_write`. Only for a folder that nothing else is writing to."""
    for path in folder.glob(".*"):
        if PARTIAL.fullmatch(path.name):
            remove(path)


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network drives have no hard links
        shutil.copy2(source, target)


def copy_into(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True)
