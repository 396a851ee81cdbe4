"""The public names for plugin authors. Nothing else in augforge is theirs to import."""

from augforge.boxes import Boxes
from augforge.errors import OptionError, UserError, suggest
from augforge.plugin.augmenter import Augmenter, Batch, BatchTransform, Transform
from augforge.plugin.check import Check, Outline
from augforge.plugin.draw import Draw
from augforge.plugin.hooks import hookimpl
from augforge.plugin.options import Options, check_arguments, named_item
from augforge.sample import Sample

__all__ = [
    "Augmenter",
    "Batch",
    "BatchTransform",
    "Boxes",
    "Check",
    "Draw",
    "OptionError",
    "Options",
    "Outline",
    "Sample",
    "Transform",
    "UserError",
    "check_arguments",
    "hookimpl",
    "named_item",
    "suggest",
]
