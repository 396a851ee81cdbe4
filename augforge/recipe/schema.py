"""What a recipe may say."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from augforge.data.options import DataOptions
from augforge.interfaces.options import Options


class BoxPolicy(Options):
    min_visible: float = Field(default=0.2, ge=0, le=1)
    """Drop a box with less than this share of its object in view."""
    min_size: float = Field(default=2.0, ge=0)
    """Drop a box that was cut or shrunk to fewer pixels across."""
    plain_size: float = Field(default=8.0, ge=0)
    """Draw again if a dropped box's object still shows this many pixels each way."""
    attempts: int = Field(default=10, ge=1, le=1000)
    """Draws for one output, if the policy or a step rejects them, before it is skipped."""


class ImageOptions(Options):
    format: Literal["auto", "jpeg", "png"] = "auto"
    """auto stores JPEG, or PNG where the source is lossless."""
    quality: int = Field(default=95, ge=1, le=100)
    """JPEG quality."""


class BranchSchema(Options):
    copies: int | None = Field(default=None, ge=1, le=10_000)
    """Outputs for each training image, up to 10,000. The default is 1."""
    count: int | None = Field(default=None, ge=1, le=100_000_000)
    """An exact number of outputs, up to 100 million, in place of copies."""
    steps: list[Any] | None = None
    """Augmenters, in order, each as `name: options`. Without any, images are kept byte for byte."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.copies and self.count:
            raise ValueError("give copies or count, not both")
        return self


class Chance(Options):
    p: float = Field(default=1.0, ge=0, le=1)
    """The chance that this step is applied."""


class RecipeSchema(Options):
    seed: int = 0
    """Every random choice follows from it."""
    data: DataOptions = DataOptions()
    """A path, or a mapping of data options."""
    branches: dict[str, BranchSchema] = Field(min_length=1)
    """Named branches. The training split becomes their union."""
    checks: list[Any] | None = None
    """Checks to run on the result, each as `name: options`."""
    boxes: BoxPolicy = BoxPolicy()
    """When a box is dropped, and when an output is drawn again."""
    images: ImageOptions = ImageOptions()
    """How outputs are stored."""
    on_error: Literal["stop", "skip"] = "stop"
    """skip leaves out, and records, faulty source images and outputs on which a step fails."""
