"""Many small results of one model, in one file of the cache."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from augforge.cache import cache_dir


class ResultStore:
    """Bytes by key, such as an image's digest. `name` must change with all that they depend on.

    Several processes may use it at once.
    """

    def __init__(self, name: str) -> None:
        self.path = cache_dir("features") / f"{name}.sqlite"

    def get(self, key: str) -> bytes | None:
        with closing(self._opened()) as store:
            rows = store.execute("SELECT value FROM results WHERE key = ?", [key]).fetchall()
        return rows[0][0] if rows else None

    def put(self, results: Iterable[tuple[str, bytes]]) -> None:
        with closing(self._opened()) as store, store:
            store.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", results)

    def _opened(self) -> sqlite3.Connection:
        """SQLite notices a truncated file at its first read, and the store then starts again."""
        store = sqlite3.connect(self.path, timeout=600)
        try:
            store.execute("PRAGMA synchronous = OFF")
            store.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB)")
        except sqlite3.DatabaseError as error:
            store.close()
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            self.path.unlink(missing_ok=True)
            return self._opened()
        return store
