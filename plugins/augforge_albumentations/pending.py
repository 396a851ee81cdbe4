"""An image with work put off, so that neighbouring warps, and neighbouring colour tables, each take one pass."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
from albucore import multiply_add

from augforge_albumentations.library import A
from augforge_albumentations.moves import MOVES, Move, move_of
from augforge_albumentations.tables import IDENTITY, Table, hsv_table, is_table, recoloured
from augforge_albumentations.warps import can_follow, moved


def can_wait(transform: Any) -> bool:
    """Whether it can be put off. Such a transform draws its parameters from the image's shape alone."""
    return isinstance(transform, (*MOVES, A.HueSaturationValue, A.ColorJitter)) or is_table(transform)


class PendingImage:
    """Its moves come first, and then its tables. The array that it is given is never written to."""

    def __init__(self, image: np.ndarray) -> None:
        self.given = self.image = image
        self.moves: list[Move] = []
        self.tables: list[Table] = []

    def placeholder(self) -> np.ndarray:
        """An array of its shape that holds no pixels."""
        return _placeholder(self.moves[-1].after[::-1] if self.moves else self.image.shape[:2])

    def pixels(self) -> np.ndarray:
        if self.moves:
            self.image, self.moves = moved(self.image, self.moves), []
        if self.tables:
            flags = self.image.flags
            ours = flags.writeable and flags.c_contiguous and not np.may_share_memory(self.image, self.given)
            self.image, self.tables = recoloured(self.image, self.tables, in_place=ours), []
        return self.image

    def add(self, transform: Any, drawn: dict[str, Any]) -> bool:
        """Put off a transform that `can_wait`. False if, with these parameters, it must be applied now."""
        if isinstance(transform, MOVES):
            if move := move_of(transform, drawn):
                if self.tables or not can_follow(self.moves, move):
                    self.pixels()
                self.moves.append(move)
            return move is not None
        if isinstance(transform, A.HueSaturationValue):
            self._shift(drawn["hue_shift"], drawn["sat_shift"], drawn["val_shift"])
        elif isinstance(transform, A.ColorJitter):
            self._jitter(transform, drawn)
        else:
            self._map(partial(transform.apply, **drawn))
        return True

    def _map(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        """The library's own code is run on the table, so the result is the library's to the last bit."""
        earlier = self.tables.pop().values if self.tables and not self.tables[-1].in_hsv else IDENTITY.copy()
        self.tables.append(Table(np.ascontiguousarray(function(earlier))))

    def _shift(self, *shifts: float) -> None:
        if any(shifts):  # the two conversions alone would round the colours
            self.tables.append(hsv_table(*shifts))

    def _jitter(self, transform: Any, drawn: dict[str, Any]) -> None:
        for index in drawn["order"]:
            name = ("brightness", "contrast", "saturation", "hue")[index]
            factor, adjust = drawn[name], transform.transforms[index]
            if name == "brightness":
                self._map(partial(adjust, factor=factor))
            elif name == "hue":
                self._shift(180 * factor)
            elif name == "contrast" and factor not in (0, 1):
                mean = cv2.mean(cv2.cvtColor(self.pixels(), cv2.COLOR_RGB2GRAY))[0]
                self._map(partial(multiply_add, factor=factor, value=mean * (1 - factor)))
            else:
                self.image = adjust(self.pixels(), factor)


@lru_cache(maxsize=64)
def _placeholder(shape: tuple[int, int]) -> np.ndarray:
    return np.broadcast_to(np.uint8(0), (*shape, 3))
