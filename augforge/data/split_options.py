"""The `data.split` section of a recipe."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from augforge.interfaces.options import Options

Share = Annotated[float, Field(ge=0, le=1)]
NO_SHARE = 1e-9  # what rounding leaves of 1 - 0.7 - 0.3


class SplitOptions(Options):
    train: Share | None = None
    """Share of the images. With no share given: 0.7, 0.15 and 0.15."""
    validation: Share | None = None
    """Share of the images. The default is what train and test leave."""
    test: Share | None = None
    """Share of the images. A supplied split that gets no share stays as it is; a share of 0 pools it."""
    pool: list[Literal["train", "validation", "test"]] | None = Field(default=None, min_length=1)
    """The supplied splits to take images from. The default is all those that get a share."""
    pattern: str | None = None
    """A regular expression. Images whose paths give the same match stay together, in place of their video."""
    column: str | None = None
    """Images with the same value in this column stay together, in place of their video."""
    gap: int | None = Field(default=None, ge=1)
    """Cut videos wherever the next image is this many frames on. Footage nearer to a held-out frame is left out."""

    @property
    def shares(self) -> dict[str, float]:
        if self.train is self.validation is self.test is None:
            return {"train": 0.7, "validation": 0.15, "test": 0.15}
        test = self.test or 0.0
        validation = max(0.0, 1 - (self.train or 1) - test) if self.validation is None else self.validation
        train = 1 - validation - test if self.train is None else self.train
        return {"train": train, "validation": validation, "test": test}

    def replaces(self, split: str) -> bool:
        """Whether a supplied split of this name gives way to the new ones."""
        return self.shares[split] > NO_SHARE or getattr(self, split) is not None or split in (self.pool or ())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if abs(sum(self.shares.values()) - 1) > 0.011 or self.shares["train"] <= 0:
            raise ValueError("the shares must add up to 1 and leave some for train")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from error
        return self
