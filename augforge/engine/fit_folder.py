"""A stored fit: its state, what it depends on, and a record of the images that it saw."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from augforge.cache import cache_dir, cached_folder
from augforge.data.duplicates import thumbnails
from augforge.data.records import Record, wholes
from augforge.errors import OptionError
from augforge.interfaces.training import TABLES_FILE
from augforge.progress import say
from augforge.seeds import digest, fingerprint
from augforge.storage import write_json

FIT_FORMAT = 2
STATE_FILE, SEEN_FILE, ABOUT_FILE = FILES = "state.safetensors", "seen.safetensors", "fit.json"
HISTORY = "history"
NAME_DIGITS = 12
UNCHECKED_LEAKS = "Leaks cannot be checked: a shared fit has no record of its images, which may include held-out ones."


def describe_fit(folder: Path, depends_on: Mapping[str, Any], seen: Sequence[Record]) -> None:
    seen = wholes(seen)
    save_file({"thumbnails": thumbnails(seen)}, folder / SEEN_FILE)
    about = {"format_version": FIT_FORMAT, **depends_on, "seen": [record.digest for record in seen]}
    if (tables := folder / HISTORY / TABLES_FILE).is_file():  # unlike the history, they go wherever the fit does
        about["tables"] = json.loads(tables.read_bytes())
        tables.unlink()
    write_json(folder / ABOUT_FILE, about)


def about_fit(fit: Path) -> dict[str, Any]:
    return dict(json.loads((fit / ABOUT_FILE).read_bytes()))


def is_shared(fit: Path) -> bool:
    """Whether it was saved without the record of its images."""
    return about_fit(fit)["seen"] is None


def tables_of(fit: Path) -> dict[str, list[dict[str, Any]]]:
    """What the step gave to `Training.table`, by title."""
    return dict(about_fit(fit).get("tables", {})) if (fit / ABOUT_FILE).is_file() else {}


def content_of(fit: Path) -> str:
    """Not its key: on other hardware, the same key gives other weights."""
    return fingerprint([digest((fit / file).read_bytes()) for file in FILES])


def is_intact(kept: Path) -> bool:
    """A run's copy of a fit is named after its content."""
    return all((kept / file).is_file() for file in FILES) and kept.name.endswith(content_of(kept)[:NAME_DIGITS])


def kept_fit(kept: Path, key: str) -> Path | None:
    """A run's own copy of a fit, which outlives the cache and moves with the run."""
    for about in sorted(kept.glob(f"[!.]*/{ABOUT_FILE}")):
        with suppress(ValueError, OSError):
            if about_fit(about.parent).get("key") == key and is_intact(about.parent):
                return about.parent
    return None


def seen_by(fits: Iterable[Path], known: Sequence[Record]) -> list[Record]:
    """Enough of each image that the fits saw to find its near-duplicates. Those in `known` are left out."""
    seen: dict[str, np.ndarray] = {}
    for folder in fits:
        digests = about_fit(folder)["seen"] or []
        seen |= zip(digests, load_file(folder / SEEN_FILE)["thumbnails"], strict=True)
    for record in wholes(known):
        seen.pop(record.digest, None)
    return [Record("", "", key, 0, 0, None, None, thumbnail) for key, thumbnail in seen.items()]


def readable_fit(folder: Path, name: str) -> dict[str, Any]:
    """Its description, once all its files have been read."""
    try:
        about = about_fit(folder)
        if about["format_version"] > FIT_FORMAT:
            raise OptionError(f"{name} was made by a later augforge. Upgrade to load it.", ("weights",))
        seen_by([folder], [])
        load_file(folder / STATE_FILE)
        return about | {"plugin": str(about["plugin"])}
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        message = f"{name} is not a whole fit ({error}). Give one of the folders under a run's fits/."
        raise OptionError(message, ("weights",)) from error


def adopt_fit(name: str, plugin: str) -> Path:
    """An earlier fit, copied into the cache and named by its content."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name)
    if (own := readable_fit(folder, name)["plugin"]) != plugin:
        raise OptionError(f"{name} is a fit of {own}, not of {plugin}.", ("weights",))
    if is_shared(folder):
        say(f"warning: {name}: {UNCHECKED_LEAKS}")

    def fill(copy: Path) -> None:
        for file in FILES:
            shutil.copyfile(folder / file, copy / file)

    return cached_folder("fits", content_of(folder), fill)


def _download(name: str) -> Path:
    # A mistyped path is not sent to the Hub.
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or Path(name).parent.is_dir():
        raise OptionError(f'no folder "{name}".', ("weights",))
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES), cache_dir=cache_dir("hub")))
    except Exception as error:
        raise OptionError(f'no folder "{name}", and the Hub gave none: {error}', ("weights",)) from error
