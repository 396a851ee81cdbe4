import zipfile
from pathlib import Path

import pytest

from augforge.data import archive
from helpers import photo, refusal, write


def zip_of(files):
    with zipfile.ZipFile("data.zip", "w") as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return "data.zip"


@pytest.mark.parametrize("name", ["../escaped.jpg", "a/../../escaped.jpg", "..\\escaped.jpg", "C:/escaped.jpg"])
def test_a_member_cannot_lead_outside(name, cache):
    assert "leads outside the archive" in refusal(zip_of({"a.jpg": photo(), name: photo()}))
    assert not list(cache.glob("**/escaped.jpg"))


def test_nesting_past_the_limit_is_refused_in_zips_and_folders():
    files = {"a/" * 40 + "a.jpg": photo()}
    assert "nested past the limit of 32" in refusal(zip_of(files))
    assert "nested past the limit of 32" in refusal(write(files))


def test_size_past_the_limit_is_refused_before_unpacking(monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    monkeypatch.setattr(archive, "_extract", None)
    assert "past the limit" in refusal(zip_of({"a.jpg": photo(77)}))


def test_a_cut_off_download_is_named():
    path = Path(zip_of({"a.jpg": photo()}))
    path.write_bytes(path.read_bytes()[:-40])
    assert "data.zip: not a readable zip" in refusal(path)


def test_a_zip_inside_a_zip_is_named():
    assert "such as inner.zip, are not opened" in refusal(zip_of({"inner.zip": b"PK"}))
