import itertools
import pickle
import random
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import augforge
from augforge.engine.table import boxes_of
from augforge.plugin import Boxes, Sample, Transform, decode, digest
from helpers import FLIP, photo, recipe, rows, write, yolo

WARP = {"albumentations": {"transforms": [{"Affine": {"rotate": [-40, 40], "scale": [0.8, 2], "p": 1}}, "GaussNoise"]}}
MIRROR = {"kornia": {"transforms": [{"RandomAffine": {"degrees": 20, "p": 1}}]}}


@pytest.mark.parametrize("steps", [[WARP], [MIRROR], ["mosaic", WARP], [{"water": {"like": "data"}}]])
def test_it_gives_the_outputs_that_a_run_stores(steps):
    yolo(train=4)
    content = recipe(*steps, copies=3, images={"format": "png"})
    transform, stored = augforge.transform(content), rows(augforge.run(content, workers=1))
    drawn = [transform(sample, copy, branch="made") for sample in transform.samples for copy in range(3)]
    for sample, row in zip(drawn, stored, strict=True):
        assert np.abs(sample.image.astype(int) - decode(row["image"]["bytes"])).max() <= (steps == [MIRROR])
        assert sample.boxes.xyxy == pytest.approx(boxes_of(row["objects"]).xyxy, abs=1e-4)
        assert sample.name == row["source_id"]


@pytest.mark.parametrize("settings", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_no_draw_repeats_across_workers_and_epochs_and_a_seed_repeats_them_all(settings):
    def two_epochs():
        data = augforge.transform(recipe(WARP, copies=4)).dataset()
        loader = DataLoader(data, collate_fn=list, generator=torch.Generator().manual_seed(1), **settings)
        return [digest(sample.image.tobytes()) for (sample,) in (*loader, *loader)]

    yolo(train=2)
    assert len(set(drawn := two_epochs())) == 16 and drawn == two_epochs()


def test_it_pickles_with_a_local_plugin_and_leaves_global_state_and_its_input_alone():
    class Darken(Transform):
        def apply(self, sample, draw):
            sample.image[:] //= int(draw.rng.integers(2, 200))
            return sample

    def states():
        return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()])

    yolo()
    before = states()
    transform = augforge.transform(recipe(MIRROR, WARP, "darken"), plugins=[Darken])
    sample, copy = transform.samples[0], pickle.loads(pickle.dumps(transform))
    assert np.array_equal(transform(sample, ("epoch", 3)).image, copy(sample, ("epoch", np.int64(3))).image)
    assert not np.array_equal(transform(sample, ("epoch", 3)).image, copy(sample, ("epoch", 4)).image)
    assert states() == before and np.array_equal(sample.image, transform.samples[0].image)


def test_a_local_plugin_that_cannot_be_pickled_is_named():
    calls = itertools.count()

    class Counting(Transform):
        def apply(self, sample, draw):
            draw.record(call=next(calls))
            return sample

    yolo()
    with pytest.raises(augforge.UserError, match=r"Counting cannot go to a worker: .*itertools\.count"):
        augforge.transform(recipe("counting"), plugins=[Counting])


def test_branches_come_in_the_shares_of_a_run_and_keep_to_their_sources():
    yolo()
    branches = {"original": {"share": 0.25}, "cans": {"source": {"classes": ["can"]}, "copies": 10, "steps": [FLIP]}}
    transform = augforge.transform(content := {"data": "data", "branches": branches})
    built = Counter(row["branch"] for row in rows(augforge.run(content, workers=1)))
    assert transform.shares == {name: count / 40 for name, count in built.items()} and len(transform.dataset()) == 40
    drawn = [transform(transform.samples[0], key) for key in range(400)]
    kinds = Counter((int(each.boxes.labels[0]), each.boxes.xyxy[0, 0]) for each in drawn)
    assert kinds.keys() == {(0, 10), (1, 50)} and 75 < kinds[0, 10] < 125


def test_a_slow_branch_is_named_and_served_from_the_run_without_its_unlabelled_rows(capfd):
    class Teacher(Transform):
        on_the_fly = False

        def apply(self, sample, draw):
            return sample.with_boxes(Boxes([[1, 2, 30, 40]], [1])) if sample.width == 60 else sample

    yolo(train=1)
    write({"a.jpg": photo(50, 60), "b.jpg": photo(51, 70)}, "site")
    content = {"data": "data", "branches": {"original": {}, "footage": {"source": "site", "steps": ["teacher"]}}}
    with pytest.raises(augforge.UserError, match=r'"footage" is too slow .* because of teacher.* is not built'):
        augforge.transform(content, plugins=[Teacher])
    augforge.run(content, plugins=[Teacher], workers=1)
    transform = augforge.transform(content, plugins=[Teacher])
    assert "because of teacher" in capfd.readouterr().err and transform.shares == {"original": 0.5, "footage": 0.5}
    drawn = {(each.width, *each.boxes.xyxy[0]) for each in (transform(transform.samples[0]) for _ in range(30))}
    assert drawn == {(80, 10, 10, 30, 30), (60, 1, 2, 30, 40)}
    with pytest.raises(augforge.UserError, match="another recipe or other data"):
        augforge.transform(content, plugins=[Teacher], overrides=["branches.footage.copies=2"])


def test_where_the_policy_refuses_every_draw_the_sample_comes_back_and_a_bad_one_is_refused():
    yolo(train=1)
    crop = {"albumentations": {"transforms": [{"Crop": {"x_min": 50, "x_max": 80, "y_max": 40}}]}}
    transform = augforge.transform(recipe(crop))
    sample = transform.samples[0]
    assert np.array_equal(transform(sample).image, sample.image)
    for bad, cause in (
        (Sample(sample.image / 255), "uint8"),
        (sample.with_boxes(Boxes([[0, 0, 9, 9]], [2])), "0 to 1"),
    ):
        with pytest.raises(augforge.UserError, match=cause):
            transform(bad)
