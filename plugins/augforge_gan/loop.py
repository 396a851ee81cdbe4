"""The training loop of both GANs: the weight average, checkpoints, losses, pictures, and when to give up."""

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
from augforge_gan.state import placed

CHECKPOINT_S = 30
PICTURES = 8
LOG_POINTS = 200
AVERAGE_SPAN = 0.1  # of the steps taken so far
MIN_VARIETY = 0.1  # of the real pictures'
MAX_ROUGHNESS = 6  # times the real pictures'


class Game(nn.Module, ABC):
    """A generator and its critic. All that a step changes is in the modules and the two optimisers."""

    def __init__(self, generator: nn.Module, critic: nn.Module, rate: float, device: str) -> None:
        super().__init__()
        self.device, self.mixed = device, has_bf16(device)
        self.generator, self.critic = placed(generator, device), placed(critic, device)
        self.average = deepcopy(self.generator).requires_grad_(False)
        self.optimisers = {
            network: torch.optim.Adam(_learning(network), rate, (0.5, 0.999), fused=device != "mps")
            for network in (self.generator, self.critic)
        }

    def autocast(self) -> Any:
        return torch.autocast(self.device.partition(":")[0], torch.bfloat16, enabled=self.mixed)

    def improve(self, losses: dict[nn.Module, torch.Tensor]) -> None:
        """Step each network down its own loss. Losses may share a forward pass."""
        for index, (network, loss) in enumerate(losses.items(), 1):
            self.optimisers[network].zero_grad()
            loss.backward(inputs=_learning(network), retain_graph=index < len(losses))
        for network in losses:
            self.optimisers[network].step()

    @abstractmethod
    def step(self, rng: np.random.Generator, done: float) -> dict[str, torch.Tensor]:
        """Train on one batch, and return its losses. `done` runs from 0 to 1."""

    @abstractmethod
    def inspect(self) -> tuple[np.ndarray, torch.Tensor, torch.Tensor]:
        """A picture for the report, a batch from the finished generator, and a real batch."""


def _learning(network: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def normal(rng: np.random.Generator, shape: tuple[int, ...], device: Any) -> torch.Tensor:
    """Drawn on the CPU, so that every device gets the same values."""
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)


def play(game: Game, training: Training, steps: int) -> None:
    """Each step's choices follow from its number, so a resumed fit ends where an undisturbed one would."""
    checkpoint = training.scratch / "checkpoint.safetensors"
    saved = time.monotonic()
    for step in training.steps(steps, _restore(game, checkpoint)):
        rng, taken = np.random.default_rng([training.seed, step]), step + 1
        losses = {name: loss.item() for name, loss in game.step(rng, step / steps).items()}
        if not math.isfinite(sum(losses.values())):
            raise UserError(f"training diverged at step {taken:,}. Lower `train.lr`.")
        with torch.no_grad():
            for mean, weight in zip(game.average.parameters(), game.generator.parameters(), strict=True):
                mean.lerp_(weight, min(1, 1 / (AVERAGE_SPAN * taken)))
        if taken % max(1, steps // LOG_POINTS) == 0:
            training.log(taken, **losses)
        if (steps - taken) % math.ceil(steps / PICTURES) == 0:
            with torch.no_grad():
                picture, made, real = game.inspect()
            training.show(taken, picture)
            if 2 * taken > steps:  # an early collapse often mends itself
                _refuse_failure(made, real, taken, steps)
        if time.monotonic() - saved > CHECKPOINT_S and taken < steps:
            _save(game, taken, checkpoint)
            saved = time.monotonic()


def _refuse_failure(made: torch.Tensor, real: torch.Tensor, taken: int, steps: int) -> None:
    def variety(images: torch.Tensor) -> float:
        """Apart from their tint, which conditioning would vary even in a collapsed generator."""
        return (images - images.mean((2, 3), keepdim=True)).std(0).mean().item()

    def roughness(images: torch.Tensor) -> float:
        return max(images.diff().abs().mean().item(), 0.02)

    if variety(made) < MIN_VARIETY * variety(real):
        raise UserError(
            f"the generator had collapsed by step {taken:,}: its outputs are nearly all one picture. "
            "Lower `train.lr`, or try another seed."
        )
    if taken == steps and roughness(made) > MAX_ROUGHNESS * roughness(real):
        raise UserError(f"after {steps:,} steps the generator makes noise. Raise `train.steps`, or lower `train.lr`.")


def _save(game: Game, taken: int, path: Path) -> None:
    tensors = {"taken": torch.tensor(taken)} | {f"game/{name}": each for name, each in game.state_dict().items()}
    for number, optimiser in enumerate(game.optimisers.values()):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": each for name, each in moments.items()}
    save_file({name: each.cpu().contiguous() for name, each in tensors.items()}, partial := path.with_suffix(".part"))
    partial.replace(path)


def _restore(game: Game, path: Path) -> int:
    """The steps that it had taken."""
    try:
        tensors = load_file(path)
    except (FileNotFoundError, SafetensorError):  # there is none, or it is truncated
        return 0
    game.load_state_dict({name: tensors[f"game/{name}"] for name in game.state_dict()})
    for number, optimiser in enumerate(game.optimisers.values()):
        weights, state = optimiser.param_groups[0]["params"], defaultdict[int, dict[str, torch.Tensor]](dict)
        for key, each in tensors.items():
            if key.startswith(f"{number}/"):
                _, index, name = key.split("/")
                # The fused optimiser needs each moment laid out in memory as its weight is.
                state[int(index)][name] = torch.empty_like(weights[int(index)]).copy_(each) if each.ndim else each
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["taken"])
