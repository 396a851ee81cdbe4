"""The hardware that a run may use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from augforge.errors import UserError


def core_count() -> int:
    return os.process_cpu_count() or 1


def default_workers() -> int:
    return min(core_count(), 16)


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise UserError(f'no device "{device}". Choose from: auto, cpu, cuda, cuda:N, mps.')


def resolve_device(device: str) -> str:
    """A device that torch can use. This imports torch, so call it only for work that needs one."""
    import torch

    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    found += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": found[0], "cuda": "cuda:0"}.get(device, device)
    if wanted not in found:
        raise UserError(f'device "{device}" is not available here. Choose from: auto, {", ".join(found)}.')
    return wanted


def has_bf16(device: str) -> bool:
    """Whether mixed precision is quicker here. Emulated, it is far slower."""
    import torch

    if device == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def repeatable(device: str) -> Iterator[None]:
    """Left to itself, CUDA adds in whatever order its threads finish, so that two fits can differ."""
    if not device.startswith("cuda"):
        yield
        return
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    memory: Any = torch.utils.deterministic
    mode, filled = torch.get_deterministic_debug_mode(), memory.fill_uninitialized_memory
    torch.set_deterministic_debug_mode(mode or "warn")  # a plugin may need an operation that has no such form
    memory.fill_uninitialized_memory = False  # it would cost a kernel for every new tensor
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        memory.fill_uninitialized_memory = filled
