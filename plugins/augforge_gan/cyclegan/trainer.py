"""One step of a CycleGAN's training."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, l1_loss

from augforge_gan.cyclegan.domain import Domain, Patches
from augforge_gan.cyclegan.networks import discriminators, generators
from augforge_gan.cyclegan.options import DIRECTIONS, CycleGanOptions
from augforge_gan.images import grid, to_pixels
from augforge_gan.trainer import Trainer

LOSSES = ("generator", "cycle", "identity", "boxes", "discriminator")
MIN_VARIANCE = 1e-4  # below which there is no structure
FADED_SHARE = 0.15  # of the source's variance, added to the output's so that fading counts as a loss


def _lsgan_loss(scores: list[torch.Tensor], target: float, mask: torch.Tensor) -> torch.Tensor:
    """`mask` is on the CPU, as MPS pools only to sizes that divide."""
    errors = [(each - target).square() * adaptive_avg_pool2d(mask, each.shape[2]).to(each.device) for each in scores]
    return torch.stack([each.mean() for each in errors]).mean()


def structure_loss(before: Patches, after: torch.Tensor) -> torch.Tensor:
    """1 - SSIM's structure term, on high-passed luminance, inside boxes and weighted by the source's variance."""

    def high_pass(images: torch.Tensor) -> torch.Tensor:
        grey = images.mean(1, keepdim=True)
        return grey - avg_pool2d(grey, 7, 1, 3, count_include_pad=False)

    old, new = high_pass(before.images), high_pass(after)
    covariance, old_variance, new_variance = avg_pool2d(torch.cat([old * new, old**2, new**2], 1), 8, 4).chunk(3, 1)
    weight = avg_pool2d(before.in_box, 8, 4) * old_variance
    product = (old_variance + MIN_VARIANCE) * (new_variance + MIN_VARIANCE + FADED_SHARE * old_variance)
    lost = 1 - covariance / product.sqrt()
    by_patch = (weight * lost).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + MIN_VARIANCE)
    return by_patch.square().mean()  # squared, so that haze costs little and a vanishing object much


class CycleGanTrainer(Trainer):
    generator: Any
    discriminator: Any
    ema_generator: Any

    def __init__(self, options: CycleGanOptions, source: Domain, target: Domain, device: str) -> None:
        settings = options.model_dump()
        super().__init__(generators(settings), discriminators(settings), options.train.lr, device)
        self.config, self.domains = options.train, (source, target)

    def step(self, rng: np.random.Generator, progress: float) -> dict[str, torch.Tensor]:
        config = self.config
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = config.lr * min(1, 2 * (1 - progress))
        source, target = (domain.patches(rng, config.batch) for domain in self.domains)
        losses = dict.fromkeys(LOSSES, source.images.new_zeros(()))
        for (forward, backward), real, other in ((DIRECTIONS, source, target), (DIRECTIONS[::-1], target, source)):
            translate, discriminate = self.generator[forward], self.discriminator[forward]
            # A discriminator that saw the objects of one side alone would reward erasing them, or inventing them.
            loss_mask = 1 - torch.maximum(real.in_box, other.in_box).cpu() * (config.boxes > 0)
            with self.autocast():
                fake = translate(real.images, real.colour_stats, other.colour_stats, rng)
                reconstructed = self.generator[backward](fake, other.colour_stats, real.colour_stats, rng)
                fake_scores, real_scores = discriminate(fake), discriminate(other.images)
                terms = {"generator": _lsgan_loss(fake_scores, 1, loss_mask)}
                terms["cycle"] = l1_loss(reconstructed, real.images)
                real_loss, fake_loss = _lsgan_loss(real_scores, 1, loss_mask), _lsgan_loss(fake_scores, 0, loss_mask)
                terms["discriminator"] = (real_loss + fake_loss) / 2
                if config.identity:
                    same = translate(other.images, other.colour_stats, other.colour_stats, rng)
                    terms["identity"] = l1_loss(same, other.images)
            terms["boxes"] = structure_loss(real, fake)
            losses = {name: total + terms.get(name, 0) for name, total in losses.items()}
        reconstruction = config.cycle * (losses["cycle"] + config.identity * losses["identity"])
        total = losses["generator"] + reconstruction + config.boxes * losses["boxes"]
        self.optimiser_step({self.generator: total, self.discriminator: losses["discriminator"]})
        return {name: loss for name, loss in losses.items() if name != "identity" or config.identity}

    def preview(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng(0)
        source, target = (domain.patches(rng, 8) for domain in self.domains)
        fake = self.ema_generator["to_target"](source.images, source.colour_stats, target.colour_stats, rng)
        return grid(map(to_pixels, (source.images, fake, target.images))), fake, target.images
