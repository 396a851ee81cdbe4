"""The order of batches and the learning rate, which go by steps so that arms of any size share them."""

from collections.abc import Iterator

import numpy as np


def batches(count: int, size: int, steps: int, seed: int) -> Iterator[list[int]]:
    """Exactly `steps` full batches, from one shuffled pass after another, however large the set is."""
    rng, waiting = np.random.default_rng(seed), list[int]()
    for _ in range(steps):
        while len(waiting) < size:
            waiting[:0] = rng.permutation(count).tolist()
        yield [waiting.pop() for _ in range(size)]


def rate_factor(step: int, steps: int) -> float:
    """A short warm-up, then a straight line that ends low."""
    return min(1, (step + 1) / (0.05 * steps)) * (1 - 0.98 * step / steps)
