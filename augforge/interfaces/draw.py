"""The random choices for one step of one output."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from augforge.sample import Sample

MAX_TRACED_VALUES = 32
GENTLER = "Make its steps gentler."
OUTSIDE = "outside:"  # before the name of a parent that is not in the data

Chooser = Callable[[Sample, np.random.Generator], Sample | None]


class Draw:
    """Take all randomness from `rng`, or from a generator seeded with `seed`, never from global state."""

    def __init__(self, seed: int, others: Chooser | None = None) -> None:
        self.seed, self._others = seed, others
        self.rng = np.random.default_rng(seed)
        self.drawn: list[dict[str, Any]] = []
        self.parents: list[str] = []
        self.rejection: str | None = None

    @contextmanager
    def seeded_torch(self) -> Iterator[None]:
        """For a library that only draws from torch's global CPU generator: seed that, and put it back after."""
        import torch

        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
            yield

    def record(self, /, **parameters: Any) -> None:
        """Add what was drawn to the output's trace. Large arrays, such as noise, are left out.

        `from_image=name` says that the output holds pixels of that training image, and `outside_image=name` of one
        from outside the data. Both go to its row's `parents`.
        """
        self.drawn.append(_plain(parameters))
        self.parents += parents_in(parameters)

    def other_sample(self, like: Sample) -> Sample | None:
        """Another training image to mix with this one, which becomes a parent of the output. Set `mixes` on the class.

        It is annotated as this one is, and has its label, so that the mix is rightly labelled. None if there is none.
        """
        if not self._others:
            raise ValueError("it asked for another sample, so its class must say mixes = True")
        if other := self._others(like, self.rng):
            self.record(from_image=other.name)
        return other

    def reject(self, reason: str, remedy: str = GENTLER) -> None:
        """Discard this output. The engine counts it, and draws the whole branch again a bounded number of times.

        If a whole branch fails this way, the user is told the reason and the remedy.
        """
        self.rejection = f"{reason}. {remedy}".strip()


def parents_in(drawn: Mapping[str, Any]) -> list[str]:
    prefixes = {"from_image": "", "outside_image": OUTSIDE}
    return [f"{prefix}{drawn[key]}" for key, prefix in prefixes.items() if drawn.get(key)]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return round(float(value), 6) if value - value == 0 else None  # JSON has no NaN
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, dict):
        return {str(key): plain for key, item in value.items() if (plain := _plain(item)) is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value] if len(value) <= MAX_TRACED_VALUES else None
    if isinstance(value, np.ndarray | np.generic) and value.size <= MAX_TRACED_VALUES:
        return _plain(value.tolist())
    return None
