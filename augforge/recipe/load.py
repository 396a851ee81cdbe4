"""Load a recipe and validate all of it, plugin options included, before any work starts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import resources
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from augforge.code_digest import plugin_digest
from augforge.data.links import without_secrets
from augforge.data.options import DataOptions
from augforge.errors import OptionError, Place, UserError, suggest
from augforge.interfaces.augmenter import Sampler
from augforge.interfaces.local import Local, Script
from augforge.interfaces.options import named_item
from augforge.interfaces.registry import PluginSpec, Registry
from augforge.recipe.document import Document
from augforge.recipe.schema import BoxPolicy, Chance, ImageOptions, RecipeSchema
from augforge.recipe.steps import Branch, Step

RecipeLike = str | Path | Mapping[str, Any]

# An override for work that needs none of a recipe's augmenters, which then need not be installed.
NO_BRANCHES = "branches={original: {}}"
SCRIPT_DETECTOR = "command"  # `--script` alone makes it the only check


class Faults:
    """Errors with their places, raised together."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.messages: list[str] = []

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except OptionError as error:
            self.messages.append(f"{self.document.locate((*place, *error.at))}: {error}")
        except ValidationError as error:
            # A union reports once for each of its members.
            by_place = dict(map(_explain, reversed(error.errors())))
            for inner, message in reversed(by_place.items()):
                self.messages.append(f"{self.document.locate((*place, *inner))}: {message}")

    def raise_any(self) -> None:
        if self.messages:
            raise UserError("\n".join(self.messages))


def _explain(fault: Any) -> tuple[Place, str]:
    place = tuple(part for part in fault["loc"] if not str(part).startswith(("constrained-", "dict[", "list[")))
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "unknown_key":
        return (*place, fault["ctx"]["key"]), fault["msg"]
    if fault["type"] == "missing":
        return place, "this is required. Add it."
    if fault["type"] in ("model_type", "dict_type"):
        message = "Input should be a mapping, such as {key: value}"
    given = f", not {fault['input']!r}" if isinstance(fault["input"], str | int | float) else ""
    return place, f"{message.replace('Input should', 'it should')}{given}."


@dataclass(frozen=True)
class Recipe:
    name: str
    file: Path | None
    seed: int
    data: DataOptions
    branches: tuple[Branch, ...]
    checks: tuple[Step, ...]
    boxes: BoxPolicy
    images: ImageOptions
    on_error: str
    document: Document
    overrides: tuple[str, ...]
    plugins: tuple[Local, ...]
    command: tuple[str, ...]  # the arguments that load it again, after `augforge run`
    quick: bool = False

    @property
    def shipped(self) -> bool:
        """Whether it was asked for by a shipped recipe's bare name."""
        return bool(self.file) and self.command[0] == self.name and not Path(self.name).is_file()

    @property
    def steps(self) -> list[Step]:
        return [step for branch in self.branches for step in branch.steps]

    def check_boxes(self) -> None:
        faults = Faults(self.document)
        for step in self.steps:
            with faults.at(step.at):
                step.build().check_boxes()
        faults.raise_any()

    def resolved(self) -> dict[str, Any]:
        """A recipe that makes the same dataset, with the defaults written out."""
        resolved = {
            "seed": self.seed,
            "data": self.data.model_dump(mode="json", exclude_defaults=True),
            "branches": {branch.name: branch.resolved() for branch in self.branches},
            "checks": [check.resolved() for check in self.checks],
            "boxes": self.boxes.model_dump(),
            "images": self.images.model_dump(),
            "on_error": self.on_error,
        }
        return dict(without_secrets(resolved))


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(resources.files("augforge_recipes"))).glob("*.yaml"))}


def load_recipe(
    recipe: RecipeLike,
    overrides: Sequence[str] = (),
    data: str | Path | None = None,
    plugins: Sequence[Local] = (),
    quick: bool = False,
) -> Recipe:
    if isinstance(recipe, Mapping):
        file, document = None, Document(recipe, "recipe")
    else:
        file = _find(str(recipe))
        document = Document.read(file, str(recipe) if Path(recipe).is_file() else file.name)
    for assignment in overrides:
        document.set(assignment)
    faults = Faults(document)
    with faults.at(()):
        schema = RecipeSchema.model_validate(document.content)
    faults.raise_any()
    registry = Registry(plugins)
    steps = partial(_steps, registry=registry, faults=faults, quick=quick)
    branches = tuple(
        Branch(
            name,
            steps(each.steps, "augmenter", ("branches", name, "steps")),
            each.copies or 1,
            each.count,
            source=each.source,
            share=each.share,
        )
        for name, each in schema.branches.items()
    )
    for branch in branches:
        with faults.at(("branches", branch.name, "source" if branch.source else "share")):
            if branch.sampled and (branch.source or branch.share):
                raise OptionError(f'"{branch.steps[0].name}" makes its own images, so give the branch only a `count`.')
    checks = steps(schema.checks, "check", ("checks",))
    for index, check in enumerate(checks):
        with faults.at(check.at):
            if check.name in [earlier.name for earlier in checks[:index]]:
                raise OptionError(f'the check "{check.name}" is listed twice. Keep one.')
    faults.raise_any()
    named = (each.name for step in (*checks, *chain(*(b.steps for b in branches))) for each in step.with_detectors())
    if registry.script and SCRIPT_DETECTOR not in named:
        checks = steps([{"detection": {"detector": SCRIPT_DETECTOR}}], "check", ("checks",))
    options = schema.data if data is None else schema.data.at(str(data))
    if schema.on_error == "skip":
        options = options.model_copy(update={"on_error": "skip"})
    if options.tile:
        options = options.model_copy(update={"tile": options.tile.ruled_by(schema.boxes)})
    name = file.stem if file else "recipe"
    flags = [("--data", data)] if data else []
    flags += [("--set", each) for each in overrides]
    flags += [("--plugin", each) for each in plugins if isinstance(each, str | Path)]
    flags += [("--script", each.path) for each in plugins if isinstance(each, Script)]
    return Recipe(
        name,
        file,
        schema.seed,
        options,
        branches,
        checks,
        schema.boxes,
        schema.images,
        schema.on_error,
        document,
        without_secrets(tuple(overrides)),
        tuple(plugins),
        (
            str(recipe) if file else "recipe.yaml",
            *(without_secrets(str(word)) for flag in flags for word in flag),
            *["--quick"] * quick,
        ),
        quick,
    )


def _find(name: str) -> Path:
    path, shipped = Path(name).expanduser(), shipped_recipes()
    if path.is_file():
        return path.resolve()
    if name in shipped:
        return shipped[name].resolve()
    nearby = [str(each) for each in path.parent.glob("*.y*ml")]
    raise UserError(f'no recipe "{name}".{suggest(name, [*shipped, *nearby])}')


def _steps(
    items: list[Any] | None, kind: str, place: Place, registry: Registry, faults: Faults, quick: bool
) -> tuple[Step, ...]:
    steps = []
    for index, item in enumerate(items or ()):
        with faults.at((*place, index)):
            name, options = named_item(item)
            spec = registry.find(kind, name)
            plugin = spec.load()
            with faults.at(at := (*place, index, name)):
                chance = Chance(p=options.pop("p", 1) if kind == "augmenter" else 1).p
                if issubclass(plugin, Sampler) and (index or chance < 1):
                    raise OptionError("a sampler makes the branch's samples, so it must come first, without `p`.")
                steps.append(replace(configured(spec, options, at, registry, faults, quick), p=chance))
    return tuple(steps)


def configured(
    spec: PluginSpec, options: dict[str, Any], at: Place, registry: Registry, faults: Faults, quick: bool = False
) -> Step:
    """A plugin with its options validated, and with the detectors that they name."""
    plugin = spec.load()
    step = Step(spec.name, plugin, options, (spec.distribution, spec.version), plugin_digest(plugin), at, quick=quick)
    detectors = {}
    for option, item in step.build().detector_options().items():
        with faults.at((*at, option)):
            name, given = named_item(item)
            found = registry.find("detector", name)
            with faults.at(inner := (*at, option, name)):
                detectors[option] = configured(found, given, inner, registry, faults, quick)
    return replace(step, detectors=detectors, script=registry.script)
