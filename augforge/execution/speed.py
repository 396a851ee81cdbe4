"""How this machine compares with the core that plugins give their estimates for."""

import timeit
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

SIDE, ROUNDS = 192, 20
REFERENCE_S = 1.1e-4  # for one product, on an AMD EPYC


@cache
def slowness() -> float:
    """By a matrix product, which is most of a training. The best round is the one that nothing interrupted."""
    matrix = np.ones((SIDE, SIDE), np.float32)
    with threadpool_limits(1, "blas"):
        return min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=ROUNDS)) / REFERENCE_S
