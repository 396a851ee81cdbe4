"""Pretrained weights from the Hugging Face Hub."""

import json
from pathlib import Path

from augforge.cache import cache_dir
from augforge.errors import AugforgeError


def hub_weights(repository: str, file: str = "model.safetensors") -> Path:
    """One of a Hub model's files, from augforge's cache if it is there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    folder = cache_dir("hub")
    cached = try_to_load_from_cache(repository, file, folder)
    if isinstance(cached, str) and _readable(Path(cached)):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file, cache_dir=folder, force_download=isinstance(cached, str)))
    except Exception as error:
        raise AugforgeError(
            f"the weights {repository} could not be fetched from huggingface.co: {error}\n"
            "Connect once to cache them. If only a check needs them, you can pass --no-checks."
        ) from error


def _readable(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
    except SafetensorError, ValueError:
        return False
    return True
