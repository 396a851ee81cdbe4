"""CSV as spreadsheets save it."""

import pytest

from helpers import BOX, ids, labels, only, photo, read, refusal, write

HEADER = "filename,xmin,ymin,xmax,ymax,class\n"
LINE = "a.jpg,10,10,30,30,bottle\n"


def one_image(text):
    return write({"images/a.jpg": photo(), "boxes.csv": text})


@pytest.mark.parametrize(
    "text",
    [
        HEADER + LINE,
        "\ufeff" + (HEADER + LINE).replace("\n", "\r\n"),
        (HEADER + LINE).replace(",", "\t").strip(),
        (HEADER + LINE).replace(",", ", "),
        HEADER.replace(",", ";") + "a.jpg;10,0;10,00;30,0;3,0E1;bottle\n",
        "File Name,X_Min,Y_MIN,x max,Ymax (px),Class\n" + LINE,
        "Dive 12: litter,,,,,\n\n" + HEADER + ",,,,,\n\n" + LINE + ",,,,,\n",
        "sep=;\n" + (HEADER + LINE).replace(",", ";"),
        HEADER + '"C:\\dive\\images\\a.jpg","10","10","30","30","bottle"\n',
        HEADER + LINE + HEADER + LINE,
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,80,40,bottle,10,10,30,30\n",
        "image,label,left,top,width,height\na,bottle,10,10,20,20\n",
        "image,label,cx,cy,w,h\na.jpg,bottle,0.25,0.5,0.25,0.5\n",
    ],
)
def test_ordinary_sheets_give_the_clean_box(text):
    assert only(read(one_image(text))) == [("bottle", BOX)]


def test_decimal_commas_keep_their_fractions():
    source = read(one_image(HEADER.replace(",", ";") + "a.jpg;10,5;10;30,25;30;bottle"))
    assert only(source) == [("bottle", [10.5, 10, 30.25, 30])]


@pytest.mark.parametrize("cell", ["1,300.25", "1.300,25", "1 300,25", "1\u202f300,25", "1'300.25"])
def test_a_thousands_mark_is_read_where_it_is_plain(cell):
    write({"a.jpg": photo(0, 1400, 40), "boxes.csv": f'{HEADER}a.jpg,10,10,"{cell}",30,net'})
    assert only(read()) == [("net", [10, 10, 1300.25, 30])]


def test_a_no_break_space_is_a_space():
    write({"a b.jpg": photo(), "boxes.csv": f"{HEADER}a b.jpg,1,1,9,9,sea bag\na\xa0b.jpg,10,10,30,30,sea\xa0bag"})
    assert only(read()) == [("sea bag", [1, 1, 9, 9]), ("sea bag", BOX)]


def test_an_empty_row_is_a_background_and_no_row_is_not_annotated():
    write({"images/b.jpg": photo(1), "images/c.jpg": photo(2)})
    assert list(labels(read(one_image(HEADER + LINE + "b.jpg,,,,,\n"))).values()) == [[("bottle", BOX)], [], None]


def test_a_bare_x_and_y_could_be_a_corner_or_a_centre_so_it_asks():
    one_image("file,x,y,w,h,class\na.jpg,20,15,20,20,bottle")
    assert "xywh or cxcywh" in refusal()
    assert only(read(box_format="cxcywh")) == [("bottle", [10, 5, 30, 25])]


def test_unusual_columns_can_be_named():
    one_image("photo,a,b,c,d,kind\na.jpg,10,10,30,30,bottle")
    assert "columns:" in refusal()
    columns = {"image": "photo", "bbox": ["a", "b", "c", "d"], "category": "kind"}
    assert only(read(columns=columns, box_format="xyxy")) == [("bottle", BOX)]


def test_a_split_column_gives_the_splits():
    write({"images/b.jpg": photo(1)})
    one_image(f"split,{HEADER}train,{LINE}Valid,b{LINE[1:]}")
    assert ids(read()) == {"train": ["images/a.jpg"], "validation": ["images/b.jpg"]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.jpg,10,,30,30,bottle", "a value is missing"),
        ("a.jpg,10,10,30,30,", "has no class"),
        ("a.jpg,10,5,10,30,30,bottle", "more cells than the header"),
        (",10,10,30,30,bottle", "names no image"),
        ('a.jpg,"1,234",10,30,30,bottle', "thousands mark or a decimal comma"),
    ],
)
def test_a_fault_is_named_with_its_line(line, cause):
    message = refusal(one_image(HEADER + LINE + line))
    assert "data/boxes.csv:3: " in message
    assert cause in message


def test_one_name_in_two_folders_needs_its_folder():
    write({"dive1/a.jpg": photo(), "dive2/a.jpg": photo(1), "boxes.csv": HEADER + LINE})
    assert "could be dive1/a.jpg or dive2/a.jpg" in refusal()
    source = read(write({"boxes.csv": f"{HEADER}dive2\\{LINE}"}))
    assert labels(source) == {"dive1/a.jpg": None, "dive2/a.jpg": [("bottle", BOX)]}


def test_another_encoding_is_named_as_the_cause():
    assert "Save it as UTF-8" in refusal(one_image((HEADER + LINE.replace("bottle", "déchet")).encode("cp1252")))
