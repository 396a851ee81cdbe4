"""The options of `cyclegan`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from augforge.plugin import MaskMethod, Options, has_sam
from augforge_gan.looks import Words
from augforge_gan.options import GanOptions, TrainConfig

DIRECTIONS = ("to_target", "to_source")
DEPTH, LIGHT_MAP_CELLS = 4, 6


class Target(Options):
    path: str | None = None
    """Any dataset, or DATA:SPLIT. Its labels are not read. Without it, the target is part of the training split."""
    limit: int | None = Field(default=None, ge=1)
    """Use only this many of its images, which leaves the others free to score against."""
    look: Words = []
    """Use the images that best fit these words. In the training split, the default is murky."""
    share: float = Field(default=0.333, gt=0, lt=1)
    """The share of the images that `look` chooses."""

    @model_validator(mode="after")
    def _limit_needs_path(self) -> Self:
        if self.limit and not self.path:
            raise ValueError("limit goes with a path. For a part of the training split, use share")
        return self


def _bare_path(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class CycleGanTrainConfig(TrainConfig):
    default_steps = 2500

    batch: int = Field(default=4, ge=1)
    """Patches of each domain in a step."""
    lr: float = Field(default=1e-3, gt=0, le=1)
    """Adam's learning rate. It falls to zero over the second half."""
    contrastive: float = Field(default=0.1, ge=0)
    """For a fit of one direction: the weight of the loss that keeps the source's layout."""
    cycle: float | None = Field(default=None, ge=0)
    """The weight of the L1 loss on a picture translated there and back: 2. Setting it fits both directions."""
    identity: float = Field(default=0, ge=0)
    """The weight of the L1 loss on a picture that needs no translation, as a share of cycle."""
    boxes: float | None = Field(default=None, ge=0)
    """The weight of the loss that keeps the structure inside boxes: 0 with masks, and 6 without."""


class FitSettings(BaseModel):
    """What a stored fit needs in order to translate. The defaults are what a fit of format 1 leaves unsaid."""

    preset: str
    size: int
    crops: bool
    width: int
    blocks: int
    depth: int = 3
    cells: int = 1
    masked: bool = False
    directions: tuple[str, ...] = DIRECTIONS


class CycleGanOptions(GanOptions):
    presets = {
        "paper": {
            "masks": "none",
            "size": 256,
            "patch": 256,
            "width": 64,
            "blocks": 9,
            "train": {"epochs": 200, "batch": 4, "lr": 2e-4, "cycle": 10, "identity": 0.5, "boxes": 0},
        }
    }

    target: Annotated[Target, BeforeValidator(_bare_path, json_schema_input_type=str | Target)] = Target()
    """The images whose look it learns: a path, or a mapping."""
    preset: Literal["small", "paper"] = "small"
    """paper is UWCycleGAN's networks and losses. small takes each output's light from one target image."""
    direction: Literal["forward", "reverse", "round-trip"] = "forward"
    """To the target's look, away from it, or there and back. The last two need a fit of both directions."""
    masks: MaskMethod | Literal["none"] | None = Field(default=None, validate_default=True)
    """How objects are cut out, to be put back on the translated frame: sam if it is installed, or else grabcut."""
    crops: bool = False
    """Learn from the objects' crops, and make one crop of each source."""
    size: int = Field(default=160, ge=32, le=2048, multiple_of=8)
    """The short side at which the networks work. Outputs keep the source's size and finer detail."""
    patch: int = Field(default=128, ge=32, multiple_of=8)
    """The side of a training patch, up to size."""
    width: int = Field(default=24, ge=4, le=256)
    """Channels of the first layer."""
    blocks: int = Field(default=3, ge=1, le=32)
    """Residual blocks."""
    survival: float = Field(default=0.8, ge=0, le=1)
    """Reject an output if an object's structure correlates less than this with its source's."""
    restore: float = Field(default=0, ge=0, le=1)
    """Before that, put back the strong structure of an object that correlates less than this, in the new colours."""
    train: CycleGanTrainConfig = CycleGanTrainConfig()
    """Without steps or epochs, it takes 2,500 steps."""

    @field_validator("masks")
    @classmethod
    def _installed_method(cls, given: str | None) -> str:
        """Chosen here, so that cache keys and the stored recipe name it."""
        return given or ("sam" if has_sam() else "grabcut")

    def fit_settings(self, has_boxes: bool) -> FitSettings:
        """Without masks an object must come through the networks, so they stay closer to the source."""
        masked = has_boxes and self.masks != "none"
        one_way = masked and self.preset == "small" and self.direction == "forward" and self.train.cycle is None
        return FitSettings(
            **self.model_dump(include={"preset", "size", "crops", "width", "blocks"}),
            depth=DEPTH,
            cells=LIGHT_MAP_CELLS if masked else 1,
            masked=masked,
            directions=DIRECTIONS[:1] if one_way else DIRECTIONS,
        )

    def for_quick_run(self) -> Self:
        return self.model_copy(update={"train": self.train.for_quick_run()})
