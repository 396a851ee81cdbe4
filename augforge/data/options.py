"""The `data:` section of a recipe."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from augforge.plugin.options import Options

Split = Literal["train", "validation", "test"]
Format = Literal["yolo", "darknet", "coco", "voc", "csv", "imagefolder", "huggingface", "classes", "images"]
BoxFormat = Literal[
    "xywh", "xyxy", "cxcywh", "yxyx", "xywh_relative", "xyxy_relative", "cxcywh_relative", "yxyx_relative"
]
Share = Annotated[float, Field(ge=0, le=1)]

BOX_FORMAT_ALIASES = {"coco": "xywh", "voc": "xyxy", "pascal_voc": "xyxy", "yolo": "cxcywh_relative"}


class Columns(Options):
    """Column names, for tables that do not use the usual ones. A dot reaches into a column: `faces.box`."""

    image: str | None = None
    objects: str | None = None
    bbox: str | list[str] | None = None
    category: str | None = None
    label: str | None = None


class DatasetOptions(Options):
    path: str | None = None
    format: Format | None = None
    config: str | None = None
    columns: Columns = Columns()
    box_format: BoxFormat | None = None
    classes: dict[str, str | None] = Field(default_factory=dict)
    unlabelled: Literal["background", "unknown"] | None = None
    download: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | Path) else value

    @field_validator("box_format", mode="before")
    @classmethod
    def _alias(cls, value: Any) -> Any:
        return BOX_FORMAT_ALIASES.get(value, value) if isinstance(value, str) else value


class Part(DatasetOptions):
    """One split taken from a dataset of its own, or from another split of the main one."""

    use: Split | None = None


class SplitOptions(Options):
    train: Share | None = None
    validation: Share | None = None
    test: Share | None = None
    pattern: str | None = None
    column: str | None = None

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


class DataOptions(DatasetOptions):
    train: Part | None = None
    validation: Part | None = None
    test: Part | None = None
    split: SplitOptions | None = None
    limit: PositiveInt | dict[Split, PositiveInt] | None = None
    on_error: Literal["stop", "skip"] = "stop"

    def local_paths(self) -> list[Path]:
        """The files and folders on this machine that the data is read from."""
        parts = [part for part in (self, self.train, self.validation, self.test) if part]
        paths = [Path(part.path).expanduser().resolve() for part in parts if part.path]
        return [path for path in paths if path.exists()]

    def at(self, path: str | None) -> Self:
        """The same options for data at another place, as `--data` asks."""
        return self.model_copy(update={"path": path, "download": None})
