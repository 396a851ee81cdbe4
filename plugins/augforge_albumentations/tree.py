"""Turn a recipe's list of transforms into Albumentations objects, or say what is wrong with it."""

import inspect
from typing import Any

from pydantic import ValidationError

from augforge.plugin import ImageSet, ImageSetOption, OptionError, Place, check_arguments, named_item, suggest
from augforge_albumentations.corrected import DEFAULTS, SUBCLASSES
from augforge_albumentations.leaf import Leaf
from augforge_albumentations.library import A

CONTAINERS = ("OneOf", "SomeOf", "RandomOrder", "OneOrOther", "Sequential", "Compose")
CHANNELS = "SelectiveChannelTransform"
NEED_REFERENCES = ("FDA", "HistogramMatching", "PixelDistributionAdaptation")
UNUSABLE = {
    name: reason
    for reason, names in {
        "makes floats or tensors, and a dataset stores 8-bit pictures. Do that in the trainer": (
            "Normalize ToFloat FromFloat ToTensorV2 ToTensor3D"
        ),
        "needs other images, masks or text as input, which a recipe cannot give": (
            "OverlayElements TextImage MaskDropout CropNonEmptyMaskIfExists RandomCropNearBBox"
        ),
        "needs other images with their boxes. Use the step `mosaic`": "Mosaic",
        "runs code, which a recipe cannot hold. Write a plugin": "Lambda",
    }.items()
    for name in names.split()
}
TRANSFORMS = {
    name: SUBCLASSES.get(name, found)
    for name, found in vars(A).items()
    if inspect.isclass(found)
    and issubclass(found, A.BasicTransform)
    and not issubclass(found, A.Transform3D)
    and found not in (A.BasicTransform, A.DualTransform, A.ImageOnlyTransform)
    and name not in UNUSABLE
}


class Tree:
    def __init__(self, items: list[Any]) -> None:
        self.leaves: list[Leaf] = []
        self.nodes: list[Any] = []
        self.roots = self._build_all(items, ("transforms",))

    def _build_all(self, items: object, at: Place) -> list[Any]:
        if not isinstance(items, list) or not items:
            raise OptionError("expected a list of transforms.", at)
        return [self._build(item, (*at, index)) for index, item in enumerate(items)]

    def _build(self, item: object, at: Place) -> Any:
        if isinstance(item, dict) and len(item) == 1:
            ((key, value),) = item.items()
            if key in CONTAINERS and isinstance(value, list):
                item = {key: {"transforms": value}}
        name, arguments = named_item(item, at)
        if name in UNUSABLE:
            raise OptionError(f"{name} {UNUSABLE[name]}.", at)
        if name in (*CONTAINERS, CHANNELS):
            node = self._container(name, arguments, (*at, name))
        elif name in TRANSFORMS:
            defaults = {key: value for key, value in DEFAULTS.get(name, {}).items() if arguments.get(key) is None}
            references = _references(arguments, (*at, name)) if name in NEED_REFERENCES else None
            transform = _construct(TRANSFORMS[name], arguments | defaults, (*at, name), strict=True)
            node = Leaf(transform, arguments, (*at, name), references)
            self.leaves.append(node)
        else:
            hint = suggest(name, [*TRANSFORMS, *CONTAINERS, CHANNELS])
            raise OptionError(f'Albumentations has no 2D transform "{name}".{hint}', at)
        self.nodes.append(node)
        return node

    def _container(self, name: str, arguments: dict[str, Any], at: Place) -> Any:
        if name == "Compose":  # nested, it differs from Sequential only in its default p
            name, arguments = "Sequential", {"p": 1.0, **arguments}
        chance, count = arguments.get("p", 1), arguments.get("n", 1)
        # Containers, unlike transforms, check none of their arguments.
        if not isinstance(chance, int | float) or not 0 <= chance <= 1:
            raise OptionError("p must be a number from 0 to 1.", (*at, "p"))
        first = len(self.leaves)
        children = self._build_all(arguments.get("transforms"), (*at, "transforms"))
        if not isinstance(count, int) or count < 1 or (count > len(children) and not arguments.get("replace")):
            raise OptionError(f"n must be a whole number from 1 to {len(children)}.", (*at, "n"))
        if name != CHANNELS:
            return _construct(getattr(A, name), {**arguments, "transforms": children}, at)
        if any(isinstance(leaf.transform, A.DualTransform) or not leaf.moves_nothing for leaf in self.leaves[first:]):
            raise OptionError(f"{name} can hold only transforms that move nothing.", at)
        return Leaf(_construct(getattr(A, name), {**arguments, "transforms": children}, at), arguments, at)


def _references(arguments: dict[str, Any], at: Place) -> ImageSet:
    """Takes it out of the arguments, as the library's own argument of that name wants arrays."""
    try:
        return ImageSetOption.model_validate(arguments.pop("reference_images", None)).image_set()
    except ValidationError as error:
        message = "give the images whose look it takes, as `reference_images: PATH`, `{path, limit}` or `{branch}`."
        raise OptionError(message, at) from error


def _construct(kind: type, arguments: dict[str, Any], at: Place, **extra: Any) -> Any:
    check_arguments(kind, arguments, at)
    if not hasattr(kind.__init__, "__signature__"):  # type: ignore[misc]
        extra = {}  # only a validated constructor knows `strict`
    try:
        return kind(**arguments, **extra)
    except Exception as error:
        if isinstance(error.__cause__, ValidationError):
            fault = error.__cause__.errors()[0]
            message = fault["msg"].removeprefix("Value error, ").rstrip(".")
            raise OptionError(f"{message}.", (*at, *fault["loc"][:1])) from error
        raise OptionError(f"{kind.__name__} rejects these arguments: {error}", at) from error
