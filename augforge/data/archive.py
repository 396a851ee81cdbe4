"""Unpack a zip or a tar archive into the cache, within limits."""

import lzma
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from augforge.cache import cached_folder, file_digest
from augforge.data.own_output import EXPORT_LEDGER
from augforge.data.tree import MAX_DEPTH, is_clutter
from augforge.errors import UserError
from augforge.seeds import fingerprint

MAX_MEMBERS = 5_000_000
MAX_BYTES = 500 * 10**9
MAX_RATIO = 100  # of unpacked to packed size, beyond the first gigabyte
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.I)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


class Member(NamedTuple):
    name: str  # a folder's ends in a slash
    size: int
    info: Any  # what its archive opens it by


def unpack(path: Path) -> Path:
    kind = "zip" if path.suffix.lower() == ".zip" else "tar archive"
    try:
        if kind != "zip":  # it has no index, so only its bytes can tell whether it was unpacked before
            return cached_folder("archives", fingerprint(file_digest(path)), partial(_unpack_tar, path))
        with zipfile.ZipFile(path) as archive:
            members = _checked(_zip_members(archive, path), path)
            key = fingerprint([(name, each.info.CRC, each.size) for name, each in members.items()])
            return cached_folder("archives", key, lambda folder: _extract(archive.open, members, folder, path))
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault; gzip's and bzip2's errors have no number
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise UserError(f"{path}: not a readable {kind} ({cause}). Download or pack it again.") from error


def _unpack_tar(path: Path, folder: Path) -> None:
    with tarfile.open(path) as archive:
        members = _checked(_tar_members(archive, path), path)
        # In the order of their data, since a compressed stream starts again for each step back.
        in_order = dict(sorted(members.items(), key=lambda item: item[1].info.offset_data))
        _extract(archive.extractfile, in_order, folder, path)


def _zip_members(archive: zipfile.ZipFile, path: Path) -> Iterator[Member]:
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise UserError(f"{path}: it is protected by a password. Unpack it and give the folder.")
        yield Member(_name(info), info.file_size, info)


def _tar_members(archive: tarfile.TarFile, path: Path) -> Iterator[Member]:
    """A link becomes a copy of the file that it names. No link or device is ever made."""
    files, links = {}, []
    for info in archive:
        if info.issym() or info.islnk():
            links.append(info)
        elif info.isfile():
            files[posixpath.normpath(info.name)] = info
        yield Member(info.name if info.isfile() else f"{info.name}/", info.size, info)
    for link in (link for link in links if not any(map(is_clutter, _parts(link.name)))):
        beside = posixpath.dirname(link.name) if link.issym() else ""
        if not (target := files.get(posixpath.normpath(posixpath.join(beside, link.linkname)))):
            raise UserError(f'{path}: the link "{link.name}" names no file in the archive. Pack it with `tar -h`.')
        yield Member(link.name, target.size, target)


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


def _checked(listed: Iterable[Member], path: Path) -> dict[str, Member]:
    """The files to unpack, by their paths."""
    members, size, most = {}, 0, min(MAX_BYTES, 10**9 + MAX_RATIO * path.stat().st_size)
    for count, member in enumerate(listed, 1):
        if (size := size + member.size) > most or count > MAX_MEMBERS:
            raise UserError(
                f"{path}: unpacks to at least {size / 1e9:,.1f} GB in {count:,} files, past the limit of "
                f"{MAX_BYTES // 10**9} GB, {MAX_MEMBERS:,} files or {MAX_RATIO} times its own size. "
                "If you trust it, unpack it and give the folder."
            )
        parts = _parts(name := member.name.replace("\\", "/"))
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:", name)):
            raise UserError(f'{path}: the member "{name}" leads outside the archive.')
        if len(parts) > MAX_DEPTH:
            raise UserError(f"{path}: folders are nested past the limit of {MAX_DEPTH}.")
        if parts and not name.endswith("/") and (name.endswith(EXPORT_LEDGER) or not any(map(is_clutter, parts))):
            members["/".join(parts)] = member
    return members


def _name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without setting the flag that says so."""
    if info.flag_bits & 0x800 or info.filename.isascii():
        return info.filename
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _extract(opener: Callable[[Any], Any], members: dict[str, Member], folder: Path, path: Path) -> None:
    size = sum(member.size for member in members.values())
    if size > shutil.disk_usage(folder).free:
        raise UserError(f"{path}: needs {size / 1e9:,.1f} GB in {folder.parent}. Free some, or set AUGFORGE_CACHE.")
    for parent in {name.rpartition("/")[0] for name in members}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    written: dict[Any, Path] = {}
    for name, member in members.items():
        packed = written[member.info].open("rb") if member.info in written else opener(member.info)
        with packed, (folder / name).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        written[member.info] = folder / name
