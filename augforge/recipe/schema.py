"""What a recipe may say."""

from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from augforge.data.options import DataOptions
from augforge.errors import Place
from augforge.plugin.options import Options


class BoxPolicy(Options):
    min_visible: float = Field(default=0.2, ge=0, le=1)
    min_size: float = Field(default=2.0, ge=0)
    plain_size: float = Field(default=8.0, ge=0)
    attempts: int = Field(default=10, ge=1, le=1000)


class ImageOptions(Options):
    format: Literal["auto", "jpeg", "png"] = "auto"
    quality: int = Field(default=95, ge=1, le=100)


class BranchSchema(Options):
    copies: int | None = Field(default=None, ge=1, le=10_000)
    count: int | None = Field(default=None, ge=1, le=100_000_000)
    steps: list[Any] | None = None

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.copies and self.count:
            raise ValueError("give copies or count, not both")
        return self


class Chance(Options):
    p: float = Field(default=1.0, ge=0, le=1)


class RecipeSchema(Options):
    seed: int = 0
    data: DataOptions = DataOptions()
    branches: dict[str, BranchSchema] = Field(min_length=1)
    checks: list[Any] | None = None
    boxes: BoxPolicy = BoxPolicy()
    images: ImageOptions = ImageOptions()
    on_error: Literal["stop", "skip"] = "stop"


@dataclass(frozen=True)
class Step:
    """A plugin with validated options: an augmenter in a branch, or a check. It can travel to a worker."""

    name: str
    plugin: type
    options: dict[str, Any]
    distribution: tuple[str, str]
    at: Place
    p: float = 1.0

    def build(self) -> Any:
        return self.plugin(self.plugin.Options.model_validate(self.options))  # type: ignore[attr-defined]

    def resolved(self) -> dict[str, Any]:
        """The step as a recipe would write it, with every default filled in."""
        options = self.plugin.Options.model_validate(self.options).model_dump(mode="json")  # type: ignore[attr-defined]
        return {self.name: options if self.p == 1 else {"p": self.p, **options}}

    def versions(self) -> dict[str, str]:
        libraries = {name: version_of(name) for name in self.plugin.libraries}  # type: ignore[attr-defined]
        return dict([self.distribution], **libraries)


@dataclass(frozen=True)
class Branch:
    name: str
    steps: tuple[Step, ...] = ()
    copies: PositiveInt = 1
    count: PositiveInt | None = None


@cache
def version_of(distribution: str) -> str:
    return metadata.version(distribution)
