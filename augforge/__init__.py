"""Augment a small detection dataset, keep its boxes right, and score the result."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from augforge.version import __version__

if TYPE_CHECKING:
    from augforge.api import Run, inspect, plan, preview, run
    from augforge.boxes import Boxes
    from augforge.comparing import compare
    from augforge.errors import AugforgeError, UserError
    from augforge.online.building import transform
    from augforge.picking.pick import pick
    from augforge.pushing import push
    from augforge.sample import Sample

__all__ = [
    "AugforgeError",
    "Boxes",
    "Run",
    "Sample",
    "UserError",
    "__version__",
    "compare",
    "inspect",
    "pick",
    "plan",
    "preview",
    "push",
    "run",
    "transform",
]

# The Hugging Face libraries read these on import, and workers inherit them.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

_HOMES = {
    **dict.fromkeys(("Run", "inspect", "plan", "preview", "run"), "api"),
    **dict.fromkeys(("AugforgeError", "UserError"), "errors"),
    "Boxes": "boxes",
    "Sample": "sample",
    "compare": "comparing",
    "pick": "picking.pick",
    "push": "pushing",
    "transform": "online.building",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `augforge --help` loads next to nothing.
    if name not in _HOMES:
        raise AttributeError(f"module 'augforge' has no attribute {name!r}")
    return getattr(import_module(f"augforge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
