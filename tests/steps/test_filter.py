import json

import numpy as np
import pytest

import augforge
from augforge.plugin import Sample, Sampler
from augforge.testing import conformance
from augforge.testing.augmenters import SCENES, SEEDS
from augforge.testing.subject import outputs
from helpers import FLIP, pixels, recipe, rows, yolo

TestFilter = conformance("filter", {"drop_copies": False}, random=False)


def test_the_conformance_cases_reach_both_keeping_and_rejection():
    assert {each.rejected for each in outputs(TestFilter.subject.fresh(), SCENES, SEEDS)} == {True, False}


def mixed():
    class Mixed(Sampler):
        """Pictures like the training images, mirrored copies of one, and noise."""

        def sample(self, draws):
            return [self._one(draw) for draw in draws]

        def _one(self, draw):
            draw.record(kind=(kind := str(draw.rng.choice(["alike", "copy", "noise"], p=[0.3, 0.1, 0.6]))))
            noise = draw.rng.integers(0, 256, (40, 80, 3), np.uint8)
            return Sample({"alike": pixels(draw.seed), "copy": pixels(1)[:, ::-1], "noise": noise}[kind])

    return Mixed


def test_it_keeps_the_most_realistic_share_and_no_copies_and_count_stays_exact():
    yolo()
    plugin = mixed()

    def kinds(**options):
        content = {"data": "data", "branches": {"made": {"count": 30, "steps": ["mixed", {"filter": options}]}}}
        run = augforge.run(content, plugins=[plugin], overwrite=True, workers=1)
        assert len(rows(run)) == 30
        return {json.loads(row["trace"])[0]["drawn"][0]["kind"] for row in rows(run)}, run.manifest["branches"]["made"]

    kept, counts = kinds(keep=0.3)
    assert kept == {"alike"}
    assert counts["rejected"] > 60
    assert kinds(keep=1)[0] == {"alike", "noise"}
    assert kinds(keep=0.3, drop_copies=False)[0] == {"alike", "copy"}


def test_a_branch_that_only_copies_is_refused_with_the_reason():
    yolo(train=2)
    with pytest.raises(augforge.UserError, match="filter rejected it: it is a near-copy of a training image"):
        augforge.run(recipe(FLIP, "filter"), workers=1)
