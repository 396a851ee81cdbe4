"""The result that `yolo` and `classifier` share, and its wording."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augforge.checks.trials import BASELINE, Trial, TrialOptions
from augforge.checks.verdict import Resamples, compare
from augforge.errors import plural

ArmScores = Mapping[str, Sequence[Any]]  # each arm's value for each seed


def outcome(
    metric: str,
    scores: ArmScores,
    supplied: ArmScores,
    resamples: Resamples,
    trials: list[Trial],
    options: TrialOptions,
) -> dict[str, Any]:
    """`scores` holds each seed's score under every resample. The first arm is the headline."""
    names = [name for name in scores if name != BASELINE]
    baseline = np.array(scores[BASELINE])
    arms = {name: compare(baseline, np.array(scores[name]), resamples, len(names)) for name in names}
    held_out = [record for trial in trials for record in trial.held_out]
    leaked = sum(record.leaked for record in held_out)
    return {
        "metric": metric,
        "arm": names[0],
        **arms[names[0]],
        "arms": arms,
        "split": f"{options.folds} folds" if options.folds else options.split,
        "held_out": {"images": len(held_out) - leaked, "groups": resamples.groups, "leaked": leaked},
        "supplied_split": seed_means(supplied),
        "training_images": {name: [len(trial.arms[name]) for trial in trials] for name in scores},
    }


def seed_means(scores: ArmScores) -> dict[str, float | None]:
    """None where the score is undefined, as for a class with no held-out object."""
    means = {name: float(np.mean(each)) for name, each in scores.items()}
    return {name: mean if np.isfinite(mean) else None for name, mean in means.items()}


def describe(result: Mapping[str, Any]) -> list[str]:
    arms, held_out, lines = result["arms"], result["held_out"], []
    for name, arm in arms.items():
        interval = ", 95% interval {:+.3f} to {:+.3f}".format(*arm["interval"]) if arm["interval"] else ""
        change = f"{arm['baseline']:.3f} -> {arm['augmented']:.3f} ({arm['difference']:+.3f}{interval})"
        lines.append(f"{f'{name}: ' if len(arms) > 1 else ''}{arm['verdict']}. {result['metric']} {change}")
        lines += [arm["reason"]] if "reason" in arm else []
    seeds = plural(len(result["seeds"]["baseline"]), "seed")
    widened = f" Intervals allow for {len(arms)} comparisons." if len(arms) > 1 else ""
    lines.append(f"{seeds}, scored on {plural(held_out['images'], 'real image')} ({result['split']}).{widened}")
    if held_out["leaked"]:
        scores = ", ".join(f"{name} {score:.3f}" for name, score in result["supplied_split"].items())
        lines.append(f"With the {held_out['leaked']:,} leaked images that were left out: {scores}.")
    return lines
