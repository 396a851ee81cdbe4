"""A loaded recipe's steps and branches. They can travel to a worker."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from augforge.code_digest import version_of
from augforge.data.records import Record
from augforge.errors import Place
from augforge.interfaces.augmenter import Sampler
from augforge.interfaces.training import Trainable
from augforge.recipe.schema import SourceOptions
from augforge.seeds import fingerprint


@dataclass(frozen=True)
class Step:
    """A plugin with validated options: an augmenter in a branch, a check, or a detector that one of those uses."""

    name: str
    plugin: Any
    options: dict[str, Any]
    distribution: tuple[str, str]
    code: str
    at: Place
    p: float = 1.0
    detectors: Mapping[str, Step] = field(default_factory=dict)
    fit: Path | None = None
    fit_content: str = ""
    others: tuple[Record, ...] = ()  # for a step that mixes
    script: Path | None = None
    quick: bool = False

    def build(self) -> Any:
        options = self.plugin.Options.model_validate(self.options)
        plugin = self.plugin(options.for_quick_run() if self.quick else options)
        plugin.plugin_name, plugin.script = self.name, self.script
        if self.detectors:
            plugin.detectors = {option: step.build() for option, step in self.detectors.items()}
        return plugin

    @property
    def learns(self) -> bool:
        return issubclass(self.plugin, Trainable) and self.build().needs_fit()

    @property
    def fit_activity(self) -> str:
        return str(self.plugin.fit_activity or f"fitting {self.name}")

    def with_detectors(self) -> Iterator[Step]:
        """Itself, and every detector below it."""
        yield self
        for step in self.detectors.values():
            yield from step.with_detectors()

    def resolved(self) -> dict[str, Any]:
        """The step as a recipe would write it, with every default filled in, and before `--quick` lowers any."""
        options = self.plugin.Options.model_validate(self.options).model_dump(mode="json")
        return {self.name: options if self.p == 1 else {"p": self.p, **options}}

    def quick_changes(self) -> dict[str, Any]:
        """The options that `--quick` has changed, with their new values. A detector's are under its option's name."""
        if not self.quick:
            return {}
        full = self.plugin.Options.model_validate(self.options)
        changed = _changed(full.model_dump(mode="json"), full.for_quick_run().model_dump(mode="json"))
        return changed | self.detectors_quick_changes()

    def detectors_quick_changes(self) -> dict[str, Any]:
        return {
            f"{option}.{key}": value
            for option, step in self.detectors.items()
            for key, value in step.quick_changes().items()
        }

    def identity(self) -> list[object]:
        """All about it that its outputs depend on."""
        others = [[record.id, *record.labelled_image()] for record in self.others]
        options = [self.resolved(), self.quick_changes()]
        return [*options, self.versions(), self.code_digests(), self.fit_content, fingerprint(others)]

    def code_digests(self) -> list[str]:
        return [step.code for step in self.with_detectors()]

    def versions(self) -> dict[str, str]:
        versions: dict[str, str] = {}
        for step in self.with_detectors():
            versions |= dict([step.distribution]) | {name: version_of(name) for name in step.plugin.libraries}
        return versions


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for key, value in after.items():
        if isinstance(value, Mapping) and isinstance(before.get(key), Mapping):
            changed |= {f"{key}.{inner}": each for inner, each in _changed(before[key], value).items()}
        elif value != before.get(key):
            changed[key] = value
    return changed


@dataclass(frozen=True)
class Branch:
    name: str
    steps: tuple[Step, ...] = ()
    copies: int = 1
    count: int | None = None
    source: SourceOptions | None = None
    share: float | None = None

    def resolved(self) -> dict[str, Any]:
        """The branch as a recipe would write it."""
        source = {"source": self.source.model_dump(exclude_none=True)} if self.source else {}
        amount = (
            {"share": self.share} if self.share else {"count": self.count} if self.count else {"copies": self.copies}
        )
        return {**source, **amount, "steps": [step.resolved() for step in self.steps]}

    @property
    def sampled(self) -> bool:
        """Whether its outputs come from a sampler, and so have no source."""
        return bool(self.steps) and issubclass(self.steps[0].plugin, Sampler)

    @property
    def uses_device(self) -> bool:
        return any(step.plugin.uses_device for step in self.steps)

    @property
    def isolated(self) -> bool:
        return any(step.plugin.isolated for step in self.steps)
