"""Augment a small detection dataset, keep its boxes right, and score the result."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from augforge.version import __version__

if TYPE_CHECKING:
    from augforge.api import Run, run
    from augforge.errors import AugforgeError, UserError
    from augforge.picking.pick import pick

__all__ = ["AugforgeError", "Run", "UserError", "__version__", "pick", "run"]

# The Hugging Face libraries read these on import, and workers inherit them.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

_HOMES = {"run": "api", "Run": "api", "pick": "picking.pick", "AugforgeError": "errors", "UserError": "errors"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `augforge --help` loads next to nothing.
    if name not in _HOMES:
        raise AttributeError(f"module 'augforge' has no attribute {name!r}")
    return getattr(import_module(f"augforge.{_HOMES[name]}"), name)
