import pytest

from helpers import BOX, ids, labels, only, photo, read, refusal, write

BOTTLE = [("bottle", BOX)]


def box(values):
    pairs = zip(("xmin", "ymin", "xmax", "ymax"), values, strict=True)
    return f"<bndbox>{''.join(f'<{key}>{value}</{key}>' for key, value in pairs)}</bndbox>"


def xml(values=(11, 11, 30, 30), size=(80, 40), filename="a.jpg", inside=""):
    head = f"<filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    item = f"<object>{inside}<name>bottle</name>{box(values)}</object>" if values else ""
    return f"<annotation>\n{head}\n{item}\n</annotation>"


def one_image(text):
    return write({"JPEGImages/a.jpg": photo(), "Annotations/a.xml": text})


@pytest.mark.parametrize(
    "text",
    [
        xml(),
        xml(("11.0", " 11 ", "30.00", "3e1")),
        xml((30, 30, 11, 11)),
        xml(size=(0, 0)),
        xml((21, 21, 60, 60), size=(160, 80)),
        xml(filename="renamed since.png"),
        xml(inside="<difficult>1</difficult>"),
        xml(inside=f"<part><name>cap</name>{box((1, 1, 5, 5))}</part>"),
        "\ufeff<?xml version='1.0' encoding='UTF-8'?>\r\n" + xml().replace("\n", "\r\n\t"),
    ],
)
def test_ordinary_files_give_the_clean_box(text):
    assert only(read(one_image(text))) == BOTTLE


def test_pixels_count_from_one_and_floats_are_kept():
    assert only(read(one_image(xml((1, 1, 80, 40))))) == [("bottle", [0, 0, 80, 40])]
    assert only(read(one_image(xml((11.5, 11, 30.25, 30))))) == [("bottle", [10.5, 10, 30.25, 30])]


def test_a_stale_filename_does_not_move_boxes_to_another_image():
    one_image(xml(filename="b.jpg"))
    source = read(write({"JPEGImages/b.jpg": photo(1)}))
    assert labels(source) == {"JPEGImages/a.jpg": BOTTLE, "JPEGImages/b.jpg": None}


def test_a_file_without_objects_is_a_background():
    assert only(read(one_image(xml(None)))) == []


def test_a_name_that_recurs_in_two_years_keeps_each_years_split():
    for seed, (year, split) in enumerate({"VOC2007": "test", "VOC2012": "train"}.items()):
        files = {"JPEGImages/a.jpg": photo(seed), "Annotations/a.xml": xml(), f"ImageSets/Main/{split}.txt": "a"}
        write(files, f"data/{year}")
    assert ids(read()) == {"train": ["VOC2012/JPEGImages/a.jpg"], "test": ["VOC2007/JPEGImages/a.jpg"]}


def test_trainval_only_fills_in_what_the_other_lists_leave():
    for seed, name in enumerate("abc"):
        write({f"JPEGImages/{name}.jpg": photo(seed), f"Annotations/{name}.xml": xml()})
    write({"train.txt": "a\r\n", "val.txt": "b", "trainval.txt": "a\nb\nc\n"}, "data/ImageSets/Main")
    assert ids(read()) == {"train": ["JPEGImages/a.jpg", "JPEGImages/c.jpg"], "validation": ["JPEGImages/b.jpg"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xml((11, "x", 30, 30)), 'a.xml:3: "x" is not a number'),
        (xml().replace("</object>", ""), "a.xml:4: not valid XML"),
        (xml(size=(50, 50)), "is for a 50x50 image, but the file is 80x40"),
    ],
)
def test_a_fault_is_named(text, cause):
    assert cause in refusal(one_image(text))


def test_an_entity_does_not_read_other_files(tmp_path):
    write({"note.txt": "private"}, ".")
    entity = f'<!DOCTYPE annotation [<!ENTITY x SYSTEM "{(tmp_path / "note.txt").as_uri()}">]>'
    assert read(one_image(entity + xml().replace("bottle", "bottle&x;"))).classes == ["bottle"]
