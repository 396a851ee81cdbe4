"""Many small results of one model or function, in one file of the cache."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from augforge.cache import cache_dir

DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class ResultStore:
    """Bytes by key, such as an image's digest. `name` must change with all that they depend on.

    Several processes may use it at once. A damaged result counts as missing.
    """

    def __init__(self, name: str, kind: str = "features") -> None:
        self.path = cache_dir(kind) / f"{name}.sqlite"

    def get(self, key: str) -> bytes | None:
        with self.reader() as get:
            return get(key)

    @contextmanager
    def reader(self) -> Iterator[Callable[[str], bytes | None]]:
        """`get` for many keys in one thread. Opening the file takes far longer than a look-up."""
        with closing(self._opened()) as store:
            yield partial(self._get, store)

    def put(self, results: Iterable[tuple[str, bytes]]) -> None:
        rows = ((key, value, _checksum(key, value)) for key, value in results)
        with closing(self._opened()) as store, self._dropped_if_damaged(), store:
            store.executemany("INSERT OR REPLACE INTO checked VALUES (?, ?, ?)", rows)

    def _get(self, store: sqlite3.Connection, key: str) -> bytes | None:
        with self._dropped_if_damaged():
            query = "SELECT CAST(value AS BLOB), checksum FROM checked WHERE key = ?"
            for value, checksum in store.execute(query, [key]).fetchall():
                if value is not None and checksum == _checksum(key, value):
                    return bytes(value)
        return None

    def _opened(self) -> sqlite3.Connection:
        store = sqlite3.connect(self.path, timeout=600)
        with self._dropped_if_damaged():
            store.execute("PRAGMA synchronous = OFF")
            store.execute("CREATE TABLE IF NOT EXISTS checked (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)")
            return store
        store.close()
        return self._opened()

    @contextmanager
    def _dropped_if_damaged(self) -> Iterator[None]:
        """SQLite notices a broken page only when it reads that page. The store then starts again."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in DAMAGE:
                raise
            self.path.unlink(missing_ok=True)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
