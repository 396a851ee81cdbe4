"""The cache folder, and writes that appear whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir(kind: str) -> Path:
    folder = Path(os.environ.get("AUGFORGE_CACHE") or user_cache_path("augforge")).expanduser() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """A temporary name for a file or folder that is renamed to `path` if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder for `key`, filled once however many processes ask."""
    folder = cache_dir(kind) / key
    if not folder.is_dir():
        from filelock import FileLock

        with FileLock(folder.with_name(f"{key}.lock")):
            if not folder.is_dir():
                with appearing(folder) as partial:
                    partial.mkdir()
                    fill(partial)
    return folder


def write_json(path: Path, value: object) -> None:
    with appearing(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network drives have no hard links
        shutil.copy2(source, target)
