"""Unpack a zip or a tar archive into the cache, within limits."""

import io
import lzma
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from augforge.cache import cached_folder, file_digest
from augforge.data.own_output import EXPORT_LEDGER
from augforge.data.tree import MAX_DEPTH, is_clutter
from augforge.errors import UserError
from augforge.seeds import fingerprint

MAX_MEMBERS = 5_000_000
MAX_BYTES = 500 * 10**9
MAX_RATIO = 100  # of unpacked to packed size, beyond the first gigabyte
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz|zst))$", re.I)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, ZstdError, EOFError, NotImplementedError)


class Member(NamedTuple):
    name: str  # a folder's ends in a slash
    size: int
    info: Any  # what its archive opens it by


def unpack(path: Path) -> Path:
    name, packed = str(path), path.stat().st_size
    if path.suffix.lower() != ".zip":  # it has no index, so only its bytes can tell whether it was unpacked before
        with _refusing_damage(name, "tar archive"), path.open("rb") as file:
            return cached_folder("archives", fingerprint(file_digest(path)), partial(_unpack_tar, file, name, packed))
    with _refusing_damage(name, "zip"), zipfile.ZipFile(path) as archive:
        members = _checked(_zip_members(archive, name), name, packed)
        key = fingerprint([(file, each.info.CRC, each.size) for file, each in members.items()])
        return cached_folder("archives", key, lambda folder: _extract(archive.open, members, folder, name))


def unpack_file(file: IO[bytes], name: str, folder: Path) -> bool:
    """An open file whose name does not tell its kind. False if it is no archive."""
    packed = file.seek(0, io.SEEK_END)
    with _refusing_damage(name, "archive"):
        file.seek(0)
        if tarfile.is_tarfile(file):  # asked first, since a tar that ends with a zip passes for that zip
            _unpack_tar(file, name, packed, folder)
        elif zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                _extract(archive.open, _checked(_zip_members(archive, name), name, packed), folder, name)
        else:
            return False
    return True


@contextmanager
def _refusing_damage(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault; gzip's and bzip2's errors have no number
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise UserError(f"{source}: not a readable {kind} ({cause}). Download or pack it again.") from error


def _unpack_tar(file: IO[bytes], source: str, packed: int, folder: Path) -> None:
    with tarfile.open(fileobj=file) as archive:
        members = _checked(_tar_members(archive, source), source, packed)
        # In the order of their data, since a compressed stream starts again for each step back.
        in_order = dict(sorted(members.items(), key=lambda item: item[1].info.offset_data))
        _extract(archive.extractfile, in_order, folder, source)


def _zip_members(archive: zipfile.ZipFile, source: str) -> Iterator[Member]:
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise UserError(f"{source}: it is protected by a password. Unpack it and give the folder.")
        yield Member(_name(info), info.file_size, info)


def _tar_members(archive: tarfile.TarFile, source: str) -> Iterator[Member]:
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
            raise UserError(f'{source}: the link "{link.name}" names no file in the archive. Pack it with `tar -h`.')
        yield Member(link.name, target.size, target)


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


def _checked(listed: Iterable[Member], source: str, packed: int) -> dict[str, Member]:
    """The files to unpack, by their paths."""
    members, size, most = {}, 0, min(MAX_BYTES, 10**9 + MAX_RATIO * packed)
    for count, member in enumerate(listed, 1):
        if (size := size + member.size) > most or count > MAX_MEMBERS:
            raise UserError(
                f"{source}: unpacks to at least {size / 1e9:,.1f} GB in {count:,} files, past the limit of "
                f"{MAX_BYTES // 10**9} GB, {MAX_MEMBERS:,} files or {MAX_RATIO} times its own size. "
                "If you trust it, unpack it and give the folder."
            )
        parts = _parts(name := member.name.replace("\\", "/"))
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:", name)):
            raise UserError(f'{source}: the member "{name}" leads outside the archive.')
        if len(parts) > MAX_DEPTH:
            raise UserError(f"{source}: folders are nested past the limit of {MAX_DEPTH}.")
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


def _extract(opener: Callable[[Any], Any], members: dict[str, Member], folder: Path, source: str) -> None:
    size = sum(member.size for member in members.values())
    if size > shutil.disk_usage(folder).free:
        raise UserError(f"{source}: needs {size / 1e9:,.1f} GB in {folder.parent}. Free some, or set AUGFORGE_CACHE.")
    for parent in {name.rpartition("/")[0] for name in members}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    written: dict[Any, Path] = {}
    for name, member in members.items():
        packed = written[member.info].open("rb") if member.info in written else opener(member.info)
        with packed, (folder / name).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        written[member.info] = folder / name
