"""A fit as named arrays. It holds its own settings, so that it loads under any recipe."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from augforge.plugin import array_text, text_array


def pack_state(settings: Mapping[str, Any], network: nn.Module, **arrays: np.ndarray) -> dict[str, np.ndarray]:
    weights = {f"network.{name}": value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
    return {"settings": text_array(settings), **weights, **arrays}


def load_settings(state: Mapping[str, np.ndarray]) -> Any:
    return array_text(state["settings"])


def load_network[Network: nn.Module](
    state: Mapping[str, np.ndarray], build: Callable[[], Network], device: str
) -> Network:
    with torch.device("meta"):  # so that no weights are drawn from the global generator
        network = build()
    prefix = "network."
    weights = {name.removeprefix(prefix): torch.tensor(each) for name, each in state.items() if name.startswith(prefix)}
    network.load_state_dict(weights, assign=True)
    return to_channels_last(network, device).eval().requires_grad_(False)


def to_channels_last[Network: nn.Module](network: Network, device: str) -> Network:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
