"""The cache. Several runs may share it, and an entry that is not whole is made again."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from augforge.storage import atomic_write, remove, write_json

KINDS = {
    "archives": "unpacked zips and downloads",
    "classifier": "the classifier check's predictions",
    "demo": "the demo scenes",
    "features": "features of images, and teachers' detections",
    "fits": "what steps learnt",
    "fitting": "checkpoints of unfinished fits",
    "frames": "frames of the videos that branches start from",
    "hub": "weights from the Hub",
    "mongodb": "FiftyOne's database",
    "plugins": "what other packages keep",
    "scans": "sizes, thumbnails and near-duplicates of images",
    "served": "rows that augforge.transform serves from a run",
    "tiles": "tiles cut from frames",
    "tmp": "files of running or killed commands",
    "ultralytics": "Ultralytics' settings",
    "views": "images for FiftyOne",
    "weights": "other weights",
    "yolo": "trained detectors, and their detections",
}
# It says that augforge made the folder, and backup tools know to skip what has it.
TAG, TAG_TEXT = "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# Made by augforge.\n"


def cache_root() -> Path:
    return Path(os.environ.get("AUGFORGE_CACHE") or user_cache_path("augforge")).expanduser().resolve()


def cache_dir(kind: str) -> Path:
    folder = cache_root() / kind
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            with atomic_write(folder) as partial:  # never without its tag, even on a full disk
                partial.mkdir()
                (partial / TAG).write_text(TAG_TEXT, encoding="utf-8")
        except OSError:
            if not folder.is_dir():  # or another process was first
                raise
    return folder.resolve()


def is_ours(kind: str) -> bool:
    """AUGFORGE_CACHE may name a folder that held a user's own `weights` or `tmp` already."""
    tag = cache_root() / kind / TAG
    # A tag that a full disk left empty counts too.
    tagged = tag.is_file() and TAG_TEXT.encode().startswith(tag.read_bytes())
    return tagged or cache_root() == user_cache_path("augforge").resolve()


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder for `key`."""
    return fill_once(cache_dir(kind) / key, fill)


def fill_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fills the folder unless it is whole, once however many processes ask."""
    if not is_whole(folder):
        from filelock import FileLock

        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not is_whole(folder):
                remove(folder)
                with atomic_write(folder) as partial:
                    partial.mkdir()
                    fill(partial)
                    write_json(_checksums_file(folder), _checksums(partial))
    return folder


def is_whole(folder: Path) -> bool:
    """Whether a cached folder is there, and no file has changed since it was filled."""
    try:
        expected = json.loads(_checksums_file(folder).read_bytes())
        return folder.is_dir() and expected.items() <= _checksums(folder).items()
    except OSError, ValueError:
        return False


def files_within(folder: Path) -> dict[str, os.stat_result]:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)  # noqa: PTH118
    return {path[len(str(folder)) + 1 :]: os.lstat(path) for path in paths}


def _checksums_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.checksums")


def _checksums(folder: Path) -> dict[str, str]:
    files = files_within(folder)
    if folder.parent.name == "archives":  # too large to read twice on every command
        return {name: f"{each.st_size} bytes at {each.st_mtime_ns}" for name, each in files.items()}
    return {name: file_digest(folder / name) for name in files}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
