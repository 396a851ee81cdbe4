"""Plugins that are not installed: one file, or a class from a notebook. Only the caller can name them, no recipe."""

import re
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import cloudpickle

from augforge.errors import UserError
from augforge.seeds import digest


@dataclass(frozen=True)
class Script:
    """The user's own training program, for the `command` detector."""

    path: Path


Local = type | str | Path | Script


def with_script(plugins: Sequence[Local], script: str | Path | None) -> list[Local]:
    return [*plugins, *([Script(Path(script))] if script else [])]


def name_of(plugin: type) -> str:
    """`SeaFog` is `sea_fog` in a recipe."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", plugin.__name__).lower()


def load_file(file: str | Path) -> ModuleType:
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"--plugin {file}: no such file.")
    code = path.read_bytes()
    module = ModuleType(f"augforge_local_{digest(code)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it, as a script would find them
    try:
        # Not imported: a stale .pyc could run in place of an edit made within the same second.
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise UserError(f"{file}:{line}: {type(error).__name__}: {error}") from error
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it
    return module
