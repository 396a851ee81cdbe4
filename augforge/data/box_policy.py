"""The `boxes:` section of a recipe, which rules the objects that a step or a tile's border has cut."""

import numpy as np
from pydantic import Field

from augforge.boxes import Boxes
from augforge.interfaces.options import Options


class BoxPolicy(Options):
    min_visible: float = Field(default=0.2, ge=0, le=1)
    """Drop a box with less than this share of its object in view."""
    min_size: float = Field(default=2.0, ge=0)
    """Drop a box that was cut or shrunk to fewer pixels across."""
    plain_size: float = Field(default=8.0, ge=0)
    """Draw again if a dropped box's object still shows this many pixels each way. In a tile, it is painted out."""
    attempts: int = Field(default=10, ge=1, le=1000)
    """Draws for one output, if the policy or a step rejects them, before it is skipped."""

    def keeps(self, before: Boxes | None, after: Boxes) -> np.ndarray:
        """Which of `after` keep their boxes."""
        sides = after.sizes.min(axis=1)
        # A box that was tiny in the source is the user's label, not a remnant, until something shrinks it.
        given = dict(zip(before.ids.tolist(), before.sizes.min(axis=1).tolist(), strict=True)) if before else {}
        floor = np.array([min(self.min_size, given.get(key, np.inf) - 1e-3) for key in after.ids.tolist()])
        return np.asarray((after.visible >= self.min_visible) & (sides >= floor) & (sides > 0))

    def plainly_shown(self, dropped: Boxes) -> np.ndarray:
        """Which of these objects would show without a box."""
        return np.asarray(dropped.sizes.min(axis=1) >= self.plain_size)
