"""Digests of source code, so that an edit outdates what that code made, and nothing else.

A digest follows imports: within augforge module by module, and into the user's own packages and files. Installed
libraries are left out, as their versions stand for them.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import cloudpickle

from augforge.errors import OptionError
from augforge.seeds import digest, fingerprint

CORE = Path(__file__).parent
PUBLIC = "augforge.plugin"

Import = tuple[str, str]  # a module, and the name taken from it or ""

# By name: a user's module as it was imported, and its digest then. A reload gives it a new spec.
_first_seen: dict[str, tuple[object, str]] = {}


def plugin_digest(plugin: type) -> str:
    package = plugin.__module__.partition(".")[0]
    if package == "augforge":
        return module_digest(plugin.__module__)
    if package == "__main__" or "<locals>" in plugin.__qualname__ or not _files_of(package, True):
        # From a notebook: no file holds it. This covers the globals that it reads, and lasts for one process.
        try:
            return digest(cloudpickle.dumps(plugin))
        except TypeError as error:
            raise OptionError(f"{plugin.__name__} cannot go to a worker: {error}. Move it to a module.") from error
    return _digest_from(package)


@cache
def module_digest(module: str) -> str:
    """Of one of augforge's own modules, and all of augforge that it imports."""
    if not _core_file(module):
        raise ValueError(f"augforge has no module {module}")
    return _digest_from(module)


@cache
def version_of(distribution: str) -> str:
    return metadata.version(distribution)


def _digest_from(start: str) -> str:
    digests: dict[str, str] = {}
    waiting = [(start, "")]
    while waiting:
        module, name = waiting.pop()
        package = module.partition(".")[0]
        unit = _core_module(module, name) if package == "augforge" else package
        if unit in digests or package in sys.stdlib_module_names:
            continue
        if package == "augforge":
            digests[unit], imports = _read_core(unit)
        elif files := _files_of(package, package == start):
            digests[unit], imports = _read_package(package, files)
        else:
            continue
        waiting += imports
    return fingerprint(sorted(digests.values()))


def _core_file(module: str) -> Path | None:
    path = CORE.joinpath(*module.split(".")[1:])
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@cache
def _core_module(module: str, name: str) -> str:
    """Where a name really comes from. A plugin depends on the public names that it takes, not on all of them."""
    if module == PUBLIC and name:
        return next((home for home, exported in _read_core(PUBLIC)[1] if exported == name), PUBLIC)
    return f"{module}.{name}" if name and _core_file(f"{module}.{name}") else module


@cache
def _read_core(module: str) -> tuple[str, list[Import]]:
    code = file.read_bytes() if (file := _core_file(module)) else b""
    return digest(code), _imports(code)


def _read_package(package: str, files: list[Path]) -> tuple[str, list[Import]]:
    """All of it, since a package may import its own modules by name at run time."""
    sources = [file.read_bytes() for file in files]
    on_disk = fingerprint(list(map(digest, sources)))
    if spec := getattr(sys.modules.get(package), "__spec__", None):
        seen, then = _first_seen.get(package, (None, on_disk))
        if seen is spec and then != on_disk:  # the old code would run under the new digest
            raise OptionError(f"{package} was edited after it was imported. Restart Python, or reload it.")
        _first_seen[package] = spec, on_disk
    return on_disk, [each for code in sources for each in _imports(code)]


def _files_of(package: str, even_installed: bool) -> list[Path]:
    """A top-level module's source, found without importing it."""
    if module := sys.modules.get(package):
        file, folders = getattr(module, "__file__", None), getattr(module, "__path__", ())
    elif spec := find_spec(package):
        file, folders = spec.origin, spec.submodule_search_locations or ()
    else:
        return []
    places = [Path(each) for each in (*folders, file) if each]
    if not even_installed and any({"site-packages", "dist-packages"} & set(place.parts) for place in places):
        return []
    files = [each for folder in folders for each in sorted(Path(folder).rglob("*.py"))]
    return files or [Path(each) for each in [file] if each and each.endswith(".py")]


@cache
def _imports(code: bytes) -> list[Import]:
    try:
        return list(_imports_in(ast.parse(code).body))
    except SyntaxError:  # nothing can have imported this file
        return []


def _imports_in(statements: Iterable[ast.AST]) -> Iterator[Import]:
    """Those in functions too, but not those for type checkers. A relative one stays within its package."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from ((node.module, alias.name) for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                yield from _imports_in(getattr(node, block, ()))
