"""What a recipe may say."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from augforge.data.box_policy import BoxPolicy as BoxPolicy
from augforge.data.options import DataOptions
from augforge.interfaces.options import Options


class ImageOptions(Options):
    format: Literal["auto", "jpeg", "png"] = "auto"
    """auto stores JPEG, or PNG where the source is lossless."""
    quality: int = Field(default=95, ge=1, le=100)
    """JPEG quality."""


class SourceOptions(Options):
    path: str | None = Field(default=None, min_length=1)
    """Images from outside the data: any dataset or DATA:SPLIT, a video, or a folder of videos. No label is read."""
    every: float | None = Field(default=None, ge=0.001)
    """Seconds between a video's frames. The default is 1."""
    annotated: bool | None = None
    """In place of a path: the training images that are annotated, or those that are not."""
    classes: list[str] | None = Field(default=None, min_length=1)
    """In place of a path: the training images that show any of these classes."""
    limit: int | None = Field(default=None, ge=1)
    """A seeded random sample of at most this many images. With tiles, it counts frames."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | Path) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.path, self.annotated, self.classes].count(None) != 2:
            raise ValueError("give one of path, annotated and classes")
        if self.every and not self.path:
            raise ValueError("every goes with the path of a video")
        return self

    @property
    def unlabelled(self) -> bool:
        return bool(self.path) or self.annotated is False


class BranchSchema(Options):
    source: SourceOptions | None = None
    """The images that it starts from: a path, or a mapping. The default is the training split."""
    copies: int | None = Field(default=None, ge=1, le=10_000)
    """Outputs for each source image, up to 10,000. The default is 1."""
    count: int | None = Field(default=None, ge=1, le=100_000_000)
    """An exact number of outputs, up to 100 million, in place of copies."""
    share: float | None = Field(default=None, gt=0, lt=1)
    """In place of copies: repeat its annotated images until they are this part of the annotated training rows."""
    steps: list[Any] | None = None
    """Augmenters, in order, each as `name: options`. Without any, images are kept byte for byte."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.copies and self.count:
            raise ValueError("give copies or count, not both")
        if self.share and (self.copies or self.count):
            raise ValueError("share sets the number of outputs, so give no copies or count with it")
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

    @field_validator("branches")
    @classmethod
    def _shares_leave_some(cls, branches: dict[str, BranchSchema]) -> dict[str, BranchSchema]:
        if math.fsum(branch.share or 0 for branch in branches.values()) >= 1:
            raise ValueError("the shares must add up to less than 1. Leave one branch without a share")
        return branches
