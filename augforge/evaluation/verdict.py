"""From paired scores to `helps`, `hurts` or `inconclusive`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

ALPHA = 0.05
POWER = 0.8
RESAMPLES = 500
MAX_SEEDS = 100
NEAR_CHANCE = 0.05


def nanmean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """NumPy's, without its warning where all are NaN, which marks a class that has no object."""
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.where(count, np.nansum(values, axis=axis) / np.maximum(count, 1), np.nan))


class Bootstrap:
    """Weights for held-out images. Row 0 is the real set; the others draw whole groups with replacement.

    If the score is about some classes only, `relevant` marks the images that show one.
    """

    def __init__(self, groups: Sequence[object], count: int = RESAMPLES, relevant: np.ndarray | None = None) -> None:
        _, members, sizes = np.unique(np.array(groups, str), return_inverse=True, return_counts=True)
        draws = np.random.default_rng(0).multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), count)
        self.weights = np.vstack([np.ones(len(sizes)), draws]).astype(np.float32)[:, members]
        if relevant is not None:  # a thousand images say little about a class that is in two of them
            sizes = np.unique(members[relevant], return_counts=True)[1]
        self.groups = len(sizes)
        # A few large groups hold less information than their number suggests.
        self.effective_groups = float(sizes.sum() ** 2 / (sizes**2).sum())


def paired_comparison(
    baseline: np.ndarray, augmented: np.ndarray, bootstrap: Bootstrap, comparisons: int = 1, chance: float = 0
) -> dict[str, Any]:
    """Each arm is (seeds, resamples) scores, with seeds paired by row. `chance` is an untrained model's.

    The two sources of noise each get a t margin on their own degrees of freedom, and the margins add in
    quadrature. Pooling the degrees of freedom instead gives too many false verdicts with three seeds.
    """
    from scipy.special import ndtri, stdtrit

    gains = augmented - baseline
    seeds, difference = len(gains), float(gains[:, 0].mean())
    result: dict[str, Any] = {
        "baseline": float(baseline[:, 0].mean()),
        "augmented": float(augmented[:, 0].mean()),
        "difference": difference,
        "interval": None,
        "verdict": "inconclusive",
        "seeds": {"baseline": baseline[:, 0].tolist(), "augmented": augmented[:, 0].tolist()},
    }
    if seeds < 2:
        return result | {"reason": "One seed gives no verdict. Use at least 3."}
    if bootstrap.effective_groups < 2:
        return result | {
            "reason": "The held-out images are nearly all one scene or video, which gives no verdict. Add others."
        }
    if not (baseline.any() or augmented.any()):
        return result | {"reason": "Neither arm learnt anything, which gives no verdict. Train for more steps."}
    if not np.nan_to_num(gains).any():
        reason = (
            "The arms scored exactly alike: the branches add nothing that this check uses, or the task is too easy."
        )
        return result | {"reason": reason}
    quantile, groups = 1 - ALPHA / comparisons / 2, bootstrap.effective_groups
    seed_spread = float(gains[:, 0].std(ddof=1))
    image_error = float(np.nanstd(gains[:, 1:].mean(axis=0), ddof=1) * np.sqrt(groups / (groups - 1)))
    counts = np.arange(seeds, MAX_SEEDS + 1)  # the seeds that there are, and that there could be
    by_seeds = stdtrit(counts - 1, quantile) * seed_spread / np.sqrt(counts)
    by_images = float(stdtrit(groups - 1, quantile) * image_error)
    margins = np.hypot(by_seeds, by_images).tolist()
    low, high = difference - margins[0], difference + margins[0]
    seed_error = seed_spread / np.sqrt(seeds)
    result |= {"interval": [low, high], "standard_error": {"seeds": float(seed_error), "images": image_error}}
    if low > 0 or high < 0:
        return result | {"verdict": "helps" if low > 0 else "hurts"}
    detectable = float(margins[0] + ndtri(POWER) * np.hypot(seed_error, image_error))
    needed = next((count for count, margin in enumerate(margins, seeds) if margin < abs(difference)), None)
    if max(result["baseline"], result["augmented"]) < chance + NEAR_CHANCE:
        remedy = "Both arms learnt next to nothing, so train for more `steps` before anything else."
    elif by_seeds[0] >= by_images:
        remedy = "Most of the noise is between seeds, so more `seeds` would narrow the interval most."
    else:
        remedy = (
            f"Most of the noise is in the held-out sample, which has {bootstrap.groups:,} independent images or "
            "videos. More of those, or `folds`, would narrow the interval most."
        )
    enough = f" About {needed} seeds would resolve a difference of this size." if needed else ""
    reason = f"Too noisy to detect a change under {detectable:.3f}. {remedy}{enough}"
    return result | {"detectable": detectable, "seeds_needed": needed, "reason": reason}
