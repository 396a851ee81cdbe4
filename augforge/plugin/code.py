"""A digest of a plugin's code, so that editing it outdates what it made."""

import sys
from pathlib import Path
from weakref import WeakKeyDictionary

import cloudpickle

from augforge.errors import OptionError
from augforge.seeds import digest, fingerprint

_first_seen: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def code_digest(plugin: type) -> str:
    package = plugin.__module__.partition(".")[0]
    module = sys.modules.get(package)
    files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    files = files or [Path(file) for file in [getattr(module, "__file__", None)] if file]
    if package == "__main__" or "<locals>" in plugin.__qualname__ or not files:
        # From a notebook: no file holds it. This covers the globals that it reads, and lasts for one process.
        return digest(cloudpickle.dumps(plugin))
    on_disk = fingerprint([digest(file.read_bytes()) for file in files])
    if _first_seen.setdefault(plugin, on_disk) != on_disk:  # the old code would run under the new digest
        raise OptionError(f"{package} was edited after it was imported. Restart Python, or reload it.")
    return on_disk
