"""Nested values, such as a step's drawn parameters, as flat fields that the App can filter on."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

MAX_FIELDS = 150  # of one scope
MAX_LIST_ITEMS = 4  # a longer list, such as a matrix, is no use as a filter


def field_name(*parts: object) -> str:
    """Letters, digits and underscores, which MongoDB and FiftyOne both accept."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(map(str, parts))).strip("_")
    return name if name[:1].isalpha() else f"x_{name}"


def flat(groups: Mapping[str, Any], types: dict[str, type]) -> dict[str, Any]:
    """`{"Affine": {"scale": {"x": 1.1}}}` gives `Affine_scale_x`. A field keeps the first type that `types` got."""
    fields = {}
    for path, value in (leaf for name, group in groups.items() for leaf in _leaves(group, (name,))):
        name, value = field_name(*path), value if isinstance(value, bool | str) else float(value)
        if len(types) < MAX_FIELDS:
            types.setdefault(name, type(value))
        if types.get(name) is type(value):
            fields[name] = value
    return fields


def _leaves(value: Any, path: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        if len(value) <= MAX_LIST_ITEMS and not any(isinstance(item, list) for item in value):
            for index, item in enumerate(value):
                yield from _leaves(item, (*path, index))
    elif value is not None:
        yield path, value
