"""Find installed plugins."""

from dataclasses import dataclass
from importlib import metadata
from pkgutil import resolve_name
from typing import Any

import pluggy

from augforge.errors import OptionError, suggest
from augforge.plugin import hooks
from augforge.plugin.augmenter import BatchTransform, Transform
from augforge.plugin.check import Check

BASES = {"augmenter": (Transform, BatchTransform), "check": (Check,)}


@dataclass(frozen=True)
class Offer:
    """One name that one distribution announces."""

    kind: str
    name: str
    target: type | str
    distribution: str
    version: str

    def __str__(self) -> str:
        module = self.target.partition(":")[0] if isinstance(self.target, str) else self.target.__module__
        return f"{self.distribution} {self.version} ({module})"

    def load(self) -> Any:
        try:
            found = resolve_name(self.target) if isinstance(self.target, str) else self.target
        except Exception as error:
            raise OptionError(f'"{self.name}" from {self} is broken: {error!r}. Reinstall it.') from error
        if not (isinstance(found, type) and issubclass(found, BASES[self.kind])):
            wanted = " or ".join(base.__name__ for base in BASES[self.kind])
            raise OptionError(f'"{self.name}" from {self} is broken: it is not a subclass of {wanted}.')
        return found


class Registry:
    def __init__(self) -> None:
        self.offers: list[Offer] = []
        self.broken: list[str] = []
        # pluggy's own loader stops at the first broken plugin and skips a repeated name.
        for entry in sorted(metadata.entry_points(group="augforge"), key=lambda entry: entry.value):
            assert entry.dist is not None
            distribution, version = entry.dist.name, entry.dist.version
            try:
                self.offers += _offers(entry.load(), distribution, version)
            except Exception as error:
                self.broken.append(f"plugin {distribution} {version} ({entry.value}) is broken: {error!r}")

    def find(self, kind: str, name: str) -> Offer:
        offers = [offer for offer in self.offers if offer.kind == kind]
        matches = [offer for offer in offers if offer.name == name]
        if len(matches) > 1:
            owners = " and ".join(map(str, matches))
            raise OptionError(f'the {kind} "{name}" is offered by {owners}. Uninstall one of them.')
        if not matches:
            hint = suggest(name, [offer.name for offer in offers])
            raise OptionError(f'no {kind} "{name}".{hint}' + "".join(f" The {note}." for note in self.broken))
        return matches[0]


def _offers(module: object, distribution: str, version: str) -> list[Offer]:
    manager = pluggy.PluginManager("augforge")
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    callers = {"augmenter": manager.hook.augforge_augmenters, "check": manager.hook.augforge_checks}
    return [
        Offer(kind, name, target, distribution, version)
        for kind, caller in callers.items()
        for announced in caller()
        for name, target in announced.items()
    ]
