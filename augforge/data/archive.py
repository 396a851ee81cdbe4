"""Unpack a zip into the cache, within limits."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

from augforge.cache import cached_folder
from augforge.data.own_output import EXPORT_LEDGER
from augforge.data.tree import MAX_DEPTH, is_clutter
from augforge.errors import UserError
from augforge.seeds import fingerprint

MAX_MEMBERS = 5_000_000
MAX_BYTES = 500 * 10**9
MAX_RATIO = 100  # of unpacked to packed size, beyond the first gigabyte


def unpack(path: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, path)
            key = fingerprint([(name, info.CRC, info.file_size) for name, info in members.items()])
            return cached_folder("archives", key, lambda folder: _extract(archive, members, folder, path))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UserError(f"{path}: not a readable zip ({error}). Download or zip it again.") from error


def _members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    infos = archive.infolist()
    size = sum(info.file_size for info in infos)
    if len(infos) > MAX_MEMBERS or size > min(MAX_BYTES, 10**9 + MAX_RATIO * path.stat().st_size):
        raise UserError(
            f"{path}: unpacks to {size / 1e9:,.1f} GB in {len(infos):,} files, past the limit of "
            f"{MAX_BYTES // 10**9} GB, {MAX_MEMBERS:,} files or {MAX_RATIO} times its own size. "
            "If you trust it, unpack it and give the folder."
        )
    members = {}
    for info in infos:
        name = _name(info).replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:", name)):
            raise UserError(f'{path}: the member "{name}" leads outside the archive.')
        if len(parts) > MAX_DEPTH:
            raise UserError(f"{path}: folders are nested past the limit of {MAX_DEPTH}.")
        if info.flag_bits & 1:
            raise UserError(f"{path}: it is protected by a password. Unpack it and give the folder.")
        if parts and not name.endswith("/") and (name.endswith(EXPORT_LEDGER) or not any(map(is_clutter, parts))):
            members["/".join(parts)] = info
    return members


def _name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without setting the flag that says so."""
    if info.flag_bits & 0x800 or info.filename.isascii():
        return info.filename
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _extract(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], folder: Path, path: Path) -> None:
    size = sum(info.file_size for info in members.values())
    if size > shutil.disk_usage(folder).free:
        raise UserError(f"{path}: needs {size / 1e9:,.1f} GB in {folder.parent}. Free some, or set AUGFORGE_CACHE.")
    for parent in {name.rpartition("/")[0] for name in members}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, info in members.items():
        with archive.open(info) as packed, (folder / name).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
