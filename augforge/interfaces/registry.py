"""Find installed plugins, and load local ones."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from augforge.errors import OptionError, UserError, suggest
from augforge.interfaces import hooks
from augforge.interfaces.local import Local, Script, load_file, name_of
from augforge.interfaces.options import Plugin

LOCAL = "local"


@dataclass(frozen=True)
class PluginSpec:
    """One plugin as a distribution registers it, not yet imported."""

    kind: str
    name: str
    target: type | str
    distribution: str
    version: str

    def __str__(self) -> str:
        module = self.target.partition(":")[0] if isinstance(self.target, str) else self.target.__module__
        return self.distribution if self.version == LOCAL else f"{self.distribution} {self.version} ({module})"

    def load(self) -> Any:
        try:
            found = resolve_name(self.target) if isinstance(self.target, str) else self.target
        except Exception as error:
            raise OptionError(f'"{self.name}" from {self} is broken: {error!r}. Reinstall it.') from error
        if _kind_of(found) != self.kind:
            raise OptionError(f'"{self.name}" from {self} is broken: it is not a subclass of {hooks.KINDS[self.kind]}.')
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise OptionError(f'"{self.name}" from {self} is broken: it does not define {" or ".join(lacking)}.')
        return found

    def build(self) -> Any:
        """An instance with default options, as for a reader or a writer."""
        plugin = (found := self.load())(found.Options())
        plugin.plugin_name = self.name
        return plugin


class Registry:
    def __init__(self, local: Sequence[Local] = ()) -> None:
        self.specs: list[PluginSpec] = []
        self.broken: list[str] = []
        # pluggy's own loader stops at the first broken plugin and skips a repeated name.
        for entry in sorted(metadata.entry_points(group="augforge"), key=lambda entry: entry.value):
            assert entry.dist is not None
            distribution, version = entry.dist.name, entry.dist.version
            try:
                if not (specs := _registered_specs(entry.load(), distribution, version)):
                    raise UserError("it has no @hookimpl function, such as augforge_augmenters.")
                self.specs += specs
            except Exception as error:
                cause = error if isinstance(error, UserError) else repr(error)
                self.broken.append(f"plugin {distribution} {version} ({entry.value}) is broken: {cause}")
        self.script = next((each.path.expanduser().absolute() for each in local if isinstance(each, Script)), None)
        given = [spec for each in local if not isinstance(each, Script) for spec in _local(each)]
        # A local plugin overrides an installed one of the same kind and name.
        taken = {(spec.kind, spec.name) for spec in given}
        self.specs = [spec for spec in self.specs if (spec.kind, spec.name) not in taken] + given

    def find(self, kind: str, name: str) -> PluginSpec:
        specs = [spec for spec in self.specs if spec.kind == kind]
        matches = [spec for spec in specs if spec.name == name]
        if len(matches) > 1:
            owners = " and ".join(map(str, matches))
            raise OptionError(f'the {kind} "{name}" is offered by {owners}. Remove one of them.')
        if not matches:
            hint = suggest(name, [spec.name for spec in specs])
            hint += "" if hint.endswith("?") else " For a plugin that is not installed, pass --plugin FILE."
            raise OptionError(f'no {kind} "{name}".{hint}' + "".join(f" The {note}" for note in self.broken))
        return matches[0]

    def named(self, name: str, kind: str | None = None) -> PluginSpec:
        """Find a plugin of any kind. `yolo` is a check, a reader and a writer: without `kind`, the first wins."""
        found = {spec.kind for spec in self.specs if spec.name == name}
        if not (kinds := [each for each in hooks.KINDS if each in found and kind in (None, each)]):
            hint = suggest(name, [spec.name for spec in self.specs])
            raise UserError(f'no plugin "{name}".{hint}' + "".join(f" The {note}" for note in self.broken))
        return self.find(kinds[0], name)

    def working(self, only_kind: str | None = None) -> tuple[list[PluginSpec], list[str]]:
        """The specs that load, and what is wrong with the rest."""
        specs, faults = [], list(self.broken)
        for kind, name in sorted({(spec.kind, spec.name) for spec in self.specs if only_kind in (None, spec.kind)}):
            try:
                (spec := self.find(kind, name)).load()
                specs.append(spec)
            except OptionError as error:
                faults.append(str(error))
        return specs, faults


def _kind_of(found: object) -> str:
    return found.plugin_kind if isinstance(found, type) and issubclass(found, Plugin) else ""


def _registered_specs(module: object, distribution: str, version: str) -> list[PluginSpec]:
    if (written_for := getattr(module, "AUGFORGE_API", 1)) != hooks.API_VERSION:
        behind = "augforge" if isinstance(written_for, int) and written_for > hooks.API_VERSION else distribution
        raise UserError(
            f"{distribution} is written for plugin API {written_for!r}, and this augforge has API "
            f"{hooks.API_VERSION}. Upgrade {behind}."
        )
    manager = pluggy.PluginManager("augforge")
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    return [
        PluginSpec(kind, name, target, distribution, version)
        for kind in hooks.KINDS
        for registered in getattr(manager.hook, f"augforge_{kind}s")()
        for name, target in registered.items()
    ]


def _local(given: type | str | Path) -> list[PluginSpec]:
    """The plugins that a file's hooks register or, without hooks, each plugin class under its own name."""
    if isinstance(given, type):
        origin, classes, specs = given.__name__, [given], []
    else:
        origin, module = Path(given).name, load_file(given)
        classes = [each for _, each in inspect.getmembers(module, inspect.isclass)]
        classes = [each for each in classes if each.__module__ == module.__name__]
        specs = _registered_specs(module, origin, LOCAL)
    specs = specs or [
        PluginSpec(kind, name_of(each), each, origin, LOCAL) for each in classes if (kind := _kind_of(each))
    ]
    if not specs:
        raise UserError(f"{origin} holds no plugin: a subclass of Transform, Check or another base class.")
    return specs
