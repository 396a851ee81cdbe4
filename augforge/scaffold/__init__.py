"""Write a plugin package that installs, registers and passes its tests as it is."""

import keyword
import re
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from augforge import plugin
from augforge.errors import UserError
from augforge.interfaces.hooks import KINDS
from augforge.interfaces.registry import Registry
from augforge.storage import atomic_write


def first_use(kind: str, name: str, folder: Path) -> str:
    """A command that tries the new plugin."""
    if kind == "reader":
        return f"augforge inspect {folder / 'tests' / 'sample'}"
    if kind == "writer":
        return f"augforge export demo --format {name} --to demo-{name}"
    return f"augforge {'run' if kind in KINDS else 'preview'} {folder / 'recipe.yaml'}"


def write_package(name: str, kind: str) -> tuple[Path, str]:
    """Its folder, and a command that tries it."""
    name = name.lower().removeprefix("augforge-").removeprefix("augforge_")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 50:
        raise UserError(f'"{name}" cannot name a plugin. Use up to 50 letters, digits and hyphens, as in sea-fog.')
    step, folder = name.replace("-", "_"), Path(f"augforge-{name.replace('_', '-')}")
    if folder.exists() or folder.is_symlink():
        raise UserError(f"{folder} exists. Choose another name, or move it.")
    if rival := next((spec for spec in Registry().specs if spec.name == step), None):
        raise UserError(f'"{step}" is taken by {rival}. Choose another name.')
    title = step.title().replace("_", "")
    title += "Plugin" * (title in (*plugin.__all__, "Any", "Field", "Mapping", "Sequence") or keyword.iskeyword(title))
    templates = Environment(loader=PackageLoader(__name__), undefined=StrictUndefined, keep_trailing_newline=True)
    values = {"step": step, "title": title, "kind": kind, "distribution": folder.name, "api": plugin.API_VERSION}
    values |= {"hook": kind if kind in KINDS else "augmenter", "first_use": first_use(kind, step, Path())}
    files = {
        f"augforge_{step}.py": f"{kind}.py.jinja",
        f"tests/test_{step}.py": "test.py.jinja",
        "pyproject.toml": "pyproject.toml.jinja",
        "recipe.yaml": "recipe.yaml.jinja",
        "README.md": "README.md.jinja",
    }
    with atomic_write(folder) as partial:
        (partial / "tests").mkdir(parents=True)
        for file, template in files.items():
            (partial / file).write_text(templates.get_template(template).render(values), encoding="utf-8")
        if kind == "reader":
            (sample := partial / "tests" / "sample").mkdir()
            (sample / "a.png").write_bytes(plugin.encode(np.full((40, 60, 3), 128, np.uint8), lossless=True))
            (sample / "a.boxes").write_text("10 5 30 25 can\n", encoding="utf-8")
    return folder, first_use(kind, step, folder)
