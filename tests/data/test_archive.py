import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from augforge.data import archive
from helpers import ids, photo, read, refusal, write


def zip_of(files):
    with zipfile.ZipFile("data.zip", "w") as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return "data.zip"


def tar_of(files, name="data.tar"):
    """A text value is a symbolic link's target."""
    with tarfile.open(
        name, {"tar": "w", "tgz": "w:gz"}.get(ending := name.rpartition(".")[2], f"w:{ending}")
    ) as packed:
        for member, data in files.items():
            info = tarfile.TarInfo(member)
            if isinstance(data, str):
                info.type, info.linkname, data = tarfile.SYMTYPE, data, b""
            info.size = len(data)
            packed.addfile(info, io.BytesIO(data))
    return name


PACKERS = pytest.mark.parametrize("pack", [zip_of, tar_of])


@pytest.mark.parametrize("name", ["data.tar", "data.tar.gz", "data.tgz", "data.tar.bz2", "data.tar.xz", "data.tar.zst"])
def test_a_tar_archive_is_read_and_a_cut_off_one_is_named(name):
    files = {"./set/train/a.jpg": photo(), "./set/._a.jpg": b"?", "./set/val/b.jpg": "../train/a.jpg"}
    assert ids(read(tar_of(files, name))) == {"train": ["train/a.jpg"], "validation": ["val/b.jpg"]}
    Path(name).write_bytes(Path(name).read_bytes()[:700])
    assert f"{name}: not a readable tar archive" in refusal(name)


def test_a_damaged_zstandard_member_of_a_zip_is_named():
    with zipfile.ZipFile("data.zip", "w", zipfile.ZIP_ZSTANDARD) as packed:
        packed.writestr("a.jpg", photo())
    magic = bytes.fromhex("28b52ffd")
    Path("data.zip").write_bytes(Path("data.zip").read_bytes().replace(magic, bytes(4)))
    assert "data.zip: not a readable zip" in refusal("data.zip")


def test_a_link_to_a_file_outside_the_archive_is_refused():
    outside = write({"b.jpg": photo(1)}, "elsewhere").resolve() / "b.jpg"
    assert 'the link "b.jpg" names no file' in refusal(tar_of({"a.jpg": photo(), "b.jpg": str(outside)}))


@PACKERS
@pytest.mark.parametrize("name", ["../escaped.jpg", "a/../../escaped.jpg", "..\\escaped.jpg", "C:/escaped.jpg"])
def test_a_member_cannot_lead_outside(name, cache, pack):
    assert "leads outside the archive" in refusal(pack({"a.jpg": photo(), name: photo()}))
    assert not list(cache.glob("**/escaped.jpg"))


def test_nesting_past_the_limit_is_refused_in_archives_and_folders():
    files = {"a/" * 40 + "a.jpg": photo()}
    assert "nested past the limit of 32" in refusal(zip_of(files))
    assert "nested past the limit of 32" in refusal(tar_of(files))
    assert "nested past the limit of 32" in refusal(write(files))


@PACKERS
def test_size_past_the_limit_is_refused_before_unpacking(monkeypatch, pack):
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    monkeypatch.setattr(archive, "_extract", None)
    assert "past the limit" in refusal(pack({"a.jpg": photo(77)}))


def test_a_cut_off_download_is_named():
    path = Path(zip_of({"a.jpg": photo()}))
    path.write_bytes(path.read_bytes()[:-40])
    assert "data.zip: not a readable zip" in refusal(path)


def test_a_zip_inside_a_zip_is_named():
    assert "such as inner.zip, are not opened" in refusal(zip_of({"inner.zip": b"PK"}))
