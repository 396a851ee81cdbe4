"""One step of a DCGAN's training."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from augforge_gan.dcgan.diffaugment import diffaugment
from augforge_gan.dcgan.examples import Conditions
from augforge_gan.dcgan.networks import LATENT, Critic, Generator, SmallCritic
from augforge_gan.dcgan.options import DcganOptions
from augforge_gan.loop import Game, normal
from augforge_gan.pictures import grid, to_pixels, to_tensor

REAL, FAKE = 0.9, 0.1  # PGAN's soft targets
COLOUR_WEIGHT = 3
SETTLING_BATCHES = 8


def _against(logits: list[torch.Tensor], target: float) -> torch.Tensor:
    return torch.stack(
        [binary_cross_entropy_with_logits(each, torch.full_like(each, target)) for each in logits]
    ).mean()


class DcganGame(Game):
    def __init__(self, options: DcganOptions, pictures: np.ndarray, conditions: Conditions, device: str) -> None:
        self.published = options.preset == "pgan"
        codes = conditions.coded(np.arange(len(pictures))).to(device)
        shape = options.size, options.width, codes.shape[1]
        critic = Critic(*shape) if self.published else SmallCritic(*shape[1:])
        super().__init__(Generator(*shape), critic, options.train.lr, device)
        self.options, self.pictures, self.conditions, self.codes = options, pictures, conditions, codes

    def _batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, torch.Tensor]:
        chosen = rng.choice(len(self.pictures), count, replace=count > len(self.pictures))
        return chosen, normal(rng, (count, LATENT), self.device)

    def step(self, rng: np.random.Generator, done: float) -> dict[str, torch.Tensor]:
        chosen, latent = self._batch(rng, self.options.train.batch)
        pictures, code = self.pictures[chosen], self.codes[chosen]
        if not self.published:
            pictures[::2] = pictures[::2, :, ::-1]

        def judged(images: torch.Tensor) -> list[torch.Tensor]:
            images = images if self.published else diffaugment(images, rng)
            with self.autocast():
                return self.critic(images, code)

        with self.autocast():
            made = self.generator(latent, code)
        as_real = judged(to_tensor(pictures, self.device))
        as_made = judged(made.detach() if self.published else made)
        critic = _against(as_real, REAL) + _against(as_made, FAKE)
        if self.published:  # there the critic moves first, which costs another pass
            self.improve({self.critic: critic})
            as_made = judged(made)
        losses = {"generator": _against(as_made, REAL)}
        # DiffAugment hides the colours from the critic. Haze is left to it, as noise would satisfy a loss on contrast.
        if "look" in self.options.condition:
            wanted = made.new_tensor(self.conditions.looks[chosen, :3])
            losses["colour"] = COLOUR_WEIGHT * mse_loss(made.mean((2, 3)), wanted)
        total = torch.stack(list(losses.values())).sum()
        self.improve({self.generator: total} | ({} if self.published else {self.critic: critic}))
        return losses | {"critic": critic}

    @torch.no_grad()
    def finished(self) -> nn.Module:
        """The generator to sample from. Averaged weights need batch statistics of their own."""
        generator, rng = deepcopy(self.generator if self.published else self.average), np.random.default_rng(0)
        for layer in generator.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.reset_running_stats()
                layer.momentum = None
        for _ in range(SETTLING_BATCHES):
            chosen, latent = self._batch(rng, 32)
            generator(latent, self.codes[chosen])
        return generator.eval()

    def inspect(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        chosen, latent = self._batch(np.random.default_rng(1), 32)
        made = self.finished()(latent, self.codes[chosen])
        return grid(np.split(to_pixels(made), 4)), made, to_tensor(self.pictures[chosen])
