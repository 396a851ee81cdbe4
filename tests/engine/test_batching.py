"""What keeps a GPU fed, tried on the CPU."""

import threading

import numpy as np
import pytest
import torch

import augforge
from augforge.batching import Batcher, prefetch
from augforge.engine.pipeline import Pipeline
from augforge.execution.threads import thread_limit
from augforge.images import decode
from augforge.plugin import Batch, BatchTransform
from augforge.pretrained.features import Features
from helpers import FLIP, photo, recipe, rows, yolo


def exhaust_memory():
    torch.empty(2**60, dtype=torch.uint8)


class Cramped(BatchTransform):
    room, sizes = 99, []

    def apply(self, batch, draws):
        gains = batch.images.new_tensor([draw.rng.random() for draw in draws])
        self.sizes.append(len(draws))
        for boxes in batch.boxes:
            boxes.xyxy[:] += 1
        if len(draws) > self.room:
            exhaust_memory()
        return Batch(batch.images * gains[:, None, None, None], batch.boxes)


def made(out, *steps):
    return rows(
        augforge.run(recipe(*steps, copies=2, on_error="skip"), out=out, plugins=[Cramped], workers=1, device="cpu")
    )


def test_a_step_that_runs_out_of_memory_goes_on_in_smaller_batches(monkeypatch):
    yolo()
    roomy = made("roomy", "cramped")
    monkeypatch.setattr(Cramped, "room", 4)
    monkeypatch.setattr(Cramped, "sizes", [])
    assert made("cramped", "cramped") == roomy
    assert Cramped.sizes == [12, 6, 3, 3, 3, 3]
    monkeypatch.setattr(Cramped, "room", 0)  # the machine's fault is never skipped
    with pytest.raises(augforge.AugforgeError, match=r"failed on images/train/0\.jpg.*allocate memory"):
        made("none", "cramped")


def test_features_go_on_in_smaller_batches():
    photos, network = [photo(900 + seed) for seed in range(7)], Features("mobilenet", "cpu")
    roomy = network.compute(map(decode, photos))
    network._network.register_forward_pre_hook(lambda _, given: exhaust_memory() if len(given[0]) > 2 else None)
    assert np.allclose(network.of([*photos, photos[0]], 8, "photos"), [*roomy, roomy[0]], atol=1e-3)
    assert network.batcher.size == 1


def test_each_thread_computes_whole_batches_of_features_alone():
    photos, network, seen = [photo(950 + seed) for seed in range(20)], Features("mobilenet", "cpu"), set()
    expected = network.compute(map(decode, photos))
    network._network.register_forward_pre_hook(lambda *_: seen.add((threading.get_ident(), torch.get_num_threads())))
    with thread_limit(2):
        assert np.allclose(network.of(photos, 20, "photos"), expected, atol=1e-3)
        assert torch.get_num_threads() == 2
    assert {count for _, count in seen} == {1} and threading.get_ident() not in dict(seen)


def test_another_error_is_not_taken_for_a_lack_of_memory():
    batcher = Batcher(4)
    with pytest.raises(RuntimeError, match="size"):
        next(batcher.map(lambda batch: torch.ones(2) + torch.ones(3), range(4)))
    assert batcher.size == 4


def test_decoding_and_encoding_ahead_change_no_byte(monkeypatch):
    yolo()
    plain = made("plain", FLIP, "cramped")
    monkeypatch.setattr(Pipeline, "depth", lambda self, work: 3)
    assert made("ahead", FLIP, "cramped") == plain


def test_prefetch_works_while_its_reader_does_and_only_so_far():
    taken, third = [], threading.Event()

    def work(item):
        if item == 2:
            third.set()
        return -item

    results = prefetch(work, (taken.append(item) or item for item in range(9)), 2)
    assert next(results) == 0
    assert third.wait(30) and taken == [0, 1, 2]
    assert list(results) == [-item for item in range(1, 9)]
