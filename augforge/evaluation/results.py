"""A check's result of the kind `verdict`, which the report and FiftyOne know how to show, and its wording."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from augforge.data.records import Record
from augforge.engine.fit_folder import UNCHECKED_LEAKS
from augforge.errors import plural
from augforge.evaluation.experiments import BASELINE, ComparisonOptions, Experiment
from augforge.evaluation.verdict import Bootstrap, paired_comparison
from augforge.evaluation.whole_frames import TiledFrame

ArmScores = Mapping[str, Sequence[Any]]  # each arm's value for each seed
QUICK_VERDICT = "A quick verdict, on a small budget. Confirm it without --quick."


def verdict_result(
    subject: str,
    metric: str,
    score: Callable[[np.ndarray], ArmScores],
    experiments: Sequence[Experiment],
    options: ComparisonOptions,
    chance: float = 0,
    classes: Sequence[int] = (),
) -> dict[str, Any]:
    """Compare each arm with the baseline. The first arm is the headline, and `subject` says what was trained.

    `score(weights)` is given a (resamples, images) weight for each of the experiments' held-out images, in order.
    It returns each arm's (seeds, resamples) scores. A leaked image has no weight.
    `classes` are those that the scores are about, if not all.
    """
    held_out = [record for experiment in experiments for record in experiment.held_out]
    split, arms = f"{options.folds} folds" if options.folds else options.split, experiments[0].arms
    return {
        **verdict_on(subject, metric, score, held_out, split, experiments[0].dataset.run.classes, chance, classes),
        "training_images": {name: [len(experiment.arms[name]) for experiment in experiments] for name in arms},
        **_scope(held_out, chain(*arms.values()), experiments[0].dataset.has_shared_fit),
    }


def verdict_on(
    subject: str,
    metric: str,
    score: Callable[[np.ndarray], ArmScores],
    held_out: Sequence[Record],
    split: str,
    class_names: Sequence[str],
    chance: float = 0,
    classes: Sequence[int] = (),
) -> dict[str, Any]:
    """The part of `verdict_result` that needs no run."""
    clean = np.array([not record.leaked for record in held_out], bool)
    scored = [record for record in held_out if not record.leaked]
    relevant = np.array([record.shows(classes) for record in scored]) if classes else None
    bootstrap = Bootstrap([record.group for record in scored], relevant=relevant)
    weights = np.zeros((len(bootstrap.weights), len(held_out)), np.float32)
    weights[:, clean] = bootstrap.weights
    scores, leaked = score(weights), int((~clean).sum())
    names = [name for name in scores if name != BASELINE]
    baseline = np.array(scores[BASELINE])
    arms = {name: paired_comparison(baseline, np.array(scores[name]), bootstrap, len(names), chance) for name in names}
    return {
        "kind": "verdict",
        "subject": subject,
        "metric": metric,
        **({"about_classes": [class_names[each] for each in classes]} if classes else {}),
        "arm": names[0],
        **arms[names[0]],
        "arms": arms,
        "split": split,
        "held_out": {"images": len(held_out) - leaked, "groups": bootstrap.groups, "leaked": leaked},
        "supplied_split": seed_means(score(np.ones((1, len(held_out))))),
        **_scope(held_out, ()),
    }


def _scope(held_out: Sequence[Record], training: Iterable[Record], has_shared_fit: bool = False) -> dict[str, str]:
    """What was scored, where a reader might expect something else."""
    has_shapes = any(record.boxes and record.boxes.has_shapes for record in chain(held_out, training))
    notes = ["It scores boxes, not polygons, oriented boxes or keypoints."] * has_shapes
    notes += ["It scores whole frames, not tiles."] * any(isinstance(record, TiledFrame) for record in held_out)
    notes += [UNCHECKED_LEAKS] * has_shared_fit
    return {"scope": " ".join(notes)} if notes else {}


def seed_means(scores: ArmScores) -> dict[str, float | None]:
    """None where the score is undefined, as for a class with no held-out object."""
    means = {name: float(np.mean(each)) for name, each in scores.items()}
    return {name: mean if np.isfinite(mean) else None for name, mean in means.items()}


def verdict_summary(result: Mapping[str, Any]) -> list[str]:
    """Lines for the terminal."""
    arms, held_out, lines = result["arms"], result["held_out"], []
    metric = result["metric"] + (f" for {', '.join(result['about_classes'])}" if "about_classes" in result else "")
    for name, arm in arms.items():
        interval = ", 95% interval {:+.3f} to {:+.3f}".format(*arm["interval"]) if arm["interval"] else ""
        change = f"{arm['baseline']:.3f} -> {arm['augmented']:.3f} ({arm['difference']:+.3f}{interval})"
        lines.append(f"{f'{name}: ' if len(arms) > 1 else ''}{arm['verdict']}. {metric} {change}")
        lines += [arm["reason"]] if "reason" in arm else []
    seeds = plural(len(result["seeds"]["baseline"]), "seed")
    widened = f" Intervals allow for {len(arms)} comparisons." if len(arms) > 1 else ""
    lines.append(f"{seeds}, scored on {plural(held_out['images'], 'real image')} ({result['split']}).{widened}")
    lines += [QUICK_VERDICT] if result.get("quick") else []
    lines += [result["caveat"]] if "caveat" in result else []
    lines += [result["scope"]] if "scope" in result else []
    if held_out["leaked"]:
        scores = ", ".join(f"{name} {score:.3f}" for name, score in result["supplied_split"].items())
        lines.append(f"With the {held_out['leaked']:,} leaked images that were left out: {scores}.")
    return lines
