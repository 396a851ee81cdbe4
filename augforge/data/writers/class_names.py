"""Refusing class names that a format would not give back."""

from collections.abc import Callable, Sequence

from augforge.data.names import quoted
from augforge.errors import UserError


def refuse_names(classes: Sequence[str], is_unfit: Callable[[str], bool], reason: str) -> None:
    for name in classes:
        if is_unfit(name):
            raise UserError(f"{reason}: {quoted(name)}. Rename it with `data.classes`, as in {{{quoted(name)}: NAME}}.")
