"""Labelling tools' own formats, with every shape that they hold."""

import base64
import json

import numpy as np
import pytest
import shapely

from augforge.plugin import mask_of
from helpers import BOX, HEIGHT, WIDTH, ids, labels, only, photo, problems, read, refusal, saved, write

TRIANGLE = [[10, 10], [30, 12], [14, 30]]
DIAMOND = [[20, 8], [32, 20], [26, 26], [14, 14]]
HOOK = np.array([[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 1]], bool)


def boxes(files, **options):
    source = read(write({"a.jpg": photo(), **files}), **options)
    assert not source.problems.of("warning")
    return source.records()[0].boxes


def points(polygon):
    return shapely.get_coordinates(polygon)[:-1].round(3).tolist()


def hook_at(left, top):
    return np.pad(HOOK, ((top, HEIGHT - 3 - top), (left, WIDTH - 4 - left)))


def labelme(*shapes):
    items = [{"label": name, "points": at, "shape_type": kind} | dict(*rest) for name, kind, at, *rest in shapes]
    return {"a.json": {"shapes": items, "imagePath": "..\\old name.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT}}


def cvat(shapes):
    meta = "<meta><task><labels><label><name>net</name></label><label><name>can</name></label></labels></task></meta>"
    image = f'<image name="a.jpg" width="80" height="40">{shapes}</image>'
    return {"annotations.xml": f"<annotations>{meta}{image}</annotations>"}


def region(value, **rest):
    return {"from_name": "label", "original_width": WIDTH, "original_height": HEIGHT, "value": value, **rest}


def studio(*results, image="/data/upload/3/0a1b2c3d-a.jpg"):
    return {"export.json": json.dumps([{"id": 7, "data": {"img": image}, "annotations": [{"result": results}]}])}


def viame(*rows):
    return {"a.csv": "\n".join(["# 1: Detection or Track-id,2: Video or Image Identifier", "# metadata,fps: 1", *rows])}


def biigle(*shapes):
    rows = [f'{i},{name},a.jpg,{kind},"{np.ravel(at).tolist()}"' for i, (name, kind, at) in enumerate(shapes)]
    return {"1-dive.csv": "\n".join(["annotation_label_id,label_name,filename,shape_name,points", *rows])}


def percent(pixels):
    return (np.array(pixels) * 100 / (WIDTH, HEIGHT)).tolist()


@pytest.mark.parametrize(
    "files",
    [
        labelme(("can", "polygon", TRIANGLE)),
        cvat('<polygon label="can" points="10,10;30,12;14,30"/>'),
        studio(region({"points": percent(TRIANGLE), "polygonlabels": ["can"]})),
        studio(region({"points": percent(TRIANGLE)}, id="x"), region({"labels": ["can"]}, id="x")),
        {
            "min.json": json.dumps(
                [{"image": "a.jpg", "label": [{"points": percent(TRIANGLE), "polygonlabels": ["can"]}]}]
            )
        },
        viame("0,a.jpg,0,10,10,30,30,1,-1,net,0.2,can,1,(poly) 10 10 30 12 14 30,(atr) wet true"),
        viame("0;a.jpg;0;10,0;10;30;30;1;-1;can;1;(poly) 10 10 30 12 14 30;;"),
        biigle(("can", "Polygon", TRIANGLE)),
    ],
)
def test_a_polygon(files):
    found = boxes(files)
    assert (points(found.polygons[0]), found.oriented, only(read())) == (TRIANGLE, None, [("can", BOX)])


@pytest.mark.parametrize(
    "files",
    [
        labelme(("can", "oriented_rectangle", DIAMOND)),
        cvat('<box label="can" xtl="14.514719" ytl="12.757359" xbr="31.485281" ybr="21.242641" rotation="45"/>'),
        studio(
            region(
                {"x": 25, "y": 20, "width": 21.213203, "height": 21.213203, "rotation": 45, "rectanglelabels": ["can"]}
            )
        ),
        {"labels/a.txt": "imagesource:GoogleEarth\r\ngsd:null\r\n20 8 32 20 26 26 14 14 can 0"},
        biigle(("can", "Rectangle", DIAMOND)),
    ],
)
def test_an_oriented_box(files):
    found = boxes(files)
    assert (points(found.polygons[0]), found.oriented.tolist()) == (DIAMOND, [True])


def test_an_upright_box_among_rotated_ones_is_oriented_too_unless_those_are_rare():
    upright = [("can", "Rectangle", [[x, 2], [x + 3, 2], [x + 3, 9], [x, 9]]) for x in range(0, 60, 5)]
    assert boxes(biigle(("can", "Rectangle", DIAMOND), *upright[:2])).oriented.all()
    assert boxes(biigle(("can", "Rectangle", DIAMOND), *upright)).oriented.sum() == 1
    assert boxes(biigle(*upright), task="obb").oriented.all()
    assert not boxes(biigle(*upright)).has_shapes


@pytest.mark.parametrize(
    ("files", "radii"),
    [
        (labelme(("can", "circle", [[40, 20], [46, 28]])), (10, 10)),
        (biigle(("can", "Circle", [40, 20, 10])), (10, 10)),
        (biigle(("can", "Ellipse", [[40, 5], [46, 20], [40, 35], [34, 20]])), (6, 15)),
        (cvat('<ellipse label="can" cx="40" cy="20" rx="15" ry="6" rotation="90"/>'), (6, 15)),
        (
            studio(
                region({"x": 50, "y": 50, "radiusX": 18.75, "radiusY": 15, "rotation": 90, "ellipselabels": ["can"]})
            ),
            (6, 15),
        ),
    ],
)
def test_an_ellipse(files, radii):
    found = boxes(files)
    np.testing.assert_allclose(found.xyxy[0], [*np.subtract((40, 20), radii), *np.add((40, 20), radii)], atol=0.01)
    assert found.polygons[0].area == pytest.approx(np.pi * np.prod(radii), rel=0.01)


def brush(mask):
    """Each pixel as one run of four equal values, but the first, whose values are listed."""
    values = 255 * mask.ravel()
    bits = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}" + "000011" + f"{values[0]:08b}" * 4
    bits += "".join(f"100011{value:08b}" for value in values[1:])
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "files",
    [
        labelme(("can", "mask", [[5, 7], [8, 9]], {"mask": base64.b64encode(saved(HOOK, "PNG")).decode()})),
        cvat('<mask label="can" rle="0, 3, 1, 1, 1, 1, 1, 4" left="5" top="7" width="4" height="3"/>'),
        studio(region({"format": "rle", "rle": brush(hook_at(5, 7)), "brushlabels": ["can"]})),
        viame("0,a.jpg,0,5,7,9,10,1,-1,can,1,(poly) 5 7 8 7 8 9 9 9 9 10 5 10,(hole) 6 8 7 8 7 9 6 9"),
    ],
)
def test_a_mask_with_a_hole(files):
    found = boxes(files)
    assert (mask_of(found.polygons[0], WIDTH, HEIGHT) == hook_at(5, 7)).all()
    assert found.xyxy.tolist() == [[5, 7, 9, 10]]


@pytest.mark.parametrize(
    "files",
    [
        labelme(*(("can", "polygon", np.add(TRIANGLE, (x, 0)).tolist(), {"group_id": 0}) for x in (0, 40))),
        cvat("".join(f'<polygon label="can" group_id="2" points="{x}0,10;{x + 2}0,12;{x}4,30"/>' for x in (1, 5))),
        viame("0,a.jpg,0,10,10,70,30,1,-1,can,1,(poly) 10 10 30 12 14 30,(poly) 50 10 70 12 54 30"),
    ],
)
def test_grouped_polygons_are_one_object(files):
    found = boxes(files)
    assert (found.xyxy.tolist(), len(found.polygons[0].geoms)) == ([[10, 10, 70, 30]], 2)


CORNERS = [[10, 10], [30, 30]]
IN_PERCENT = {"x": 12.5, "y": 25, "width": 25, "height": 50, "rectanglelabels": ["can"]}


def studio_point(name, x, y, **rest):
    return region({"x": x / 0.8, "y": y / 0.4, "width": 0.3, "keypointlabels": [name]}, **rest)


@pytest.mark.parametrize(
    "files",
    [
        labelme(("can", "rectangle", CORNERS), ("tail", "point", [[28, 20]]), ("head", "point", [[12, 14]])),
        labelme(
            *(
                (*each, {"group_id": 1})
                for each in [
                    ("head", "point", [[12, 14]]),
                    ("tail", "point", [[28, 20]]),
                    ("can", "rectangle", CORNERS),
                ]
            )
        ),
        cvat(
            '<box label="can" xtl="10" ytl="10" xbr="30" ybr="30" group_id="1"/><skeleton label="can" group_id="1">'
            '<points label="head" outside="0" points="12,14"/><points label="tail" points="28,20"/></skeleton>'
        ),
        studio(region(IN_PERCENT, id="b"), studio_point("head", 12, 14, parentID="b"), studio_point("tail", 28, 20)),
        viame("0,a.jpg,0,10,10,30,30,1,-1,can,1,(kp) head 12 14,(kp) tail 28 20"),
    ],
)
def test_keypoints_belong_to_their_object(files):
    found = boxes(files)
    assert (only(read()), found.skeleton.names) == ([("can", BOX)], ("head", "tail"))
    assert found.keypoints.round(3).tolist() == [[[12, 14, 2], [28, 20, 2]]]


def test_a_cvat_skeleton_keeps_its_flags_and_gets_the_box_round_its_points():
    flags = {"a": 'points="10,10"', "b": 'occluded="1" points="30,30"', "c": 'outside="1" points="70,5"'}
    inner = "".join(f'<points label="{name}" {rest}/>' for name, rest in flags.items())
    found = boxes(cvat(f'<skeleton label="can">{inner}</skeleton>'))
    assert (found.xyxy.tolist(), found.keypoints.tolist()) == ([BOX], [[[10, 10, 2], [30, 30, 1], [0, 0, 0]]])
    assert read().classes == ["net", "can"]


def test_a_keypoint_in_two_boxes_is_not_guessed_at():
    files = labelme(
        ("can", "rectangle", CORNERS), ("can", "rectangle", [[5, 5], [25, 25]]), ("head", "point", [[12, 14]])
    )
    assert 'shapes[2]: the keypoint "head" lies in several boxes' in refusal(write({"a.jpg": photo(), **files}))


@pytest.mark.parametrize(
    ("files", "box"),
    [
        (labelme(("can", "point", [[20, 20]])), [17, 17, 23, 23]),
        (biigle(("can", "Point", [20, 20])), [17, 17, 23, 23]),
        (cvat('<points label="can" points="20,20"/>'), [17, 17, 23, 23]),
        (studio(studio_point("can", 20, 20)), [17, 17, 23, 23]),
        (labelme(("can", "linestrip", [[10, 20], [30, 20]])), [7, 17, 33, 23]),
        (biigle(("can", "LineString", [10, 20, 30, 20])), [7, 17, 33, 23]),
        (cvat('<polyline label="can" points="10,20;30,20"/>'), [7, 17, 33, 23]),
    ],
)
def test_a_point_or_a_line_needs_a_size(files, box):
    assert "`point_size`" in refusal(write({"a.jpg": photo(), **files}))
    assert only(read(point_size=6)) == [("can", box)]


def test_cvats_tracks_and_subsets():
    shapes = "".join(f'<box frame="{i}" outside="{i}" xtl="10" ytl="10" xbr="30" ybr="30"/>' for i in (0, 1))
    frames = {f"images/frame_00000{i}.PNG": photo(i, format="PNG") for i in range(3)}
    write({"annotations.xml": f'<annotations><track label="can">{shapes}</track></annotations>', **frames})
    assert list(labels(read()).values()) == [[("can", BOX)], [], None]
    images = "".join(f'<image name="a.jpg" subset="{split}"/>' for split in ("Train", "Validation"))
    files = {f"images/{split}/a.jpg": photo(len(split)) for split in ("Train", "Validation")}
    source = read(write({"annotations.xml": f"<annotations>{images}</annotations>", **files}, "project"))
    assert ids(source) == {"train": ["images/Train/a.jpg"], "validation": ["images/Validation/a.jpg"]}


def test_label_studios_tasks_that_nobody_finished_are_not_backgrounds():
    done = {"result": [region(IN_PERCENT)]}
    kinds = {"a": [done], "b": [], "c": [{"result": [], "was_cancelled": True}], "d": [{"result": []}], "e": [done] * 2}
    tasks = [
        {"data": {"image": f"/data/local-files/?d=site%201/{name}.jpg"}, "annotations": each}
        for name, each in kinds.items()
    ]
    write({"export.json": json.dumps(tasks), **{f"{name}.jpg": photo(ord(name)) for name in kinds}})
    assert "task 4: it has 2 annotations" in refusal()
    assert list(labels(read(on_error="skip")).values()) == [[("can", BOX)], None, None, []]


def test_labels_of_whole_images_are_classes_if_there_are_no_shapes():
    source = read(write({"a.jpg": photo(), **studio(region({"choices": ["reef"]}))}))
    assert (source.classes, source.records()[0].label, source.has_boxes) == (["reef"], 0, False)


def test_a_biigle_annotation_with_two_labels_must_be_given_one():
    write({"a.jpg": photo(), **biigle(("can", "Polygon", TRIANGLE), ("tin", "Polygon", TRIANGLE))})
    assert 'both "can" and "tin"' in refusal()
    assert only(read(classes={"tin": "can"})) == [("can", BOX)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (labelme(("can", "blob", TRIANGLE)), 'a.json: shapes[0]: "blob" is not a shape'),
        (labelme(("can", "polygon", [[1, "x"]])), "expected pairs of x and y"),
        (
            cvat('<mask label="can" rle="0, 3" left="5" top="7" width="4" height="3"/>'),
            "annotations.xml:1: the mask's runs",
        ),
        (cvat('<mask label="can" rle="1" left="0" top="0" width="99999" height="99999"/>'), "170,000,000 pixels"),
        (cvat('<box label="can" xtl="1"/>'), "it lacks 'ytl'"),
        (studio(region({"rle": brush(hook_at(5, 7))[:99], "brushlabels": ["can"]})), "ends too soon"),
        (viame("0,00:00:01.000000,0,10,10,30,30,1,-1,can,1"), "a.csv:3: the row names no image"),
        (viame("0,a.jpg,0,10,10,30,30,1,-1"), "expected a class"),
        ({"a.csv": "video_annotation_label_id,label_name,points\n"}, "video annotations"),
        ({"a.txt": "20 8 32 20 26 26 14 14 can 0\n20 8 can"}, "a.txt:2: expected"),
    ],
)
def test_a_fault_is_named(files, cause):
    assert cause in refusal(write({"a.jpg": photo(), **files}))


def test_a_polygon_that_cannot_be_right_leaves_its_box_and_a_warning():
    write({"a.jpg": photo(), **viame("0,a.jpg,0,10,10,30,30,1,-1,can,0.5,(poly) 50 10 70 12 54 30")})
    assert problems() == [("warning", "bad_shape", "data/a.csv:3")]
    assert (read().records()[0].boxes.polygons, read().records()[0].boxes.scores.tolist()) == (None, [0.5])
