"""The `data:` section of a recipe."""

import unicodedata
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from augforge.data.links import without_secrets
from augforge.data.split_options import SplitOptions
from augforge.data.tile_options import TileOptions
from augforge.interfaces.options import Options

Split = Literal["train", "validation", "test"]
TaskName = Literal["detect", "segment", "pose", "obb"]
BoxFormat = Literal[
    "xywh", "xyxy", "cxcywh", "yxyx", "xywh_relative", "xyxy_relative", "cxcywh_relative", "yxyx_relative"
]

BOX_FORMAT_ALIASES = {"coco": "xywh", "voc": "xyxy", "pascal_voc": "xyxy", "yolo": "cxcywh_relative"}


class Columns(Options):
    """Column names, for tables that do not use the usual ones. A dot reaches into a column: `faces.box`."""

    image: str | None = None
    """The images, or their file names."""
    objects: str | None = None
    """The column that holds both boxes and their classes."""
    bbox: str | list[str] | None = None
    """The boxes. In a CSV, a list of four columns."""
    category: str | None = None
    """The class of each box."""
    label: str | None = None
    """The class of the whole image."""


class DatasetOptions(Options):
    path: str | None = None
    """A folder, a zip, a tar archive, the URL of an archive, a data.yaml, a Hub id, a run, or demo."""
    format: str | None = None
    """A reader, such as yolo, coco, voc, csv, classes or images. The default goes by the layout."""
    annotations: str | list[str] | None = None
    """The annotation files to read: names, folders or patterns within the dataset. The default is all of them."""
    config: str | None = None
    """A Hugging Face dataset's configuration."""
    columns: Columns = Columns()
    """Column names, for tables that do not use the usual ones."""
    box_format: BoxFormat | None = None
    """What a table's four numbers mean. Relative ones are fractions of the image."""
    task: Literal["detect", "segment", "obb"] | None = None
    """detect keeps only boxes. segment takes a plain box for a polygon, and obb for an oriented box."""
    flip_idx: list[NonNegativeInt] | None = None
    """Each keypoint's mirror image, counting from 0. The default is the data's own, or goes by left and right."""
    point_size: float | None = Field(default=None, gt=0, le=10_000)
    """The width in pixels of an object that is marked only by a point or a line."""
    yolo_rows: Literal["box", "polygon"] | None = None
    """What a YOLO row of more than four values is. box drops what follows the fourth."""
    rotation: Literal["degrees", "radians", "ignore"] | None = None
    """The unit of the boxes' angles: a YOLO row's fifth value, or a field called rotation or angle."""
    box_frame: Literal["upright", "stored"] | None = None
    """Whether boxes were drawn after or before the images' EXIF rotation. The default goes by the boxes."""
    iscrowd: Literal["crowd", "object"] | None = None
    """What iscrowd marks in COCO. The default is a crowd region, except on CVAT's masks."""
    pixel_range: tuple[float, float] | None = None
    """The values that become black and white in images of more than 8 bits. The default is measured."""
    classes: dict[str, str | None] = Field(default_factory=dict)
    """Old name to new name. One new name for several merges them, null drops a class, and * means all others."""
    unlabelled: Literal["background", "unknown"] | None = None
    """What an image without an annotation is. The default follows the format's convention."""
    download: str | None = None
    """A link to show when the data is missing. It is never fetched."""

    @property
    def name(self) -> str:
        """For messages and records, which must not hold a link's token."""
        return str(without_secrets(self.path or "dataset"))

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | Path) else value

    @field_validator("classes", mode="before")
    @classmethod
    def _renamings(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError('to keep only some classes, write {can: can, bag: bag, "*": null}')
        if isinstance(value, dict) and any(new in ("None", "none") and new != old for old, new in value.items()):
            raise ValueError("to drop a class, write null")
        return value

    @field_validator("classes")
    @classmethod
    def _composed_names(cls, value: dict[str, str | None]) -> dict[str, str | None]:
        if any(new is not None and not new.strip() for new in value.values()):
            raise ValueError("a class needs a name; to drop one, write null")
        composed = partial(unicodedata.normalize, "NFC")
        return {composed(old): new and composed(new) for old, new in value.items()}

    @field_validator("pixel_range")
    @classmethod
    def _rising(cls, value: tuple[float, float] | None) -> tuple[float, float] | None:
        if value and value[0] >= value[1]:
            raise ValueError("give the value for black first, then a higher one for white")
        return value

    @field_validator("box_format", mode="before")
    @classmethod
    def _alias(cls, value: Any) -> Any:
        return BOX_FORMAT_ALIASES.get(value, value) if isinstance(value, str) else value


class Part(DatasetOptions):
    """One split taken from a dataset of its own, or from another split of the main one."""

    use: Split | None = None
    """Which of its splits to take."""


class DataOptions(DatasetOptions):
    train: Part | None = None
    """Take this split from another dataset, or from another split."""
    validation: Part | None = None
    """As train."""
    test: Part | None = None
    """As train."""
    split: SplitOptions | None = None
    """Pool the images, and make new splits that do not leak."""
    limit: PositiveInt | dict[Split, PositiveInt] | None = None
    """A seeded random sample of this many training images, or a number for each split."""
    labelled: PositiveInt | None = None
    """For experiments: this many training images, a seeded sample, keep their labels. The rest are not annotated."""
    tile: TileOptions | None = None
    """Cut every split into overlapping tiles. split, limit and labelled go by whole frames."""
    on_error: Literal["stop", "skip"] = "stop"
    """skip leaves out, and records, images that have a fault."""

    def parts(self) -> dict[str, Part]:
        """The splits that have options of their own."""
        return {split: part for split in get_args(Split) if (part := getattr(self, split))}

    def limit_of(self, split: str) -> int | None:
        limits: dict[Any, int] = {"train": self.limit} if isinstance(self.limit, int) else self.limit or {}
        return limits.get(split)

    def local_paths(self) -> list[Path]:
        """The files and folders on this machine that the data is read from."""
        parts = [self, *self.parts().values()]
        paths = [Path(part.path).expanduser().resolve() for part in parts if part.path]
        return [path for path in paths if path.exists()]

    def at(self, path: str | None) -> Self:
        """The same options for data at another place, as `--data` asks."""
        return self.model_copy(update={"path": path, "download": None})
