"""Fetch an archive by its link, and keep it unpacked in the cache."""

import shutil
import tempfile
from datetime import datetime, timedelta
from functools import partial
from math import ceil
from pathlib import Path
from typing import IO

from augforge.cache import cache_dir, fill_once, is_whole
from augforge.data import archive
from augforge.data.links import HIDDEN, without_secrets
from augforge.errors import UserError
from augforge.progress import progress, say
from augforge.seeds import fingerprint

CONNECT_S, READ_S = 30, 300  # a service may pack its export before it answers
FRESH = timedelta(minutes=10)  # after that, someone may have labelled more
MEGABYTE = 10**6
EXPIRED = " The link may have expired, or need a token: export again, or download it and give the file."


def fetched(link: str) -> Path:
    """It is downloaded once. Only a whole, sound archive gets into the cache."""
    folder, name = cache_dir("archives") / fingerprint("link", link), without_secrets(link)
    if is_whole(folder):
        if datetime.now() - (then := datetime.fromtimestamp(folder.stat().st_mtime)) > FRESH:
            say(f"note: {name} was downloaded on {then.date()}. To fetch it again: augforge cache archives --clear")
        return folder
    if link.endswith(HIDDEN):
        raise UserError(f"{name}: augforge hid this link's query, as it may hold a token. Give the whole link.")
    return fill_once(folder, partial(_fill, link, name))


def _fill(link: str, name: str, folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder.parent) as file:  # it has no name, so not even a kill leaves it behind
        content_type = _download(link, name, file, min(archive.MAX_BYTES, shutil.disk_usage(folder).free))
        if not archive.unpack_file(file, name, folder):
            raise UserError(
                f"{name}: it gave {content_type}, which is not a whole zip or tar archive. "
                "Give the link that downloads the export, and not a page about it."
            )


def _download(link: str, name: str, file: IO[bytes], most: int) -> str:
    """Returns its content type. The library's own errors quote the link, so none is passed on."""
    import requests

    def refuse_beyond(size: int) -> None:
        if size > most:
            raise UserError(f"{name}: it is larger than the limit or the cache's free space, {most / 1e9:,.1f} GB.")

    try:
        with requests.get(link, stream=True, timeout=(CONNECT_S, READ_S)) as response:
            if not response.ok:
                hint = EXPIRED if response.status_code < 500 else " Try again later."
                raise UserError(f"{name}: the server answered {response.status_code} {response.reason}.{hint}")
            stated = response.headers.get("Content-Length", "")
            refuse_beyond(size := int(stated) if stated.isdecimal() else 0)
            with progress(f"Downloading {name}", ceil(size / MEGABYTE), "MB") as advance:
                for chunk in response.iter_content(MEGABYTE):
                    before = ceil(file.tell() / MEGABYTE)
                    file.write(chunk)
                    refuse_beyond(file.tell())
                    advance(ceil(file.tell() / MEGABYTE) - before)
            return str(response.headers.get("Content-Type", "a file")).partition(";")[0][:100]
    except (requests.RequestException, ValueError) as error:
        causes = {
            requests.exceptions.SSLError: "its certificate could not be verified",
            requests.Timeout: "the server did not answer in time",
            requests.ConnectionError: "the connection failed",
            requests.exceptions.ChunkedEncodingError: "the connection broke before its end",
            requests.TooManyRedirects: "it redirects in a circle",
            ValueError: "it, or where it leads, is not a valid web address",
        }
        cause = next((text for kind, text in causes.items() if isinstance(error, kind)), type(error).__name__)
        raise UserError(f"{name} could not be downloaded: {cause}. Nothing was kept.") from None
