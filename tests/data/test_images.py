"""Image files of every ordinary kind, and boxes under EXIF rotation."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from augforge.images import decode, decode_small, is_lossless, portable
from helpers import ROW, extent, labels, only, photo, pixels, read, refusal, saved, write

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda image: image,
    2: lambda image: image[:, ::-1],
    3: lambda image: image[::-1, ::-1],
    4: lambda image: image[::-1],
    5: lambda image: image.swapaxes(0, 1),
    6: lambda image: np.rot90(image),
    7: lambda image: image[::-1, ::-1].swapaxes(0, 1),
    8: lambda image: np.rot90(image, -1),
}
SPOT = [8, 4, 32, 16]


def tagged(orientation, format="JPEG"):
    upright = np.zeros((40, 80, 3), np.uint8)
    upright[4:16, 8:32] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = np.ascontiguousarray(STORED[orientation](upright))
    return saved(stored, format, exif=exif), stored


def coco(data, size, box):
    x1, y1, x2, y2 = map(int, box)
    image = {"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}
    annotation = {"image_id": 1, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
    document = {"images": [image], "annotations": [annotation], "categories": [{"id": 1, "name": "bottle"}]}
    return write({"a.jpg": data, "annotations.json": document})


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_sizes_pixels_and_boxes_are_the_upright_pictures(orientation, format):
    data, _ = tagged(orientation, format)
    source = read(write({"classes.txt": "bottle", "a.jpg": data, "a.txt": "0 0.25 0.25 0.3 0.3"}))
    (record,) = source.records()
    assert (record.width, record.height) == (80, 40)
    assert only(source) == [("bottle", SPOT)]
    assert extent(decode(data)[..., 0] > 127) == SPOT


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_the_exif_turn_follow_it(orientation):
    data, stored = tagged(orientation)
    assert only(read(coco(data, (40, 80), extent(stored[..., 0] > 127)))) == [("bottle", SPOT)]


def test_upright_boxes_under_the_stored_size_stay_where_they_are():
    assert only(read(coco(tagged(6)[0], (40, 80), [50, 4, 70, 16]))) == [("bottle", [50, 4, 70, 16])]


def test_swapped_sides_without_a_tag_are_an_error():
    assert "for a 40x80 image, but the file is 80x40" in refusal(coco(photo(), (40, 80), SPOT))


def test_boxes_are_scaled_to_an_image_that_was_resized():
    assert only(read(coco(photo(), (160, 80), np.multiply(SPOT, 2)))) == [("bottle", SPOT)]


COLOUR = pixels()
GREY = np.repeat(COLOUR[..., :1], 3, axis=2)
PALETTE = Image.fromarray(COLOUR).quantize(256)
KINDS = {
    "grey": (saved(GREY[..., 0], "PNG"), GREY, 0),
    "grey JPEG": (saved(GREY[..., 0], quality=95), GREY, 2),
    "palette": (saved(PALETTE, "PNG"), np.array(PALETTE.convert("RGB")), 0),
    "alpha": (saved(Image.fromarray(COLOUR).convert("RGBA"), "PNG"), COLOUR, 0),
    "transparent": (saved(Image.new("RGBA", (80, 40), (9, 9, 9, 0)), "PNG"), np.full_like(COLOUR, 255), 0),
    "CMYK": (saved(Image.fromarray(COLOUR).convert("CMYK"), quality=95), COLOUR, 3),
    "16-bit PNG": (saved(GREY[..., 0].astype(np.uint16) * 257, "PNG"), GREY, 0),
    "16-bit TIFF": (saved(GREY[..., 0].astype(np.uint16) * 257, "TIFF"), GREY, 0),
    "WebP": (saved(COLOUR, "WEBP", lossless=True), COLOUR, 0),
    "TIFF": (saved(COLOUR, "TIFF"), COLOUR, 0),
    "BMP": (saved(COLOUR, "BMP"), COLOUR, 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_gives_its_picture_whatever_its_suffix(kind):
    data, expected, tolerance = KINDS[kind]
    (record,) = read(write({"classes.txt": "bottle", "a.jpg": data, "a.txt": ROW})).records()
    for each in (record.read(), portable(data)[0]):
        image = decode(each)
        assert image.dtype == np.uint8
        assert np.abs(image.astype(int) - expected).mean() <= tolerance + (each != data and not is_lossless(data)) * 5


def test_lossless_files_are_told_from_lossy_ones():
    lossless = [saved(COLOUR, "PNG"), saved(COLOUR, "BMP"), saved(COLOUR, "WEBP", lossless=True)]
    assert all(map(is_lossless, lossless))
    assert not any(map(is_lossless, [saved(COLOUR), saved(COLOUR, "WEBP")]))


def test_unreadable_images_are_listed_together():
    whole = photo(0, 400, 400)
    message = refusal(write({"a.jpg": b"", "b.jpg": b"<html>", "c.jpg": whole[: len(whole) // 2], "d.jpg": whole}))
    for line in ("3 faults", "data/a.jpg: the file is empty", "data/b.jpg: not an image", "data/c.jpg: damaged"):
        assert line in message


def test_an_image_past_the_pixel_limit_is_refused_from_its_header():
    header = b"IHDR" + struct.pack(">II5B", 20_000, 20_000, 8, 2, 0, 0, 0)
    small = saved(COLOUR, "PNG")
    huge = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    assert "limit of 170,000,000 pixels" in refusal(write({"a.png": huge}))


@pytest.mark.parametrize("size", [(40_000, 8), (8, 32_767)])
def test_an_image_too_long_to_warp_is_refused(size):
    assert "limit of 32,766 pixels a side" in refusal(write({"a.png": saved(Image.new("L", size), "PNG")}))


def as_others_see_it(record):
    """The picture by Pillow's rules, which `datasets` follows, and by OpenCV's."""
    data = record.read()
    yield np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
    yield cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def with_xmp(image, orientation, format):
    xmp = f'<x:xmpmeta><rdf:Description tiff:Orientation="{orientation}"/></x:xmpmeta>'
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "camera"
    settings = {"PNG": {"pnginfo": chunks}, "TIFF": {"tiffinfo": {700: xmp.encode()}}}
    return saved(image, format, **settings.get(format, {"xmp": xmp.encode(), "exif": exif}))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_an_orientation_that_is_only_in_xmp_moves_neither_pixels_nor_boxes(orientation, format):
    data = with_xmp(tagged(1)[1], orientation, format)
    source = read(write({"classes.txt": "bottle", "a.jpg": data, "a.txt": "0 0.25 0.25 0.3 0.3"}))
    assert only(source) == [("bottle", SPOT)]
    for image in (decode(data), *as_others_see_it(source.records()[0])):
        assert extent(image[..., 0] > 127) == SPOT


def test_an_xmp_orientation_is_applied_if_the_annotation_states_the_rotated_size():
    source = read(coco(with_xmp(tagged(6)[1], 6, "JPEG"), (80, 40), SPOT))
    assert only(source) == [("bottle", SPOT)]
    assert extent(decode(source.records()[0].read())[..., 0] > 127) == SPOT


@pytest.mark.parametrize("name", ["a.HEIC", "a.avif"])
def test_heic_and_avif_become_upright_files_that_any_program_opens(name):
    heic = (Path(__file__).parent / "files" / "portrait.heic").read_bytes()  # SPOT at twice the size, orientation 6
    data, scale = (heic, 2) if name == "a.HEIC" else (tagged(6, "AVIF")[0], 1)
    source = read(write({"classes.txt": "bottle", name: data, "a.txt": "0 0.25 0.25 0.3 0.3"}))
    spot = np.multiply(SPOT, scale).tolist()
    assert labels(source) == {name: [("bottle", spot)]}
    for image in as_others_see_it(source.records()[0]):
        assert extent(image[..., 0] > 127) == spot
    assert f"data/{name}: " in refusal(write({name: data[:-30]}))


def rotated_photos(*photos, **more):
    """A COCO file that states the stored size, for photos given as their orientation and their box."""
    images, annotations = [], []
    for index, (orientation, (x1, y1, x2, y2)) in enumerate(photos):
        data, stored = tagged(orientation)
        write({f"{index}.jpg": data})
        images.append({"id": index, "file_name": f"{index}.jpg", "width": stored.shape[1], "height": stored.shape[0]})
        annotations.append({"image_id": index, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]})
    categories = [{"id": 1, "name": "bottle"}]
    return write({"ann.json": {"images": images, "annotations": annotations, "categories": categories, **more}})


def first_box(source):
    return labels(source)["0.jpg"][0][1]


ONLY_UPRIGHT, ONLY_STORED = (6, [50, 4, 70, 16]), (6, [4, 48, 16, 72])


@pytest.mark.parametrize("orientation", range(2, 9))
def test_one_photo_shows_how_all_were_labelled(orientation):
    assert first_box(read(rotated_photos((orientation, SPOT), ONLY_UPRIGHT))) == SPOT
    stored = list(map(int, extent(tagged(orientation)[1][..., 0] > 127)))
    assert first_box(read(rotated_photos((orientation, stored), ONLY_STORED))) == SPOT


def test_where_no_photo_shows_it_the_tool_or_the_option_does():
    assert first_box(read(rotated_photos((6, SPOT), info={"contributor": "Label Studio"}))) == SPOT
    assert first_box(read(rotated_photos((6, SPOT)), box_frame="upright")) == SPOT
    assert "`box_frame`" in refusal(rotated_photos((6, SPOT), ONLY_UPRIGHT, ONLY_STORED))


@pytest.mark.parametrize("settings", [{}, {"subsampling": 0}, {"progressive": True}, {"keep_rgb": True}])
def test_a_large_jpeg_decodes_to_pillows_pixels_and_a_truncated_one_raises(settings):
    buffer = io.BytesIO()
    Image.fromarray(pixels(0, 1201, 903)).save(buffer, "JPEG", **settings)
    assert np.array_equal(decode(buffer.getvalue()), np.asarray(Image.open(buffer)))
    with pytest.raises(OSError, match="truncated"):
        decode(buffer.getvalue()[:-3000])


def test_a_picture_to_be_shrunk_is_decoded_small_but_not_under_its_side():
    assert decode_small(photo(0, 1600, 800), 200).shape == (200, 400, 3)
