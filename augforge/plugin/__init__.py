"""The public names for plugin authors. Nothing else in augforge is theirs to import, but for `augforge.testing`."""

from augforge.boxes import Boxes
from augforge.devices import has_bf16
from augforge.errors import MissingExtra, OptionError, Place, UserError, suggest
from augforge.plugin.augmenter import Batch, BatchTransform, Sampler, Transform
from augforge.plugin.check import Check, Outline, Table
from augforge.plugin.draw import Draw
from augforge.plugin.hooks import API_VERSION, hookimpl
from augforge.plugin.options import Options, check_arguments, named_item, span
from augforge.plugin.training import ImageSet, ImageSetOption, Trainable, Training, array_text, text_array
from augforge.plugin.weights import hub_weights, timm_network
from augforge.sample import Sample
from augforge.visibility import keeps_contrast, labelled_regions, survival_score, survival_window

__all__ = [
    "API_VERSION",
    "Batch",
    "BatchTransform",
    "Boxes",
    "Check",
    "Draw",
    "ImageSet",
    "ImageSetOption",
    "MissingExtra",
    "OptionError",
    "Options",
    "Outline",
    "Place",
    "Sample",
    "Sampler",
    "Table",
    "Trainable",
    "Training",
    "Transform",
    "UserError",
    "array_text",
    "check_arguments",
    "has_bf16",
    "hookimpl",
    "hub_weights",
    "keeps_contrast",
    "labelled_regions",
    "named_item",
    "span",
    "suggest",
    "survival_score",
    "survival_window",
    "text_array",
    "timm_network",
]
