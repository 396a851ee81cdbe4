"""The `data.tile` section of a recipe."""

from typing import Self

from pydantic import Field, PrivateAttr

from augforge.data.box_policy import BoxPolicy
from augforge.interfaces.options import Options


class TileOptions(Options):
    size: int = Field(default=640, ge=32)
    """A tile's side in pixels."""
    overlap: float = Field(default=0.2, ge=0, le=0.75)
    """The least share of its side that a tile has in common with the next."""
    empty: float = Field(default=0.1, ge=0, le=1)
    """The largest share of the annotated training tiles that have no object. Held-out splits keep every tile."""

    _policy: BoxPolicy = PrivateAttr(default_factory=BoxPolicy)

    @property
    def policy(self) -> BoxPolicy:
        """The recipe's `boxes:`. It goes with these options, since data is loaded without its recipe."""
        return self._policy

    def ruled_by(self, policy: BoxPolicy) -> Self:
        ruled = self.model_copy()
        ruled._policy = policy
        return ruled
