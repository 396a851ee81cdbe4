"""The look of a picture: its brightness, haze and colour cast."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from augforge.plugin import Sample
from augforge_gan.images import to_tensor

Word = Literal["bright", "dark", "clear", "murky", "green", "blue", "brown"]


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Words = Annotated[list[Word], BeforeValidator(listed, json_schema_input_type=list[Word] | Word)]


def looks_of(samples: Sequence[Sample]) -> np.ndarray:
    """(N, 4): mean red, green and blue, and the log of local contrast."""
    import torch
    from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d

    small = torch.cat([adaptive_avg_pool2d(to_tensor(each.image[None]), 32) for each in samples])
    light = small.mean(1, keepdim=True) + 1
    detail = light - avg_pool2d(light, 7, 1, 3, count_include_pad=False)
    contrast = (detail.square().mean((1, 2, 3)) + 1e-6).sqrt() / (light.mean((1, 2, 3)) + 0.2)
    return torch.column_stack([small.mean((2, 3)), contrast.log()]).numpy()


def best_matches(words: Sequence[Word], looks: np.ndarray, share: float) -> np.ndarray:
    """The indices of the share of `looks` that best fits all the words."""
    red, green, blue, contrast = looks.T
    scores = {
        "bright": red + green + blue,
        "dark": -(red + green + blue),
        "clear": contrast,
        "murky": -contrast,
        "green": green - np.maximum(red, blue),
        "blue": blue - np.maximum(red, green),
        "brown": red - blue,
    }
    worst_rank = np.min([scores[word].argsort(kind="stable").argsort() for word in words], axis=0)
    return np.sort(np.argsort(-worst_rank, kind="stable")[: max(1, round(share * len(looks)))])
