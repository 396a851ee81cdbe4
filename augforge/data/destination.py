"""Write a set of files into a folder without ever touching one that augforge did not make."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from augforge.data.lock import lock_within
from augforge.data.occupied import EXPORT_MARK, refuse_other_dataset
from augforge.errors import UserError
from augforge.seeds import digest
from augforge.storage import write_json


class Destination:
    """Files are staged first, so a refusal or a fault leaves the folder as it was."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.staging = folder / EXPORT_MARK / "staging"
        self.ledger = folder / EXPORT_MARK / "files.json"
        self.known: dict[str, list[str]] = {}  # each file that we wrote, with the digests that it may have
        self.staged: dict[str, str] = {}

    def write(self, name: str, data: bytes) -> None:
        if Path(name).is_absolute() or ".." in Path(name).parts:  # a writer may have put a class name in it
            raise UserError(f'"{name}" would lie outside {self.folder}.')
        target = self.folder / name
        parents = [self.folder / each for each in Path(name).parents[:-1]]
        blocked = next((each for each in parents if each.is_symlink() or each.is_file()), None)
        if blocked or ((target.exists() or target.is_symlink()) and not self._is_ours(name)):
            raise UserError(f"{blocked or target} was not made by augforge, or was changed since. Choose another --to.")
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).write_bytes(data)
        self.staged[name] = digest(data)

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        inside = path.resolve() == self.folder.resolve() / name  # no link and no "..", whatever the ledger says
        return name in self.known and inside and path.is_file() and digest(path.read_bytes()) in self.known[name]

    def _commit(self) -> None:
        stale = [name for name in self.known if name not in self.staged and self._is_ours(name)]
        # Old and new are both ours until the swap is over, in case it is cut short.
        both = {name: [*self.known.get(name, ()), new] for name, new in self.staged.items()}
        write_json(self.ledger, self.known | both)
        for name in stale:
            (self.folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.folder / parent).rmdir()
        for name in self.staged:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.folder / name)
        write_json(self.ledger, {name: [new] for name, new in self.staged.items()})


@contextmanager
def writing_to(folder: Path) -> Iterator[Destination]:
    destination, existed = Destination(folder), folder.exists()
    lock = lock_within(folder / EXPORT_MARK, "--to")
    try:
        with lock:
            if destination.ledger.is_file():
                destination.known = json.loads(destination.ledger.read_bytes())
            refuse_other_dataset(folder, destination.known)
            try:
                yield destination
                destination._commit()
            finally:
                shutil.rmtree(destination.staging, ignore_errors=True)
    finally:
        if not destination.ledger.exists():
            shutil.rmtree(folder / EXPORT_MARK, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    folder.rmdir()
