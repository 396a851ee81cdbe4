"""A dataset by its Hub id, through the real client, from a stand-in Hub on loopback."""

import io
import json
import os
import subprocess
import sys

import datasets
import pyarrow.parquet as pq
import pytest

from helpers import photo, write
from hub import stand_in_hub

# The client would also ask the Hub's dataset viewer, which is another host.
COMMAND = "import datasets, augforge.cli; datasets.config.USE_PARQUET_EXPORT = False; augforge.cli.main()"


def parquet(*paths):
    images = [{"bytes": photo(), "path": None}, *({"bytes": None, "path": path} for path in paths)]
    rows = [{"image": image, "objects": {"bbox": [[1, 2, 30, 20]], "category": ["net"]}} for image in images]
    table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    pq.write_table(table.data.table, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def hub(monkeypatch):
    with stand_in_hub("someone/litter", {"README.md": b"# Litter\n", "train.parquet": parquet()}) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield


def inspect(name, environment=()):
    words = ["inspect", name, "--json", "--set", "data.box_format=xywh"]
    return subprocess.run(
        [sys.executable, "-c", COMMAND, *words], capture_output=True, text=True, env=os.environ | dict(environment)
    )


def test_a_hub_id_is_read_and_an_unknown_one_is_named(hub):
    found = inspect("someone/litter")
    assert found.returncode == 0, found.stderr
    assert json.loads(found.stdout)["splits"]["train"]["classes"] == {"net": 1}
    missing = inspect("someone/else")
    assert missing.returncode == 2
    assert "someone/else: no such file or folder, and the Hub gave no such dataset" in missing.stderr


def test_a_hub_dataset_cannot_name_the_users_own_files():
    private = write({"mine.jpg": photo(5)}, "private").resolve() / "mine.jpg"
    with stand_in_hub("someone/prying", {"train.parquet": parquet(str(private))}) as environment:
        found = json.loads(inspect("someone/prying", environment).stdout)
    assert found["splits"]["train"]["images"] == 1
    assert [each["kind"] for each in found["problems"] if each["severity"] == "error"] == ["unreadable_image"]
