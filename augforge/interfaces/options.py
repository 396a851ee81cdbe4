"""Options that reject unknown keys, and helpers for the `name: options` items of a recipe."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, WrapValidator, model_validator
from pydantic_core import PydanticCustomError

from augforge.errors import OptionError, Place, suggest


class Options(BaseModel):
    """A pydantic model whose error for an unknown key names the nearest known one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if value is None:  # `name:` with nothing after it
            return {}
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                message = f'no option "{key}".{suggest(key, cls.model_fields)}'
                raise PydanticCustomError("unknown_key", "{message}", {"message": message, "key": key})
        return value

    def for_quick_run(self) -> Self:
        """These options under `--quick`. Override it to lower a budget, with `at_most`, and never to raise one.

        Options that a plugin hands on to a detector pass through the detector's own too, so cap those, not divide.
        """
        return self

    def at_most(self, **caps: float) -> Self:
        """A copy with each of these options lowered to its cap. One that is None becomes the cap."""
        given = {name: getattr(self, name) for name in caps}
        lowered = {name: cap for name, cap in caps.items() if given[name] is None or given[name] > cap}
        return self.model_copy(update=lowered)


def span(least: float, most: float) -> Any:
    """Annotates a `tuple[low, high]` option within these limits. A recipe may give one number for both."""

    def checked(value: Any, handler: Callable[[Any], tuple[float, float]]) -> tuple[float, float]:
        if isinstance(value, list | tuple) and len(value) != 2:
            raise ValueError("give one number, or [low, high]")
        low, high = handler(value if isinstance(value, list | tuple) else (value, value))
        if not least <= low <= high <= most:
            raise ValueError(f"give one number, or [low, high], from {least:g} to {most:g}")
        return low, high

    return WrapValidator(checked, json_schema_input_type=tuple[float, float] | float)


class Plugin:
    """What all plugins share. The docstring's first line is shown by `augforge plugins`."""

    #: Which hook registers it: augmenter, check, detector, reader or writer. Its base class sets this.
    plugin_kind: ClassVar[str] = ""
    Options: ClassVar[type[Options]] = Options
    #: Distributions whose versions decide the output. A change in one rebuilds what this plugin made.
    libraries: ClassVar[tuple[str, ...]] = ()
    #: Options that `augforge plugins NAME` shows, and that the conformance kit uses unless it is given others.
    example: ClassVar[Mapping[str, Any]] = {}
    #: Its name in recipes, and the detectors that `detector_options` asked for. Both are set after __init__.
    plugin_name: str = ""
    detectors: Mapping[str, Any] = {}
    #: What `--script` named, which no recipe can. It is set after __init__.
    script: Path | None = None

    def __init__(self, options: Any) -> None:
        """Runs before any work starts, and again in each worker. Raise OptionError for a bad option."""
        self.options = options

    def detector_options(self) -> Mapping[str, Any]:
        """The detector plugins that it uses. Maps each option's name to its value, `name` or `{name: options}`."""
        return {}


def named_item(item: object, at: Place = ()) -> tuple[str, dict[str, Any]]:
    """Split `name` or `name: {options}` into the name and a fresh dict."""
    if isinstance(item, str):
        return item, {}
    if not isinstance(item, Mapping) or not item:
        raise OptionError("expected `name: {options}`.", at)
    name, *others = item
    if others:
        raise OptionError(
            f'"{others[0]}" stands beside "{name}". Indent it under "{name}" if it is an option, '
            'or start it with "- " if it is the next item.',
            at,
        )
    options = {} if item[name] is None else item[name]
    if not isinstance(options, Mapping):
        raise OptionError(f'the options of "{name}" must be a mapping, such as {{p: 0.5}}.', at)
    return str(name), dict(options)


def check_arguments(target: Callable[..., Any], arguments: Mapping[str, Any], at: Place) -> None:
    """Raise OptionError unless a library's class or function takes these keyword arguments."""
    function = target.__init__ if inspect.isclass(target) else target
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # some are for type checkers alone
    known = {
        name: parameter
        for name, parameter in signature.parameters.items()
        if name != "self" and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for key in arguments:
        if key not in known:
            hint = suggest(key, known)
            if hint.endswith("?"):  # an outdated argument's nearest name is often not its successor
                hint += f" It takes: {', '.join(known)}."
            raise OptionError(f'{target.__name__} has no argument "{key}".{hint}', (*at, key))
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise OptionError(f'{target.__name__} needs the argument "{name}".', at)
