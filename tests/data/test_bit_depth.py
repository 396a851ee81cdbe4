"""12-bit, thermal and floating-point images."""

import cv2
import numpy as np
import pytest
from PIL import Image

from augforge.data.unlabelled import image_set
from augforge.images import decode
from helpers import read, saved, write


def steps(low, high, dtype=np.uint16):
    """The left half is `low` and the right half `high`."""
    return np.repeat(np.array([[low, high]] * 40, dtype), 40, axis=1)


def greys(source):
    return {record.id: decode(record.read())[20, [10, 70], 0].tolist() for record in source.records()}


@pytest.mark.parametrize(
    ("format", "dtype"), [("PNG", np.uint16), ("TIFF", np.uint16), ("PPM", np.uint16), ("TIFF", np.float32)]
)
def test_one_range_serves_all_splits_and_is_recorded(format, dtype):
    pictures = {"train/a.png": steps(7000, 7100, dtype), "test/b.png": steps(7100, 7255, dtype)}
    write({name: saved(picture, format) for name, picture in pictures.items()})
    for source in (read(), image_set("data")):
        assert greys(source) == {"train/a.png": [0, 100], "test/b.png": [100, 255]}
        assert "`pixel_range: [7000, 7255]`" in source.problems[0].message
    assert greys(image_set("data:train")) == {"train/a.png": [0, 100]}
    assert greys(read(pixel_range=[6900, 7155]))["test/b.png"] == [200, 255]


def test_limit_does_not_change_the_range():
    whole = greys(read(write({f"{index}.png": saved(steps(100, 1000 * index), "PNG") for index in (1, 2, 3)})))
    assert greys(read(limit=1)).items() < whole.items()


def test_dead_pixels_and_a_border_do_not_widen_the_range():
    picture = steps(7000, 7255)
    picture[:4], picture[30, 5], picture[30, 60] = 0, 60_000, 3
    assert greys(read(write({"a.png": saved(picture, "PNG")}))) == {"a.png": [0, 255]}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_twelve_bit_colour_keeps_its_channels(suffix):
    bgr = np.dstack([steps(15, 15), steps(15, 1647), steps(15, 4095)])
    (record,) = read(write({f"a{suffix}": cv2.imencode(suffix, bgr)[1].tobytes()})).records()
    assert decode(record.read())[20, 70].tolist() == [255, 102, 0]


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_a_deep_image_is_upright(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = np.ascontiguousarray(np.rot90(steps(100, 4000)))
    assert greys(read(write({"a.png": saved(stored, format, exif=exif)}))) == {"a.png": [0, 255]}
