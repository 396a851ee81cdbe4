"""The options of `dcgan`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from augforge_gan.looks import Words, listed
from augforge_gan.options import GanOptions, TrainConfig

Kind = Literal["class", "look"]


class DcganTrainConfig(TrainConfig):
    default_steps = 8000

    batch: int = Field(default=8, ge=2)
    """Pictures a step."""
    lr: float = Field(default=1.5e-3, gt=0, le=1)
    """Adam's learning rate."""


class DcganOptions(GanOptions):
    presets = {"pgan": {"width": 64, "condition": [], "train": {"epochs": 300, "batch": 128, "lr": 2e-4}}}

    preset: Literal["small", "pgan"] = "small"
    """pgan is the published networks and training. small adds what few images need."""
    size: Literal[32, 64, 128, 256] = 64
    """The side of its square pictures."""
    width: int = Field(default=24, ge=4, le=256)
    """The networks' width: their layers have up to 8 times as many channels."""
    crops: bool = False
    """Learn the objects' crops, in place of whole frames."""
    backgrounds: bool = False
    """Learn the parts of annotated frames that show no object. Its pictures then count as empty, for `paste`."""
    condition: Annotated[list[Kind], BeforeValidator(listed, json_schema_input_type=list[Kind] | Kind)] = [
        "class",
        "look",
    ]
    """What it learns to be asked for."""
    classes: Annotated[list[str], BeforeValidator(listed, json_schema_input_type=list[str] | str)] = []
    """Make only these classes, in equal shares. The default follows the data."""
    look: Words = []
    """Make only the third of the training looks that best fits these words."""
    train: DcganTrainConfig = DcganTrainConfig()
    """Without steps or epochs, it takes 8,000 steps."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if self.backgrounds and (self.crops or self.classes):
            raise ValueError("backgrounds show no object, so they go with neither crops nor classes")
        return self

    def for_quick_run(self) -> Self:
        return self.model_copy(update={"train": self.train.for_quick_run()})
