"""The options of `cyclegan`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from augforge.plugin import Options
from augforge_gan.looks import Words
from augforge_gan.options import GanOptions, TrainConfig

DIRECTIONS = ("to_target", "to_source")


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
    default_steps = 2000

    batch: int = Field(default=2, ge=1)
    """Patches of each domain in a step."""
    lr: float = Field(default=5e-4, gt=0, le=1)
    """Adam's learning rate. It falls to zero over the second half."""
    cycle: float = Field(default=2, ge=0)
    """The weight of the L1 loss on a picture translated there and back."""
    identity: float = Field(default=0, ge=0)
    """The weight of the L1 loss on a picture that needs no translation, as a share of cycle."""
    boxes: float = Field(default=6, ge=0)
    """The weight of the loss that keeps the structure inside boxes. Above 0, the discriminators also ignore boxes."""


class CycleGanOptions(GanOptions):
    presets = {
        "paper": {
            "patch": 256,
            "width": 64,
            "blocks": 9,
            "train": {"epochs": 200, "batch": 4, "lr": 2e-4, "cycle": 10, "identity": 0.5, "boxes": 0},
        }
    }

    target: Annotated[Target, BeforeValidator(_bare_path, json_schema_input_type=str | Target)] = Target()
    """The images whose look it learns: a path, or a mapping."""
    preset: Literal["small", "paper"] = "small"
    """paper is UWCycleGAN's networks and losses. small takes each output's colours from one target image."""
    direction: Literal["forward", "reverse", "round-trip"] = "forward"
    """To the target's look, away from it, or there and back. One fit serves all three."""
    crops: bool = False
    """Learn from the objects' crops, and make one crop of each source."""
    size: int = Field(default=256, ge=32, le=2048, multiple_of=8)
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
    """Without steps or epochs, it takes 2,000 steps."""

    def for_quick_run(self) -> Self:
        return self.model_copy(update={"train": self.train.for_quick_run()})
