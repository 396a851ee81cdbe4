"""Ultralytics reads its settings on import, so call `configure` before any module that imports it."""

import os
from functools import cache
from importlib import metadata
from importlib.util import find_spec

from augforge.plugin import MissingExtra, cache_dir


def require_ultralytics() -> None:
    if not find_spec("ultralytics"):
        raise MissingExtra("yolo")


@cache
def ultralytics_version() -> str:
    """Without importing it. Its makers publish it under two names."""
    names = "ultralytics-opencv-headless", "ultralytics"
    return next((found.version for name in names for found in metadata.distributions(name=name)), "")


def worker_environment() -> dict[str, str]:
    """No analytics, no installs, no code from checkpoints, and none of the user's settings."""
    return {
        "YOLO_CONFIG_DIR": str(cache_dir("ultralytics")),
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_VERBOSE": "false",
        "ULTRALYTICS_SAFE_LOAD": "true",
        "NO_ALBUMENTATIONS_UPDATE": "1",
    }


def configure() -> None:
    os.environ.update(worker_environment())
