"""One step of a DCGAN's training."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, l1_loss, mse_loss

from augforge_gan.dcgan.diffaugment import translated
from augforge_gan.dcgan.networks import Discriminator, Generator, SmallDiscriminator
from augforge_gan.dcgan.options import DcganOptions
from augforge_gan.dcgan.small_generator import SmallGenerator
from augforge_gan.dcgan.training_set import Conditions
from augforge_gan.images import grid, to_pixels, to_tensor
from augforge_gan.trainer import Trainer, normal

REAL, FAKE = 0.9, 0.1  # PGAN's label smoothing
COLOUR_WEIGHT = 3
BATCH_NORM_BATCHES = 8


def _bce_loss(logits: list[torch.Tensor], target: float) -> torch.Tensor:
    return torch.stack(
        [binary_cross_entropy_with_logits(each, torch.full_like(each, target)) for each in logits]
    ).mean()


def _total(losses: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.stack(list(losses.values())).sum()


def _feature_loss(fake: list[torch.Tensor], real: list[torch.Tensor]) -> torch.Tensor:
    """Draws a fake towards the real picture whose code it was given, which teaches more than a score does."""
    losses = []
    for made, wanted in ((made.float(), wanted.float()) for made, wanted in zip(fake, real, strict=True)):
        moments, wanted_moments = _moments(made), _moments(wanted)
        between_pictures = wanted_moments[0].std(0).mean() + 0.05 * wanted.std()
        losses.append(l1_loss(made, wanted) / wanted.std() + 2 * l1_loss(moments, wanted_moments) / between_pictures)
    return torch.stack(losses).mean()


def _moments(features: torch.Tensor) -> torch.Tensor:
    """Each channel's mean and standard deviation, which say what a picture holds but not where."""
    mean = features.mean((2, 3), keepdim=True)
    return torch.stack([mean.flatten(1), ((features - mean).square().mean((2, 3)) + 1e-6).sqrt()])


class DcganTrainer(Trainer):
    generator: Any

    def __init__(self, options: DcganOptions, images: np.ndarray, conditions: Conditions, device: str) -> None:
        self.is_pgan = options.preset == "pgan"
        shape = options.size, options.width, conditions.size
        discriminator = Discriminator(*shape) if self.is_pgan else SmallDiscriminator(*shape[1:])
        generator = Generator(*shape) if self.is_pgan else SmallGenerator(*shape)
        super().__init__(generator, discriminator, options.train.lr, device, 0.999 if self.is_pgan else 0.99)
        self.options, self.images, self.conditions = options, images, conditions

    def _batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        """Real pictures' indices, and a latent and a condition for each."""
        chosen = rng.choice(len(self.images), count, replace=count > len(self.images))
        latent = normal(rng, (count, self.generator.latent_size), self.device)
        return chosen, latent, self.conditions.vectors(chosen, rng).to(self.device)

    def step(self, rng: np.random.Generator, progress: float) -> dict[str, torch.Tensor]:
        chosen, latent, condition = self._batch(rng, self.options.train.batch)
        real = to_tensor(self.images[chosen], self.device)
        with self.autocast():
            fake = self.generator(latent, condition)
        losses = {}
        if "look" in self.options.condition:  # contrast gets no such loss, as noise would satisfy it
            wanted = fake.new_tensor(self.conditions.looks[chosen, :3])
            losses["colour"] = COLOUR_WEIGHT * mse_loss(fake.mean((2, 3)), wanted)
        if self.is_pgan:
            return self._pgan_step(real, fake, condition, losses)
        shifted = translated([real, fake], rng)
        with self.autocast():
            (real_scores, real_features), (fake_scores, fake_features) = (
                self.discriminator(each, condition) for each in shifted
            )
        losses |= {"generator": _bce_loss(fake_scores, REAL), "features": _feature_loss(fake_features, real_features)}
        discriminator_loss = _bce_loss(real_scores, REAL) + _bce_loss(fake_scores, FAKE)
        self.optimiser_step({self.generator: _total(losses), self.discriminator: discriminator_loss})
        return losses | {"discriminator": discriminator_loss}

    def _pgan_step(
        self, real: torch.Tensor, fake: torch.Tensor, condition: torch.Tensor, losses: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """PGAN updates the discriminator first, which costs another pass."""

        def loss(images: torch.Tensor, target: float) -> torch.Tensor:
            with self.autocast():
                return _bce_loss(self.discriminator(images, condition), target)

        discriminator_loss = loss(real, REAL) + loss(fake.detach(), FAKE)
        self.optimiser_step({self.discriminator: discriminator_loss})
        losses = losses | {"generator": loss(fake, REAL)}
        self.optimiser_step({self.generator: _total(losses)})
        return losses | {"discriminator": discriminator_loss}

    @torch.no_grad()
    def final_generator(self) -> nn.Module:
        """The generator to sample from. EMA weights need batch-norm statistics of their own."""
        generator, rng = deepcopy(self.generator if self.is_pgan else self.ema_generator), np.random.default_rng(0)
        for layer in generator.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.reset_running_stats()
                layer.momentum = None
        for _ in range(BATCH_NORM_BATCHES):
            generator(*self._batch(rng, 32)[1:])
        return generator.eval()

    def preview(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        chosen, *inputs = self._batch(np.random.default_rng(1), 32)
        fake = self.final_generator()(*inputs)
        return grid(np.split(to_pixels(fake), 4)), fake, to_tensor(self.images[chosen])
