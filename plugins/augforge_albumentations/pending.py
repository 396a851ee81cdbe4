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

# Common transforms that keep an image's shape, and whose parameters do not depend on its pixels.
FILTERS = (A.GaussianBlur, A.Blur, A.MotionBlur, A.MedianBlur, A.Sharpen, A.CLAHE, A.ImageCompression)

Pass = Callable[[np.ndarray], np.ndarray]


def can_wait(transform: Any) -> bool:
    """Whether it can be put off. Such a transform draws its parameters from the image's shape alone."""
    return isinstance(transform, (*MOVES, *FILTERS, A.HueSaturationValue, A.ColorJitter)) or is_table(transform)


def applied(transform: Any, drawn: dict[str, Any], image: np.ndarray) -> np.ndarray:
    return np.asarray(transform.apply_with_params(drawn, image=image)["image"])


class PendingImage:
    """Its passes come first, then its moves, and then its tables. The array that it is given is never written to."""

    def __init__(self, image: np.ndarray) -> None:
        self.given = image
        self.passes: list[Pass] = []
        self.moves: list[Move] = []
        self.tables: list[Table] = []
        self.set(image)

    def set(self, image: np.ndarray) -> None:
        """After `pixels`, what a transform that cannot wait has made of them."""
        self.image, self.shape = image, image.shape[:2]

    def placeholder(self) -> np.ndarray:
        """An array of its shape that holds no pixels."""
        return _placeholder(self.shape)

    def pixels(self) -> np.ndarray:
        self._end_pass()
        while self.passes:
            self.image = self.passes.pop(0)(self.image)
        return self.image

    def own_pixels(self) -> np.ndarray:
        """For code that may work in place."""
        if np.may_share_memory(self.pixels(), self.given):
            self.image = self.image.copy()
        return self.image

    def add(self, transform: Any, drawn: dict[str, Any]) -> bool:
        """Put off a transform that `can_wait`. False if, with these parameters, it must be applied now."""
        if isinstance(transform, MOVES):
            if move := move_of(transform, drawn):
                if self.tables or not can_follow(self.moves, move):
                    self._end_pass()
                self.moves.append(move)
                self.shape = move.after[::-1]
            return move is not None
        if isinstance(transform, FILTERS):
            self._add_pass(partial(applied, transform, drawn))
        elif isinstance(transform, A.HueSaturationValue):
            self._shift(drawn["hue_shift"], drawn["sat_shift"], drawn["val_shift"])
        elif isinstance(transform, A.ColorJitter):
            self._jitter(transform, drawn)
        else:
            self._map(partial(transform.apply, **drawn))
        return True

    def _add_pass(self, function: Pass) -> None:
        self._end_pass()
        self.passes.append(function)

    def _end_pass(self) -> None:
        if self.moves:
            self.passes.append(partial(moved, moves=self.moves))
        if self.tables:
            self.passes.append(partial(recoloured, tables=self.tables, spare=self.given))
        self.moves, self.tables = [], []

    def _map(self, function: Pass) -> None:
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
                self._add_pass(partial(_with_contrast, factor))
            else:
                self._add_pass(partial(adjust, factor=factor))


def _with_contrast(factor: float, image: np.ndarray) -> np.ndarray:
    """As the library's, with a far quicker mean."""
    mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
    return np.asarray(multiply_add(image, factor, mean * (1 - factor)))


@lru_cache(maxsize=64)
def _placeholder(shape: tuple[int, ...]) -> np.ndarray:
    return np.broadcast_to(np.uint8(0), (*shape, 3))
