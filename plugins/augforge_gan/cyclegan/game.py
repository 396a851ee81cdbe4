"""One step of a CycleGAN's training."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, l1_loss

from augforge_gan.cyclegan.domain import Domain, Patches
from augforge_gan.cyclegan.networks import DIRECTIONS, critics, generators
from augforge_gan.cyclegan.options import CycleGanOptions
from augforge_gan.loop import Game
from augforge_gan.pictures import grid, to_pixels

FAINT = 1e-4  # variance below which there is no structure
FADED = 0.15  # of its variance: structure that fades to this is half lost


def _least_squares(scores: list[torch.Tensor], target: float, where: torch.Tensor) -> torch.Tensor:
    """`where` is on the CPU, as MPS pools only to sizes that divide."""
    errors = [(each - target).square() * adaptive_avg_pool2d(where, each.shape[2]).to(each.device) for each in scores]
    return torch.stack([each.mean() for each in errors]).mean()


def structure_lost(before: Patches, after: torch.Tensor) -> torch.Tensor:
    """One less the local correlation of detail, inside boxes, weighted to where the detail was strong."""

    def detail(images: torch.Tensor) -> torch.Tensor:
        grey = images.mean(1, keepdim=True)
        return grey - avg_pool2d(grey, 7, 1, 3, count_include_pad=False)

    old, new = detail(before.images), detail(after)
    shared, was, now = avg_pool2d(torch.cat([old * new, old**2, new**2], 1), 8, 4).chunk(3, 1)
    weight = avg_pool2d(before.in_box, 8, 4) * was
    lost = 1 - shared / ((was + FAINT) * (now + FAINT + FADED * was)).sqrt()
    by_patch = (weight * lost).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + FAINT)
    return by_patch.square().mean()  # squared, so that haze costs little and a vanishing object much


class CycleGanGame(Game):
    generator: Any
    critic: Any
    average: Any

    def __init__(self, options: CycleGanOptions, source: Domain, target: Domain, device: str) -> None:
        settings = options.model_dump()
        super().__init__(generators(settings), critics(settings), options.train.lr, device)
        self.schedule, self.domains = options.train, (source, target)

    def step(self, rng: np.random.Generator, done: float) -> dict[str, torch.Tensor]:
        schedule = self.schedule
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = schedule.lr * min(1, 2 * (1 - done))
        source, target = (domain.patches(rng, schedule.batch) for domain in self.domains)
        losses = dict.fromkeys(("generator", "cycle", "identity", "boxes", "critic"), source.images.new_zeros(()))
        for (there, back), given, wanted in ((DIRECTIONS, source, target), (DIRECTIONS[::-1], target, source)):
            translate, judge = self.generator[there], self.critic[there]
            # A critic that saw the objects of one side alone would reward erasing them, or inventing them.
            judged = 1 - torch.maximum(given.in_box, wanted.in_box).cpu() * (schedule.boxes > 0)
            with self.autocast():
                made = translate(given.images, given.palettes, wanted.palettes, rng)
                returned = self.generator[back](made, wanted.palettes, given.palettes, rng)
                as_made, as_real = judge(made), judge(wanted.images)
                terms = {"generator": _least_squares(as_made, 1, judged), "cycle": l1_loss(returned, given.images)}
                terms["critic"] = (_least_squares(as_real, 1, judged) + _least_squares(as_made, 0, judged)) / 2
                if schedule.identity:
                    same = translate(wanted.images, wanted.palettes, wanted.palettes, rng)
                    terms["identity"] = l1_loss(same, wanted.images)
            terms["boxes"] = structure_lost(given, made)
            losses = {name: total + terms.get(name, 0) for name, total in losses.items()}
        rebuilding = schedule.cycle * (losses["cycle"] + schedule.identity * losses["identity"])
        total = losses["generator"] + rebuilding + schedule.boxes * losses["boxes"]
        self.improve({self.generator: total, self.critic: losses["critic"]})
        return {name: loss for name, loss in losses.items() if name != "identity" or schedule.identity}

    def inspect(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng(0)
        source, target = (domain.patches(rng, 8) for domain in self.domains)
        made = self.average["to_target"](source.images, source.palettes, target.palettes, rng)
        return grid(map(to_pixels, (source.images, made, target.images))), made, target.images
