"""The verdict against simulated trainings whose true difference is known."""

import numpy as np
import pytest

from augforge.evaluation.verdict import Bootstrap, paired_comparison

SIZES = {
    "singles": np.ones(200, int),
    "videos": np.full(20, 10),
    "a few videos": np.full(6, 30),
    "one long video": np.array([80, *[3] * 40]),
}


def verdicts(effect, sizes, seeds, seed_noise, group_noise, arms=1, trials=4000):
    """A gain varies by seed, by group of images, and by both at once."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    resamples = Bootstrap(groups)
    shares = (resamples.weights / resamples.weights.sum(axis=1, keepdims=True)).T

    def arm(mean):
        by_group = rng.normal(0, group_noise, len(sizes))[groups]
        by_both = rng.normal(0, group_noise / 2, (seeds, len(groups)))
        return (mean + rng.normal(0, seed_noise, (seeds, 1)) + by_group + by_both) @ shares

    results = []
    for _ in range(trials):
        baseline = arm(0.5)
        results.append(
            [paired_comparison(baseline, arm(0.5 + effect), resamples, arms)["verdict"] for _ in range(arms)]
        )
    return np.array(results)


@pytest.mark.parametrize("shape", SIZES)
@pytest.mark.parametrize(
    ("seeds", "seed_noise", "group_noise"), [(3, 0.02, 0.001), (3, 0.015, 0.05), (5, 0.001, 0.1), (2, 0.02, 0.05)]
)
def test_a_false_verdict_comes_in_no_more_null_cases_than_the_readme_says(shape, seeds, seed_noise, group_noise):
    assert (verdicts(0, SIZES[shape], seeds, seed_noise, group_noise) != "inconclusive").mean() <= 0.055


def test_several_arms_share_that_allowance():
    assert (verdicts(0, SIZES["videos"], 3, 0.02, 0.01, arms=4) != "inconclusive").any(axis=1).mean() <= 0.055


@pytest.mark.parametrize(("effect", "verdict"), [(0.1, "helps"), (-0.1, "hurts")])
def test_a_large_effect_is_found_with_three_seeds(effect, verdict):
    assert (verdicts(effect, SIZES["videos"], 3, 0.015, 0.05, trials=300) == verdict).mean() >= 0.8


def flat(*scores):
    """Seeds whose scores do not depend on the held-out images."""
    return np.repeat(np.array(scores)[:, None], 11, axis=1)


IMAGES = Bootstrap(range(50), 10)


def test_one_seed_gives_no_verdict():
    result = paired_comparison(flat(0.1), flat(0.9), IMAGES)
    assert (result["verdict"], result["interval"]) == ("inconclusive", None)


def test_one_group_gives_no_verdict():
    assert paired_comparison(flat(0.1, 0.1), flat(0.9, 0.9), Bootstrap(["video"] * 50, 10))["interval"] is None


@pytest.mark.parametrize("scores", [(0, 0, 0), (0.5, 0.6, 0.7)])
def test_arms_that_learnt_nothing_or_the_very_same_give_no_verdict(scores):
    result = paired_comparison(flat(*scores), flat(*scores), IMAGES)
    assert result["interval"] is None
    assert "detectable" not in result


def test_an_inconclusive_verdict_says_what_it_could_see_and_what_would_resolve_it():
    result = paired_comparison(flat(0.5, 0.5, 0.5), flat(0.50, 0.52, 0.54), IMAGES)
    half = 4.303 * 0.02 / np.sqrt(3)  # Student's t on two degrees of freedom
    assert result["interval"] == pytest.approx([0.02 - half, 0.02 + half], abs=1e-4)
    assert (result["verdict"], result["seeds_needed"]) == ("inconclusive", 7)
    assert result["detectable"] > half


def test_the_remedy_is_the_one_that_would_narrow_the_interval_most():
    def reason(baseline, augmented, **settings):
        return paired_comparison(baseline, augmented, IMAGES, **settings)["reason"]

    assert "train for more `steps`" in reason(flat(0.002, 0.004, 0.001), flat(0.004, 0.001, 0.002))
    assert "train for more `steps`" in reason(flat(0.5, 0.52, 0.5), flat(0.52, 0.5, 0.51), chance=0.5)
    two_noisy_seeds = reason(flat(0.4, 0.5), flat(0.5, 0.401))
    assert "more `seeds`" in two_noisy_seeds and "held-out" not in two_noisy_seeds
    by_image = flat(0.5, 0.501, 0.502) + np.array([0, *[0.05, -0.05] * 5])
    assert "held-out sample, which has 50" in reason(flat(0.5, 0.5, 0.5), by_image)
