"""FastCUT's PatchNCE loss (Park et al., 2020), which keeps the source's layout without a second generator."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn.functional import normalize

LEVELS, PLACES, WIDTH, TEMPERATURE = 3, 128, 64, 0.07


class PatchNce(nn.Module):
    """Each place of an output must be closer to the same place of its source than to the source's other places."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(each, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)) for each in widths[:LEVELS]
        )

    def forward(
        self, before: Sequence[torch.Tensor], after: Sequence[torch.Tensor], rng: np.random.Generator
    ) -> torch.Tensor:
        losses = []
        for head, *pair in zip(self.heads, before, after, strict=False):
            places = torch.tensor(rng.permutation(pair[0][0, 0].numel())[:PLACES], device=pair[0].device)
            keys, queries = (normalize(head(each.flatten(2).mT[:, places]).float(), dim=2) for each in pair)
            logits = (queries @ keys.detach().mT).float() / TEMPERATURE
            losses.append(-logits.log_softmax(2).diagonal(dim1=1, dim2=2).mean())
        return torch.stack(losses).mean()
