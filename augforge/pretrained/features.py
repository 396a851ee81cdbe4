"""Feature vectors of pictures, each computed once and kept in the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from augforge.batching import Batcher, prefetch
from augforge.code_digest import module_digest
from augforge.images import decode
from augforge.pretrained.fid_weights import fid_weights
from augforge.pretrained.hub import hub_weights
from augforge.pretrained.networks import MOBILENET
from augforge.progress import progress
from augforge.result_store import ResultStore
from augforge.seeds import digest, fingerprint

FeatureName = Literal["inception-tv", "inception-fid", "dinov2", "mobilenet"]

HUB = {
    "inception-tv": "timm/inception_v3.tv_in1k",
    "dinov2": "timm/vit_small_patch14_dinov2.lvd142m",
    "mobilenet": MOBILENET,
}

CPU_BATCH, GPU_BATCH = 8, 64


def feature_weights(name: FeatureName) -> Path:
    """Fetched if need be. Call it in `prepare`, so that a failed download stops the run at once."""
    return fid_weights() if name == "inception-fid" else hub_weights(HUB[name])


class Features:
    """A pretrained network's pooled features."""

    def __init__(self, name: FeatureName, device: str) -> None:
        self.name, self.device = name, device
        self.weights = feature_weights(name)
        self.batcher = Batcher(CPU_BATCH if device == "cpu" else GPU_BATCH)
        key = fingerprint(digest(self.weights.read_bytes()), module_digest(__name__))
        self.store = ResultStore(f"{name}-{key}")

    def of(self, images: Iterable[bytes], count: int, what: str) -> np.ndarray:
        """(count, D) features of encoded images."""
        keys: list[str] = []
        known: dict[str, bytes] = {}
        with progress(f"Features of {what}", count) as advance:

            def missing() -> Iterator[tuple[str, bytes, Any]]:
                for data in images:
                    keys.append(key := digest(data))
                    if key not in known:
                        known[key] = self.store.get(key) or b""
                        if not known[key]:
                            yield key, data, self._network  # built in this thread, and only if it is needed
                    advance(1)

            def computed(batch: list[tuple[str, Any]]) -> Iterable[tuple[str, bytes]]:
                new, prepared = zip(*batch, strict=True)
                made = list(zip(new, map(np.ndarray.tobytes, self._forward(prepared)), strict=True))
                self.store.put(made)
                return made

            if self.device != "cpu":
                known.update(self.batcher.map(computed, prefetch(_prepared, missing(), GPU_BATCH)))
            else:
                batches = batched(missing(), CPU_BATCH, strict=False)
                for made in _on_each_core(
                    lambda batch: list(self.batcher.map(computed, map(_prepared, batch))), batches
                ):
                    known.update(made)
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])

    @cached_property
    def _network(self) -> Any:
        import torch

        from augforge.pretrained.feature_networks import Inception, Pretrained

        network: torch.nn.Module
        with torch.random.fork_rng(devices=[]):  # a network draws weights before it loads the real ones
            if self.name.startswith("inception"):
                network = Inception(self.weights, published=self.name == "inception-fid")
            elif self.name == "dinov2":
                network = Pretrained(HUB[self.name], 224, img_size=224)
            else:
                network = Pretrained(HUB[self.name], 128)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def compute(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """Without the cache."""
        return np.stack(list(self.batcher.map(self._forward, map(self._network.prepare, images))))

    def _forward(self, prepared: Sequence[Any]) -> np.ndarray:
        import torch

        with torch.inference_mode():
            features = self._network(torch.stack(list(prepared)).to(self.device, memory_format=torch.channels_last))
        return np.asarray(features.float().cpu().numpy())


def _on_each_core[Item, Result](function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """`map`, with torch's threads each taking whole items.

    Within one operation they would wait for each other at its end, which stalls them all while one has lost its core.
    """
    if not (first := list(islice(items, 1))):  # and torch need not be loaded
        return
    import torch

    threads = torch.get_num_threads()

    def alone(item: Item) -> Result:
        if torch.get_num_threads() > 1:  # setting it also empties oneDNN's cache
            torch.set_num_threads(1)
        return function(item)

    try:
        yield from prefetch(alone, chain(first, items), 0 if threads == 1 else 2 * threads, threads)
    finally:
        torch.set_num_threads(threads)


def _prepared(job: tuple[str, bytes, Any]) -> tuple[str, Any]:
    key, data, network = job
    return key, network.prepare(decode(data))
