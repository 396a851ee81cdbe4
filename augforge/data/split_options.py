"""The `data.split` section of a recipe."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from augforge.plugin.options import Options

Share = Annotated[float, Field(ge=0, le=1)]


class SplitOptions(Options):
    train: Share | None = None
    """Share of the images. With no share given: 0.7, 0.15 and 0.15."""
    validation: Share | None = None
    """Share of the images."""
    test: Share | None = None
    """Share of the images."""
    pattern: str | None = None
    """A regular expression. Images whose paths give the same match stay together."""
    column: str | None = None
    """Images with the same value in this column stay together."""

    @property
    def shares(self) -> dict[str, float]:
        if self.train is self.validation is self.test is None:
            return {"train": 0.7, "validation": 0.15, "test": 0.15}
        test = self.test or 0.0
        validation = max(0.0, 1 - (self.train or 1) - test) if self.validation is None else self.validation
        train = 1 - validation - test if self.train is None else self.train
        return {"train": train, "validation": validation, "test": test}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if abs(sum(self.shares.values()) - 1) > 0.011 or self.shares["train"] <= 0:
            raise ValueError("the shares must add up to 1 and leave some for train")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from error
        return self
