"""Find installed plugins, and take in local ones."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from augforge.errors import OptionError, UserError, suggest
from augforge.plugin import hooks
from augforge.plugin.augmenter import BatchTransform, Sampler, Transform
from augforge.plugin.check import Check
from augforge.plugin.local import Local, load_file, name_of

BASES = {"augmenter": (Transform, BatchTransform, Sampler), "check": (Check,)}
LOCAL = "local"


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
        return self.distribution if self.version == LOCAL else f"{self.distribution} {self.version} ({module})"

    def load(self) -> Any:
        try:
            found = resolve_name(self.target) if isinstance(self.target, str) else self.target
        except Exception as error:
            raise OptionError(f'"{self.name}" from {self} is broken: {error!r}. Reinstall it.') from error
        if not (isinstance(found, type) and issubclass(found, BASES[self.kind])):
            wanted = " or ".join(base.__name__ for base in BASES[self.kind])
            raise OptionError(f'"{self.name}" from {self} is broken: it is not a subclass of {wanted}.')
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise OptionError(f'"{self.name}" from {self} is broken: it does not define {" or ".join(lacking)}.')
        return found


class Registry:
    def __init__(self, local: Sequence[Local] = ()) -> None:
        self.offers: list[Offer] = []
        self.broken: list[str] = []
        # pluggy's own loader stops at the first broken plugin and skips a repeated name.
        for entry in sorted(metadata.entry_points(group="augforge"), key=lambda entry: entry.value):
            assert entry.dist is not None
            distribution, version = entry.dist.name, entry.dist.version
            try:
                if not (offers := _announced(entry.load(), distribution, version)):
                    raise UserError("it has no @hookimpl function augforge_augmenters or augforge_checks.")
                self.offers += offers
            except Exception as error:
                cause = error if isinstance(error, UserError) else repr(error)
                self.broken.append(f"plugin {distribution} {version} ({entry.value}) is broken: {cause}")
        given = [offer for each in local for offer in _local(each)]
        # A file that is being edited stands in for its installed self.
        taken = {(offer.kind, offer.name) for offer in given}
        self.offers = [offer for offer in self.offers if (offer.kind, offer.name) not in taken] + given

    def find(self, kind: str, name: str) -> Offer:
        offers = [offer for offer in self.offers if offer.kind == kind]
        matches = [offer for offer in offers if offer.name == name]
        if len(matches) > 1:
            owners = " and ".join(map(str, matches))
            raise OptionError(f'the {kind} "{name}" is offered by {owners}. Remove one of them.')
        if not matches:
            hint = suggest(name, [offer.name for offer in offers])
            hint += "" if hint.endswith("?") else " For a plugin that is not installed, pass --plugin FILE."
            raise OptionError(f'no {kind} "{name}".{hint}' + "".join(f" The {note}" for note in self.broken))
        return matches[0]

    def named(self, name: str) -> Offer:
        """An augmenter or a check."""
        if not (kinds := [offer.kind for offer in self.offers if offer.name == name]):
            hint = suggest(name, [offer.name for offer in self.offers])
            raise UserError(f'no plugin "{name}".{hint}' + "".join(f" The {note}" for note in self.broken))
        return self.find(kinds[0], name)

    def working(self) -> tuple[list[Offer], list[str]]:
        """The offers that load, and what is wrong with the rest."""
        offers, faults = [], list(self.broken)
        for kind, name in sorted({(offer.kind, offer.name) for offer in self.offers}):
            try:
                (offer := self.find(kind, name)).load()
                offers.append(offer)
            except OptionError as error:
                faults.append(str(error))
        return offers, faults


def _announced(module: object, distribution: str, version: str) -> list[Offer]:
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
    callers = {"augmenter": manager.hook.augforge_augmenters, "check": manager.hook.augforge_checks}
    return [
        Offer(kind, name, target, distribution, version)
        for kind, caller in callers.items()
        for announced in caller()
        for name, target in announced.items()
    ]


def _local(given: Local) -> list[Offer]:
    """What a file's hooks announce or, without hooks, each plugin class under its own name."""
    if isinstance(given, type):
        origin, classes, offers = given.__name__, [given], []
    else:
        origin, module = Path(given).name, load_file(given)
        classes = [each for _, each in inspect.getmembers(module, inspect.isclass)]
        classes = [each for each in classes if each.__module__ == module.__name__]
        offers = _announced(module, origin, LOCAL)
    offers = offers or [
        Offer(kind, name_of(each), each, origin, LOCAL)
        for each in classes
        for kind, bases in BASES.items()
        if issubclass(each, bases)
    ]
    if not offers:
        raise UserError(f"{origin} holds no plugin: a subclass of Transform, BatchTransform, Sampler or Check.")
    return offers
