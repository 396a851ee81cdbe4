"""The classifiers: UWCycleGAN's two small CNNs, and a linear probe on pretrained features."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from augforge.checks.classifier.config import CNN_SIDE, RESULT_FILE, ClassifierTraining
from augforge.checks.schedule import batches, rate_factor
from augforge.plugin import digest, progress

RATES = {"probe": 1e-2, "cnn": 1e-3, "cnn-augmented": 1e-3}


class Jitter(nn.Module):
    """The second CNN's own augmentation: a flip, a rotation of up to 36 degrees, and a zoom of up to 10%."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return images
        flip, angle, zoom = torch.rand(3, len(images)) * 2 - 1  # on the CPU, so that devices draw alike
        cos, sin = (wave(angle * math.tau / 10) * (1 + zoom / 10) for wave in (torch.cos, torch.sin))
        zero = torch.zeros_like(cos)
        matrix = torch.stack([cos * flip.sign(), -sin, zero, sin * flip.sign(), cos, zero], 1).view(-1, 2, 3)
        grid = functional.affine_grid(matrix.to(images.device), list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def small_cnn(class_count: int, augmented: bool) -> nn.Sequential:
    layers: list[nn.Module] = [Jitter()] if augmented else []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Dropout(0.2)] if augmented else []
    features = 64 * (CNN_SIDE // 8) ** 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, class_count))


def train_and_predict(task: ClassifierTraining, folder: Path, device: str) -> None:
    with progress("Training the classifier", task.steps, "steps") as advance:
        np.savez(folder / RESULT_FILE, **_train(task, device, advance))


def _train(task: ClassifierTraining, device: str, advance: Callable[[int], None]) -> dict[str, Any]:
    torch.manual_seed(task.seed)
    inputs = np.load(task.inputs, mmap_mode="r")
    probe = task.model == "probe"

    def tensor(rows: np.ndarray) -> torch.Tensor:
        values = torch.from_numpy(inputs[rows]).to(device)
        return functional.layer_norm(values, values.shape[1:]) if probe else values.permute(0, 3, 1, 2) / 127.5 - 1

    network = (
        nn.Linear(inputs.shape[1], task.class_count) if probe else small_cnn(task.class_count, task.model != "cnn")
    )
    initial = digest(b"".join(each.detach().numpy().tobytes() for each in network.parameters()))
    network.to(device)
    optimiser = torch.optim.AdamW(network.parameters(), RATES[task.model], weight_decay=0.1 if probe else 0)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, task.steps))
    # The score weighs classes equally, so the loss does too.
    counts = np.bincount(task.labels, minlength=task.class_count)
    weights = torch.tensor(
        len(task.labels) / np.maximum(counts, 1) / (counts > 0).sum(), dtype=torch.float32, device=device
    )
    used_rates = []
    for chosen in batches(len(task.train), task.batch, task.steps, task.seed):
        labels = torch.from_numpy(task.labels[chosen]).to(device)
        losses = functional.cross_entropy(network(tensor(task.train[chosen])), labels, weights, reduction="none")
        optimiser.zero_grad()
        losses.mean().backward()
        used_rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
        rates.step()
        advance(1)
    network.eval()
    with torch.inference_mode():
        parts = [
            network(tensor(task.scored[start : start + 64])).argmax(1).cpu() for start in range(0, len(task.scored), 64)
        ]
    steps = max(int(state["step"]) for state in optimiser.state.values())
    predicted = np.concatenate([np.empty(0, int), *parts])
    return {"predicted": predicted, "optimiser_steps": steps, "learning_rates": used_rates, "initial_weights": initial}
