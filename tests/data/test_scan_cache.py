import json
import shutil
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import augforge
from augforge.cli import main
from augforge.data import convert, scan_cache, splits
from augforge.result_store import ResultStore
from helpers import yolo


@pytest.fixture(autouse=True)
def leaky_data(monkeypatch):
    monkeypatch.setenv("AUGFORGE_CACHE", "cache")
    yolo(train=6, val=2)
    shutil.copy(image("train", 0), image("val", 0))


def image(split, number):
    return sorted(Path("data/images", split).iterdir())[number]


@pytest.fixture
def work(monkeypatch):
    """What was not found in the cache."""
    done = []

    def spy(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, wraps(real)(lambda *given: done.append(name) or real(*given)))

    spy(convert, "probe")
    spy(splits, "_search")
    return done


def test_reading_data_again_decodes_and_compares_nothing(work):
    first = augforge.inspect("data")
    assert set(work) == {"probe", "_search"}
    work.clear()
    assert augforge.inspect("data") == first
    assert not work


def test_only_a_changed_image_is_decoded_again_and_its_leak_is_found(work, monkeypatch):
    before = augforge.inspect("data")
    image("val", 1).write_bytes(image("train", 1).read_bytes() + b"\0")
    work.clear()
    after = augforge.inspect("data")
    assert work == ["probe", "_search"]
    monkeypatch.setenv("AUGFORGE_CACHE", "fresh")
    assert before != after == augforge.inspect("data")


def test_an_edit_to_the_code_outdates_it(work, monkeypatch):
    augforge.inspect("data")
    first = work.copy()
    work.clear()
    monkeypatch.setattr(scan_cache, "module_digest", lambda module: "edited")
    monkeypatch.setattr(scan_cache, "_store_name", scan_cache._store_name.__wrapped__)
    augforge.inspect("data")
    assert work == first


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_changes_no_result(seed):
    rng, first = np.random.default_rng(seed), augforge.inspect("data")
    for path in Path("cache/scans").glob("*.sqlite"):
        data = np.fromfile(path, np.uint8)
        data[rng.choice(np.flatnonzero(data), 4 ** (seed % 4))] ^= 0x55
        data[: len(data) // 2 if seed > 9 else None].tofile(path)
    assert augforge.inspect("data") == augforge.inspect("data") == first


def test_a_result_with_a_changed_byte_counts_as_missing():
    store = ResultStore("some")
    store.put([("a", b"first result"), ("b", b"second result")])
    store.path.write_bytes(store.path.read_bytes().replace(b"first", b"worst"))
    assert (store.get("a"), store.get("b")) == (None, b"second result")


def test_data_is_read_without_a_cache_that_can_be_written_to(monkeypatch):
    first = augforge.inspect("data")
    Path("file").touch()
    monkeypatch.setenv("AUGFORGE_CACHE", "file/cache")
    assert augforge.inspect("data") == first


def test_the_cache_command_lists_and_clears_it():
    augforge.inspect("data")
    assert json.loads(CliRunner().invoke(main, ["cache", "--clear", "--json"]).stdout)["bytes"]["scans"]
    assert not Path("cache/scans").exists()
