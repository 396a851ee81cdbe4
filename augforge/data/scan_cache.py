"""What decoding and comparing images has shown, kept by their content, so that reading them again only hashes."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

import cv2
import numpy as np
import pi_heif
import PIL

from augforge.code_digest import module_digest
from augforge.result_store import ResultStore
from augforge.seeds import fingerprint

# Reading a dataset must not need a cache that can be written to. A damaged header can give any of these too.
UNUSABLE = (OSError, sqlite3.Error, UnicodeDecodeError)

Remembered = Callable[[str, Callable[[], bytes]], bytes]


@contextmanager
def remembering(module: str) -> Iterator[Remembered]:
    """A function of a key and of how to compute its result, for work that the code of `module` does."""
    store = None
    made: dict[str, bytes] = {}
    get: Callable[[str], bytes | None] = made.get

    def remembered(key: str, compute: Callable[[], bytes]) -> bytes:
        with suppress(*UNUSABLE):
            if known := get(key):
                return known
        made[key] = compute()
        return made[key]

    with ExitStack() as stack:
        with suppress(*UNUSABLE):
            store = ResultStore(_store_name(module), "scans")
            get = stack.enter_context(store.reader())
        yield remembered
    if store and made:
        with suppress(*UNUSABLE):
            store.put(made.items())


@cache
def _store_name(module: str) -> str:
    versions = [each.__version__ for each in (cv2, np, pi_heif, PIL)]
    return f"{module.rpartition('.')[2]}-{fingerprint(module_digest(module), versions)}"
