"""The training loop of both GANs: the EMA of the weights, checkpoints, losses, previews, and when to give up."""

import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from augforge.plugin import Training, UserError, has_bf16
from augforge_gan.state import to_channels_last

CHECKPOINT_S = 30
PREVIEWS = 8
LOG_POINTS = 200
EMA_SPAN = 0.1  # of the steps taken so far
MIN_DIVERSITY = 0.1  # of the real pictures'
MAX_ROUGHNESS = 6  # times the real pictures'


class Trainer(nn.Module, ABC):
    """A generator and its discriminator. All that a step changes is in the modules and the two optimisers."""

    def __init__(
        self, generator: nn.Module, discriminator: nn.Module, lr: float, device: str, beta2: float = 0.999
    ) -> None:
        super().__init__()
        self.device, self.use_bf16 = device, has_bf16(device)
        self.generator = to_channels_last(generator, device)
        self.discriminator = to_channels_last(discriminator, device)
        self.ema_generator = deepcopy(self.generator).requires_grad_(False)
        self.optimisers = {
            network: torch.optim.Adam(_trainable_parameters(network), lr, (0.5, beta2), fused=device != "mps")
            for network in (self.generator, self.discriminator)
        }

    def autocast(self) -> Any:
        return torch.autocast(self.device.partition(":")[0], torch.bfloat16, enabled=self.use_bf16)

    def optimiser_step(self, losses: dict[nn.Module, torch.Tensor]) -> None:
        """One optimiser step for each network, on its own loss. Losses may share a forward pass."""
        for index, (network, loss) in enumerate(losses.items(), 1):
            self.optimisers[network].zero_grad()
            loss.backward(inputs=self.optimisers[network].param_groups[0]["params"], retain_graph=index < len(losses))
        for network in losses:
            self.optimisers[network].step()

    @abstractmethod
    def step(self, rng: np.random.Generator, progress: float) -> dict[str, torch.Tensor]:
        """Train on one batch, and return its losses. `progress` runs from 0 to 1."""

    @abstractmethod
    def preview(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        """A picture for the report, a batch from the final generator, and a real batch."""


def _trainable_parameters(network: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def normal(rng: np.random.Generator, shape: tuple[int, ...], device: Any) -> torch.Tensor:
    """Drawn on the CPU, so that every device gets the same values."""
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)


def train_gan(trainer: Trainer, training: Training, steps: int) -> None:
    """Each step's choices follow from its number, so a resumed fit ends where an undisturbed one would."""
    checkpoint = training.scratch / "checkpoint.safetensors"
    saved = time.monotonic()
    for step in training.steps(steps, _restore(trainer, checkpoint)):
        rng, steps_done = np.random.default_rng([training.seed, step]), step + 1
        losses = {name: loss.item() for name, loss in trainer.step(rng, step / steps).items()}
        if not math.isfinite(sum(losses.values())):
            raise UserError(f"training diverged at step {steps_done:,}. Lower `train.lr`.")
        with torch.no_grad():
            for ema, weight in zip(trainer.ema_generator.parameters(), trainer.generator.parameters(), strict=True):
                ema.lerp_(weight, min(1, 1 / (EMA_SPAN * steps_done)))
        if steps_done % max(1, steps // LOG_POINTS) == 0:
            training.log(steps_done, **losses)
        if (steps - steps_done) % math.ceil(steps / PREVIEWS) == 0:
            with torch.no_grad():
                picture, fake, real = trainer.preview()
            training.show(steps_done, picture)
            if 2 * steps_done > steps:  # an early collapse often mends itself
                _refuse_failure(fake, real, steps_done, steps)
        if time.monotonic() - saved > CHECKPOINT_S and steps_done < steps:
            _save(trainer, steps_done, checkpoint)
            saved = time.monotonic()


def _refuse_failure(fake: torch.Tensor, real: torch.Tensor, steps_done: int, steps: int) -> None:
    """Stop on mode collapse, or on a generator that ends up making noise."""

    def diversity(images: torch.Tensor) -> float:
        """Variation across the batch, apart from mean colour, which conditioning varies even after a collapse."""
        return (images - images.mean((2, 3), keepdim=True)).std(0).mean().item()

    def roughness(images: torch.Tensor) -> float:
        return max(images.diff().abs().mean().item(), 0.02)

    if diversity(fake) < MIN_DIVERSITY * diversity(real):
        raise UserError(
            f"the generator had collapsed by step {steps_done:,}: its outputs are nearly all one picture. "
            "Lower `train.lr`, or try another seed."
        )
    if steps_done == steps and roughness(fake) > MAX_ROUGHNESS * roughness(real):
        raise UserError(f"after {steps:,} steps the generator makes noise. Raise `train.steps`, or lower `train.lr`.")


def _save(trainer: Trainer, steps_done: int, path: Path) -> None:
    tensors = {f"trainer/{name}": each for name, each in trainer.state_dict().items()}
    tensors["steps_done"] = torch.tensor(steps_done)
    for number, optimiser in enumerate(trainer.optimisers.values()):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": each for name, each in moments.items()}
    save_file({name: each.cpu().contiguous() for name, each in tensors.items()}, partial := path.with_suffix(".part"))
    partial.replace(path)


def _restore(trainer: Trainer, path: Path) -> int:
    """Load the checkpoint, if there is one, and return its number of steps."""
    try:
        tensors = load_file(path)
    except FileNotFoundError, SafetensorError:  # there is none, or it is truncated
        return 0
    trainer.load_state_dict({name: tensors[f"trainer/{name}"] for name in trainer.state_dict()})
    for number, optimiser in enumerate(trainer.optimisers.values()):
        weights, state = optimiser.param_groups[0]["params"], defaultdict[int, dict[str, torch.Tensor]](dict)
        for key, each in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                # The fused optimiser needs each moment laid out in memory as its weight is.
                state[int(index)][name] = torch.empty_like(weights[int(index)]).copy_(each) if each.ndim else each
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["steps_done"])
