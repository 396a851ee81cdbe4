"""One step of a CycleGAN's training."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, l1_loss

from augforge_gan.cyclegan.contrastive import PatchNce
from augforge_gan.cyclegan.domain import Domain, Patches
from augforge_gan.cyclegan.networks import discriminators, generators
from augforge_gan.cyclegan.options import DIRECTIONS, CycleGanTrainConfig, FitSettings
from augforge_gan.images import grid, to_pixels
from augforge_gan.trainer import Trainer

CYCLE_WEIGHT, BOXES_WEIGHT = 2, 6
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

    def __init__(
        self, settings: FitSettings, config: CycleGanTrainConfig, source: Domain, target: Domain, device: str
    ) -> None:
        super().__init__(generators(settings), discriminators(settings), config.lr, device)
        self.config, self.domains = config, (source, target)
        boxes = config.boxes if config.boxes is not None else BOXES_WEIGHT * (not settings.masked)
        self.ignores_boxes = settings.masked or boxes > 0
        self.weights = {"generator": 1, "boxes": boxes}
        if settings.directions == DIRECTIONS:
            cycle = CYCLE_WEIGHT if config.cycle is None else config.cycle
            self.weights |= {"cycle": cycle, "identity": cycle * config.identity}
        else:
            self.weights["contrastive"] = config.contrastive
            self.patch_nce = PatchNce(self.generator["to_target"].widths).to(device)
            self.optimisers[self.generator].param_groups[0]["params"] += self.patch_nce.parameters()

    def step(self, rng: np.random.Generator, progress: float) -> dict[str, torch.Tensor]:
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = self.config.lr * min(1, 2 * (1 - progress))
        source, target = (domain.patches(rng, self.config.batch) for domain in self.domains)
        losses = defaultdict[str, Any](float)
        for direction in self.generator:
            real, other = (source, target) if direction == "to_target" else (target, source)
            for name, loss in self._losses(direction, real, other, rng):
                losses[name] = losses[name] + loss
        total = torch.stack([weight * losses[name] for name, weight in self.weights.items() if weight]).sum()
        self.optimiser_step({self.generator: total, self.discriminator: losses["discriminator"]})
        return losses

    def _losses(
        self, direction: str, real: Patches, other: Patches, rng: np.random.Generator
    ) -> list[tuple[str, torch.Tensor]]:
        translate, discriminate, wanted = self.generator[direction], self.discriminator[direction], self.weights.get
        # A discriminator that saw the objects of one side alone would reward erasing them, or inventing them.
        loss_mask = 1 - torch.maximum(real.in_box, other.in_box).cpu() * self.ignores_boxes
        with self.autocast():
            fake = translate(real.images, real.colours, other.colours, rng)
            fake_scores, real_scores = discriminate(fake), discriminate(other.images)
            real_loss, fake_loss = _lsgan_loss(real_scores, 1, loss_mask), _lsgan_loss(fake_scores, 0, loss_mask)
            losses = [
                ("generator", _lsgan_loss(fake_scores, 1, loss_mask)),
                ("discriminator", (real_loss + fake_loss) / 2),
            ]
            if wanted("cycle"):
                back = self.generator[DIRECTIONS[direction == "to_target"]]
                losses.append(("cycle", l1_loss(back(fake, other.colours, real.colours, rng), real.images)))
            if wanted("identity"):
                same = translate(other.images, other.colours, other.colours, rng)
                losses.append(("identity", l1_loss(same, other.images)))
            if wanted("contrastive"):
                before, after = translate.encode(real.images, real.colours), translate.encode(fake, other.colours)
                losses.append(("contrastive", self.patch_nce(before[1:], after[1:], rng)))
        if wanted("boxes"):
            losses.append(("boxes", structure_loss(real, fake)))
        return losses

    def preview(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng(0)
        source, target = (domain.patches(rng, 8) for domain in self.domains)
        fake = self.ema_generator["to_target"](source.images, source.colours, target.colours, rng)
        return grid(map(to_pixels, (source.images, fake, target.images))), fake, target.images
