"""The options of `water`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from augforge.plugin import ImageSetOption, Options, span

Jerlov = Literal["I", "IA", "IB", "II", "III", "1", "3", "5", "7", "9"]
REPLACED_BY_LIKE = ("type", "range", "depth", "turbidity", "backscatter", "sediment", "surface", "lamp")


def _names(value: Any) -> Any:
    return [str(each).upper() for each in (value if isinstance(value, list) else [value])]


class WaterOptions(Options):
    like: ImageSetOption | None = None
    """Unlabelled footage of your site. Each output takes the light, haze and grain of one of its frames."""
    type: Annotated[list[Jerlov], BeforeValidator(_names, json_schema_input_type=list[Jerlov | int] | Jerlov | int)] = (
        Field(default=list(get_args(Jerlov)), min_length=1)
    )
    """Jerlov water types. I to III are ocean, and 1 to 9 coastal."""
    range: Annotated[tuple[float, float], span(0, 100)] = (0.5, 3)
    """Metres from the camera to the middle of the scene."""
    relief: float = Field(default=0.35, ge=0, le=1)
    """How much the range varies across a frame: the standard deviation of its logarithm."""
    depth: Annotated[tuple[float, float], span(0, 200)] = (0.5, 5)
    """Metres of water that daylight has crossed."""
    turbidity: Annotated[tuple[float, float], span(0, 10)] = (0, 0.3)
    """Scattering by suspended matter, per metre."""
    backscatter: Annotated[tuple[float, float], span(0, 1)] = (0.1, 0.4)
    """The brightness of open water, where white is 1."""
    blur: float = Field(default=1, ge=0, le=10)
    """A factor on the blur of forward scatter."""
    sediment: float = Field(default=0.2, ge=0, le=1)
    """The chance of brown, silty water."""
    particles: float = Field(default=0.4, ge=0, le=1)
    """The chance of drifting particles."""
    caustics: float = Field(default=0.15, ge=0, le=1)
    """The chance of the net of light that waves cast."""
    surface: float = Field(default=0.3, ge=0, le=1)
    """The chance of a glow and shafts of light from the surface."""
    lamp: float = Field(default=0.15, ge=0, le=1)
    """The chance of darkness, lit only by the vehicle's lamp."""
    bubbles: float = Field(default=0, ge=0, le=1)
    """The chance of bright bubbles and flecks close to the lens."""
    captions: float = Field(default=0, ge=0, le=1)
    """The chance of the rows of figures that a vehicle writes over its video."""
    shot_in: Literal["auto", "air", "water"] = "auto"
    """If a source was shot in water, its own haze and colour cast are removed first. auto decides for each frame."""
    min_contrast: float = Field(default=6, ge=0, le=50)
    """Draw again if an object's structure fades below this many grey levels, RMS. 0 lets objects vanish."""

    @model_validator(mode="after")
    def _fitted_or_given(self) -> Self:
        for name in REPLACED_BY_LIKE if self.like else ():
            if getattr(self, name) != WaterOptions.model_fields[name].default:
                raise ValueError(f"`like` fits what `{name}` would set. Give one of them")
        return self
