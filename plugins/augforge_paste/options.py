"""The options of `paste`."""

from typing import Annotated, Literal, Self

from pydantic import Field

from augforge.plugin import ImageSetOption, MaskMethod, Options, span

Blend = Literal["sharp", "feather", "through", "clear"]
SEE_THROUGH = ("through", "clear")


class PasteOptions(Options):
    objects: ImageSetOption | None = None
    """In place of the training split's: a folder of RGBA cut-outs, or `{branch: NAME}` for a sampler's crops."""
    masks: MaskMethod = "sam"
    """How objects are cut out. grabcut and box, a soft-edged copy of the whole box, need no model."""
    bank: int = Field(default=400, ge=1, le=10_000)
    """The most objects of one class to cut out."""
    classes: list[str] | None = Field(default=None, min_length=1)
    """Paste only objects of these classes."""
    number: Annotated[tuple[int, int], span(0, 100)] = (1, 3)
    """Objects to add to an image."""
    balance: float | None = Field(default=None, gt=0, le=0.5)
    """In place of number: add just enough objects for each class to have this share of the branch's boxes."""
    scale: Annotated[tuple[float, float], span(0.05, 20)] = (0.6, 1.3)
    """An object's size, as a factor on the share of the frame that it had."""
    size: Annotated[tuple[float, float], span(0.005, 1)] | None = None
    """In place of scale: an object's side, as a share of the frame's."""
    position: Literal["data", "anywhere"] = "data"
    """data is near where objects of its class are in the training split."""
    rotate: float = Field(default=20, ge=0, le=180)
    """The largest rotation, in degrees either way."""
    stretch: float = Field(default=1.2, ge=1, le=3)
    """The largest factor by which an object's width changes against its height."""
    flip: bool = True
    """Mirror half of the objects."""
    blend: list[Blend] = Field(default=["sharp", "feather", "through"], min_length=1)
    """Each object takes one. through lets the background's texture show. clear keeps only its rim and creases."""
    opacity: Annotated[tuple[float, float], span(0.2, 1)] = (0.75, 1)
    """How solid an object is."""
    match: Annotated[tuple[float, float], span(0, 1)] = (0.6, 1)
    """How far an object takes on the light, colour, blur and noise of its new place."""
    patches: Annotated[tuple[int, int], span(0, 100)] = (0, 2)
    """Pieces of background to paste in the same way, without a box, so that a seam predicts nothing."""
    max_cover: float = Field(default=0.25, ge=0, le=0.7)
    """The share of an object that later ones may hide, and of a new one that may lie over others."""

    def for_quick_run(self) -> Self:
        return self.at_most(bank=60)
