"""What augforge itself wrote inside a dataset's folder, which must not be read as part of the dataset."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from augforge.images import SUFFIXES

EXPORT_LEDGER = ".augforge-export/files.json"
# By name, since a run may have been written into a folder that holds the user's own `sources` or `checks`.
RUN_FILES = re.compile(
    r"dataset|sources/[^/]+\.parquet|fits/[^/]+-[0-9a-f]{12}|checks/([^/]+/[^/]+-seed\d+-[0-9a-f]{8}|[^/]+\.json)"
    r"|run\.json|checks\.json|review\.json|report\.html"
)
_PREVIEW_CHUNK = b"tEXtSoftware\0augforge preview"


def _json_object(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def has_manifest(folder: Path) -> bool:
    versions = _json_object(folder / "run.json").get("versions")
    return isinstance(versions, dict) and "augforge" in versions


def holds_its_own_source(run: Path) -> bool:
    """Whether a run was written into the very folder that it read."""
    fingerprints = _json_object(run / "run.json").get("fingerprints")
    return isinstance(fingerprints, dict) and fingerprints.get("data_path") == "."


def exported_files(folder: Path) -> list[str]:
    """The files that an export wrote into this folder. Images alone are no export: they were put there to label."""
    files = list(_json_object(folder / EXPORT_LEDGER))
    return [] if all(Path(file).suffix in SUFFIXES for file in files) else files


def is_preview_or_recipe(path: str) -> bool:
    name = path.lower()
    with suppress(OSError):  # a reader reports the file if it needs it
        if name.endswith(".png"):
            with Path(path).open("rb", buffering=0) as stream:
                return _PREVIEW_CHUNK in stream.read(256)
        if name.endswith((".yaml", ".yml")):
            return re.search(rb"^\W*branches\W*:", Path(path).read_bytes(), re.M) is not None
    return False
