"""Open each image once, and stand an ordinary JPEG or PNG in for one that other programs would show differently."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from augforge.batching import prefetch
from augforge.cache import cache_dir
from augforge.data import bit_depth
from augforge.data.problems import Problems, Where
from augforge.data.records import Entry, Reading
from augforge.data.scan_cache import Remembered, remembering
from augforge.devices import core_count
from augforge.images import Probe, UnreadableImage, is_heif_or_avif, probe, reencode
from augforge.progress import progress
from augforge.seeds import digest
from augforge.storage import atomic_write

CHUNK = 64
Scan = tuple[str, Probe]  # the file's digest, and what it holds


class Scanner:
    """A converted image goes to a temporary file, which its entry then points to."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.lock = reading, threading.Lock()
        self.scaled: list[str] = []

    def scan_all(self, problems: Problems, name: str) -> Iterator[Scan | str]:
        """Each entry's scan, or why its image cannot be read."""
        entries = self.reading.entries
        size = min(CHUNK, 1 + len(entries) // (4 * core_count()))  # a few large photographs keep every core busy too
        chunks = [entries[start : start + size] for start in range(0, len(entries), size)]
        with progress("Reading", len(entries)) as advance:
            for scans in prefetch(self._scan_chunk, chunks, core_count()):
                advance(len(scans))
                yield from scans
        if self.scaled:
            low, high = self._pixel_range()
            message = (
                f"images of more than 8 bits ({len(self.scaled):,}) are scaled from {low:g} (black) to {high:g} "
                f"(white). `pixel_range: [{low:g}, {high:g}]` gives other data the same scale."
            )
            problems.note("pixel_range", Where(name), message)

    def _scan_chunk(self, entries: list[Entry]) -> list[Scan | str]:
        with remembering(probe.__module__) as remembered:
            return [self._scan(entry, remembered) for entry in entries]

    def _scan(self, entry: Entry, remembered: Remembered) -> Scan | str:
        try:
            data = Path(entry.path).read_bytes()
        except OSError as error:
            return f"cannot be read ({error.strerror})."
        try:
            if (pixels := bit_depth.deep_pixels(data)) is not None:
                data = bit_depth.to_png(pixels, *self._pixel_range())
                self.scaled.append(entry.id)
            elif is_heif_or_avif(data):
                data = reencode(data)
            elif (image := (scan := _probed(data, remembered))[1]).xmp_orientation == 1:
                return scan
            else:  # browsers and OpenCV ignore it, but Pillow and so `datasets` do not
                data = reencode(data, image.xmp_orientation if _labelled_rotated(entry, image) else 1)
            entry.path = self._store(entry, data)
            return _probed(data, remembered)
        except UnreadableImage as error:
            return f"{error}."

    def _pixel_range(self) -> tuple[float, float]:
        with self.lock:
            if not self.reading.pixel_range:
                paths = self.reading.all_images or [entry.path for entry in self.reading.entries]
                self.reading.pixel_range = bit_depth.common_range(prefetch(_value_range, paths, core_count()))
            return self.reading.pixel_range

    def _store(self, entry: Entry, data: bytes) -> str:
        source = Path(entry.path)
        name = f"{source.stem}{'.png' if data.startswith(bit_depth.PNG) else '.jpg'}"
        with self.lock:  # one image may be in two splits
            # Its folder's name is kept: it is a cut-out's class.
            path = Path(_temporary_folder(cache_dir("tmp")).name, digest(data)[:20], source.parent.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                with atomic_write(path) as partial:
                    partial.write_bytes(data)
        return str(path)


def _probed(data: bytes, remembered: Remembered) -> Scan:
    checksum = digest(data)
    return checksum, Probe.from_bytes(remembered(checksum, lambda: probe(data).to_bytes()))


@cache
def _temporary_folder(parent: Path) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, since a record may outlive its dataset."""
    return tempfile.TemporaryDirectory(dir=parent)


def _labelled_rotated(entry: Entry, image: Probe) -> bool:
    """Whether the size that the annotation states shows that its tool did apply the XMP orientation."""
    return image.xmp_orientation > 4 and image.width != image.height and entry.declared == (image.height, image.width)


def _value_range(path: str) -> bit_depth.ValueRange | None:
    with suppress(OSError, UnreadableImage):  # reported when the image is scanned
        if (pixels := bit_depth.deep_pixels(Path(path).read_bytes())) is not None:
            return bit_depth.value_range(pixels)
    return None
