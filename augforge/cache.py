"""The cache. Several runs may share it, and an entry that is not whole is made again."""

import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from augforge.storage import appearing, remove, write_json

KINDS = {
    "archives": "unpacked zips",
    "classifier": "the classifier check's predictions",
    "demo": "the demo scenes",
    "features": "features of images",
    "fits": "what steps learnt",
    "fitting": "checkpoints of unfinished fits",
    "hub": "weights from the Hub",
    "mongodb": "FiftyOne's database",
    "tmp": "files of running or killed commands",
    "ultralytics": "Ultralytics' settings",
    "views": "images for FiftyOne",
    "weights": "other weights",
    "yolo": "trained detectors",
}
# It says that augforge made the folder, and backup tools know to skip what has it.
TAG, TAG_TEXT = "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# Made by augforge.\n"


def cache_root() -> Path:
    return Path(os.environ.get("AUGFORGE_CACHE") or user_cache_path("augforge")).expanduser().resolve()


def cache_dir(kind: str) -> Path:
    folder = cache_root() / kind
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / TAG).write_text(TAG_TEXT, encoding="utf-8")
    return folder.resolve()


def is_ours(kind: str) -> bool:
    """AUGFORGE_CACHE may name a folder that held a user's own `weights` or `tmp` already."""
    tag = cache_root() / kind / TAG
    return cache_root() == user_cache_path("augforge").resolve() or (tag.is_file() and tag.read_text() == TAG_TEXT)


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder for `key`, filled once however many processes ask."""
    folder = cache_dir(kind) / key
    if not is_whole(folder):
        from filelock import FileLock

        with FileLock(folder.with_name(f"{key}.lock")):
            if not is_whole(folder):
                remove(folder)
                with appearing(folder) as partial:
                    partial.mkdir()
                    fill(partial)
                    write_json(_sizes_file(folder), sizes_within(partial))
    return folder


def _sizes_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.sizes")


def sizes_within(folder: Path) -> dict[str, int]:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)  # noqa: PTH118
    return {path[len(str(folder)) + 1 :]: os.lstat(path).st_size for path in paths}


def is_whole(folder: Path) -> bool:
    """Whether a cached folder is there, and no file has changed in size since it was filled."""
    try:
        sizes = json.loads(_sizes_file(folder).read_bytes())
        return folder.is_dir() and sizes.items() <= sizes_within(folder).items()
    except (OSError, ValueError):
        return False


def holds_arrays(path: Path) -> bool:
    """Whether a cached .npy or .npz file is there, and whole."""
    import numpy as np

    try:
        with path.open("rb") as file:
            np.load(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return False
    return True
