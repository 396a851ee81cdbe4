"""Distances between two sets of feature vectors."""

from itertools import product

import numpy as np

BLOCK = 2048


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """pytorch-fid's value, without its matrix square root, which is slow and fragile below 2,048 images.

    With centred features A and B, the trace of that root is the sum of the singular values of A Bᵀ.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    a, b = ((each - each.mean(axis=0)) / np.sqrt(len(each) - 1) for each in (first, second))
    # Past the feature count, a square factor has the same covariance and keeps the product small.
    a, b = (np.asarray(np.linalg.qr(each, mode="r")) if len(each) > each.shape[1] else each for each in (a, b))
    shift = ((first.mean(axis=0) - second.mean(axis=0)) ** 2).sum()
    spread = (a**2).sum() + (b**2).sum() - 2 * np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return max(0.0, float(shift + spread))


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """KID: the unbiased squared MMD under a cubic kernel, over all pairs. It can be a little below zero."""
    first, second = first.astype(np.float64), second.astype(np.float64)

    def mean_kernel(a: np.ndarray, b: np.ndarray) -> float:
        total = sum(((a[start : start + 1024] @ b.T / a.shape[1] + 1) ** 3).sum() for start in range(0, len(a), 1024))
        if a is not b:
            return float(total / (len(a) * len(b)))
        return float((total - (((a**2).sum(axis=1) / a.shape[1] + 1) ** 3).sum()) / (len(a) * (len(a) - 1)))

    return mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first.astype(np.float64), second.astype(np.float64)
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def precision_recall(made: np.ndarray, real: np.ndarray) -> tuple[float, float]:
    """Kynkäänniemi et al.'s: the share of each set that lies within the other's third-neighbour radii."""

    def covered(points: np.ndarray, manifold: np.ndarray) -> float:
        radii = np.sort(_distances(manifold, manifold), axis=1)[:, min(3, len(manifold) - 1)]
        return float((_distances(points, manifold) <= radii).any(axis=1).mean())

    return covered(made, real), covered(real, made)


def nearest_distance(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's distance to the nearest of the others."""
    nearest = np.full(len(points), np.inf)
    for rows, columns in product(*(range(0, len(each), BLOCK) for each in (points, others))):
        part = slice(rows, rows + BLOCK)
        nearest[part] = np.minimum(
            nearest[part], _distances(points[part], others[columns : columns + BLOCK]).min(axis=1)
        )
    return nearest
