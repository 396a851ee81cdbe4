"""Values past the fourth in a YOLO row, and the numbers of classes."""

import numpy as np
import pytest

from helpers import BOX, ROW, labels, only, photo, read, refusal, write

BARE = ROW.strip()


def dataset(*texts, yaml="names: [bottle]"):
    files = {f"images/{index}.jpg": photo(index) for index in range(len(texts))}
    return write({"data.yaml": yaml, **files, **{f"labels/{index}.txt": text for index, text in enumerate(texts)}})


def text(rows):
    return "\n".join(" ".join(["0", *(f"{value:.6f}" for value in np.ravel(row))]) for row in rows)


@pytest.mark.parametrize(
    "extra",
    [
        "0.2 0.4 0.3 0.6",
        "0.2 0.4 1 0.3 0.6 1",
        "0.2 0.4 2",
        "-1 -1 -1 -1",
        "20 15 25 18",
        "0.9 1",
        "0.9 17",
        "0.9 0.8",
        "45",
        "-0.3",
        "0",
    ],
)
def test_values_after_a_box_are_asked_about(extra):
    message = refusal(dataset(f"{BARE} {extra}"), on_error="skip")
    assert "data/labels/0.txt:1: " in message
    assert "`yolo_rows: box`" in message
    assert only(read(yolo_rows="box")) == [("bottle", BOX)]


@pytest.mark.parametrize(
    "texts", [(f"{BARE} 0.5", f"{BARE} 1.2"), (f"{BARE} 0.5\n0 0.5 0.5 0.1 0.1",), ("0 0.95 0.25 0.5 0.25 0.5",)]
)
def test_a_confidence_must_be_borne_out_by_all_rows(texts):
    assert "`rotation: degrees`" in refusal(dataset(*texts))


def test_a_models_files_may_lie_beside_a_persons():
    assert list(labels(read(dataset(f"{BARE} 0.5", ROW))).values()) == [[("bottle", BOX)]] * 2


@pytest.mark.parametrize(("angle", "unit"), [("90", "degrees"), ("-1.5707963", "radians")])
def test_an_angle_rotates_the_box_in_pixels(angle, unit):
    assert only(read(dataset(f"0 0.5 0.5 0.25 0.25 {angle}"), rotation=unit)) == [("bottle", [35, 10, 45, 30])]


@pytest.mark.parametrize("seed", range(12))
def test_landmarks_are_never_taken_for_polygons(seed):
    rng = np.random.default_rng(seed)
    count, points = rng.choice([1, 5, 40]), rng.choice([1, 2, 4, 5, 17])
    sizes = rng.uniform(0.05, 0.4, (count, 1, 2))
    centres = rng.uniform(sizes / 2, 1 - sizes / 2)
    landmarks = centres + sizes * rng.uniform(-0.5, 0.5, (count, points, 2))
    assert "`yolo_rows: box`" in refusal(dataset(text(np.concatenate([centres, sizes, landmarks], axis=1))))


@pytest.mark.parametrize("seed", range(12))
def test_polygons_and_oriented_boxes_need_no_option(seed):
    rng = np.random.default_rng(seed)
    count, sides = [(1, [4]), (1, [6]), (30, [8]), (3, [5, 9, 12])][seed % 4]
    polygons = []
    for index in range(count):
        angles = rng.uniform(0, 7) + np.linspace(0, 2 * np.pi, sides[index % len(sides)], endpoint=False)
        radii = rng.uniform(0.05, 0.15, (len(angles) if count > 1 else 1, 1))
        polygons.append(rng.uniform(0.15, 0.85, 2) + radii * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    expected = [[*each.min(axis=0), *each.max(axis=0)] for each in polygons] * np.array([80, 40, 80, 40])
    assert np.allclose([box for _, box in only(read(dataset(text(polygons))))], expected, atol=0.01)


def test_a_polygon_that_could_be_a_box_is_read_when_the_option_says_so():
    assert "`yolo_rows: polygon`" in refusal(dataset("0 0.25 0.25 0.5 0.25 0.375 0.3"))
    assert only(read(yolo_rows="polygon")) == [("bottle", [20, 10, 40, 12])]


@pytest.mark.parametrize("extra", ["0.2 0.4 2", "0.2 0.4 0.3 0.6", "0.2 0.4 2 " * 3])
def test_a_row_that_does_not_fit_kpt_shape_is_told_so(extra):
    message = refusal(dataset(f"{BARE} {extra}", yaml="names: [bottle]\nkpt_shape: [2, 3]"))
    assert "`kpt_shape` in data.yaml calls for 6" in message


def test_nc_alone_numbers_the_classes_unless_a_file_names_them():
    assert read(dataset(ROW, yaml="train: images\nnc: 2")).classes == ["class_0", "class_1"]
    assert read(write({"classes.txt": "net\ncan"})).classes == ["net", "can"]


@pytest.mark.parametrize(("number", "name"), [(0, "net"), (3, "bag"), (1, None), (2, None)])
def test_a_blank_line_among_the_classes_shifts_none(number, name):
    write({"classes.txt": "net\n\ncan\nbag\n\n", "a.jpg": photo(), "a.txt": f"{number}{ROW[1:]}"})
    if name:
        assert only(read()) == [(name, BOX)]
    else:
        assert "classes.txt:2: the line is blank" in refusal()
