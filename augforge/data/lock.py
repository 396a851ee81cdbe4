"""One augforge at a time writes to a folder."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from augforge.errors import UserError


def lock_within(private: Path, flag: str) -> AbstractContextManager[Any]:
    """A held lock on the folder above `private`, which the user named with `flag`."""
    try:
        private.mkdir(parents=True, exist_ok=True)
        return FileLock(private / "lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"another augforge is writing to {private.parent}. Wait, or choose another {flag}.") from error
    except OSError as error:
        raise UserError(f"cannot write to {private.parent} ({error.strerror}). Choose another {flag}.") from error
