"""One step of a DCGAN's training."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from augforge_gan.dcgan.diffaugment import diffaugment
from augforge_gan.dcgan.networks import LATENT, Discriminator, Generator, SmallDiscriminator
from augforge_gan.dcgan.options import DcganOptions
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


class DcganTrainer(Trainer):
    def __init__(self, options: DcganOptions, images: np.ndarray, conditions: Conditions, device: str) -> None:
        self.is_pgan = options.preset == "pgan"
        condition_vectors = conditions.vectors(np.arange(len(images))).to(device)
        shape = options.size, options.width, condition_vectors.shape[1]
        discriminator = Discriminator(*shape) if self.is_pgan else SmallDiscriminator(*shape[1:])
        super().__init__(Generator(*shape), discriminator, options.train.lr, device)
        self.options, self.images = options, images
        self.conditions, self.condition_vectors = conditions, condition_vectors

    def _batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, torch.Tensor]:
        chosen = rng.choice(len(self.images), count, replace=count > len(self.images))
        return chosen, normal(rng, (count, LATENT), self.device)

    def step(self, rng: np.random.Generator, progress: float) -> dict[str, torch.Tensor]:
        chosen, latent = self._batch(rng, self.options.train.batch)
        images, condition = self.images[chosen], self.condition_vectors[chosen]
        if not self.is_pgan:
            images[::2] = images[::2, :, ::-1]

        def discriminate(images: torch.Tensor) -> list[torch.Tensor]:
            images = images if self.is_pgan else diffaugment(images, rng)
            with self.autocast():
                return self.discriminator(images, condition)

        with self.autocast():
            fake = self.generator(latent, condition)
        real_scores = discriminate(to_tensor(images, self.device))
        fake_scores = discriminate(fake.detach() if self.is_pgan else fake)
        discriminator_loss = _bce_loss(real_scores, REAL) + _bce_loss(fake_scores, FAKE)
        if self.is_pgan:  # PGAN updates the discriminator first, which costs another pass
            self.optimiser_step({self.discriminator: discriminator_loss})
            fake_scores = discriminate(fake)
        losses = {"generator": _bce_loss(fake_scores, REAL)}
        # DiffAugment hides mean colour from the discriminator, so that gets a loss of its own.
        # Contrast gets none, as noise would satisfy it.
        if "look" in self.options.condition:
            wanted = fake.new_tensor(self.conditions.looks[chosen, :3])
            losses["colour"] = COLOUR_WEIGHT * mse_loss(fake.mean((2, 3)), wanted)
        updates = {self.generator: torch.stack(list(losses.values())).sum()}
        if not self.is_pgan:
            updates[self.discriminator] = discriminator_loss
        self.optimiser_step(updates)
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
            chosen, latent = self._batch(rng, 32)
            generator(latent, self.condition_vectors[chosen])
        return generator.eval()

    def preview(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        chosen, latent = self._batch(np.random.default_rng(1), 32)
        fake = self.final_generator()(latent, self.condition_vectors[chosen])
        return grid(np.split(to_pixels(fake), 4)), fake, to_tensor(self.images[chosen])
