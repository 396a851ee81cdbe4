import json
from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.picking.coverage import most_representative
from augforge.plugin import Boxes, Detector, decode
from helpers import ROW, cli, photo, video, write, yolo

NONE = np.empty((0, 8))


def clusters(*sizes):
    members = np.repeat(np.arange(len(sizes)), sizes)
    return np.eye(8)[members] + np.random.default_rng(0).normal(0, 0.03, (len(members), 8)), members


def test_every_kind_of_image_is_picked_before_any_is_picked_twice():
    features, members = clusters(5000, 300, 40, 40)
    assert members[most_representative(features, 4, NONE, np.ones(len(members)))][:2].tolist() == [0, 1]
    assert set(members[most_representative(features, 4, NONE, np.ones(len(members)))]) == {0, 1, 2, 3}


def test_what_is_labelled_already_is_passed_over_and_priority_decides_between_equals():
    features, members = clusters(50, 20, 20)
    priority = np.where(members == 2, 2.0, 1.0)
    priority[75] = 3
    first, second = most_representative(features, 2, features[:1], priority)
    assert (first, members[second]) == (75, 1)


def test_picks_keep_their_names_and_bytes_and_earlier_picks_are_not_replaced():
    files = {"a/one.JPG": photo(1), "a/same.jpg": photo(2), "b/same.jpg": photo(3), "b/twin.jpg": photo(1)}
    write(files, "site")
    assert "Wrote 3 images" in cli("pick", "site", "--count", "9", "--to", "picked").stdout
    copied = {path.relative_to("picked").as_posix(): path.read_bytes() for path in Path("picked").rglob("*.[jJ][pP]*")}
    assert copied == {"one.JPG": photo(1), "a/same.jpg": photo(2), "b/same.jpg": photo(3)}
    for to, message in (("picked", "not an empty folder"), ("site/new", "inside the data")):
        with pytest.raises(augforge.UserError, match=message):
            augforge.pick("site", 1, to)


def test_frames_are_picked_from_a_video():
    video("dive.mp4", [0, 1, 2])
    names = augforge.pick("dive.mp4", 2, "picked")
    assert len(names) == 2 and sorted(names) == sorted(path.name for path in Path("picked").glob("dive*.jpg"))


def test_no_labelled_or_held_out_image_is_picked_nor_a_twin_or_a_frame_of_its_video():
    files = {
        "data.yaml": "names: [bottle]",
        "images/val/dive1_frame1.jpg": photo(1),
        "labels/val/dive1_frame1.txt": ROW,
    }
    files |= {"images/train/done.jpg": photo(2), "labels/train/done.txt": ROW}
    unlabelled = {"twin.jpg": photo(1), "dive1_frame2.jpg": photo(3), "new.jpg": photo(4)}
    write(files | {f"images/train/{name}": data for name, data in unlabelled.items()})
    write(unlabelled, "site")
    assert augforge.pick("data", 5) == ["images/train/new.jpg"]
    assert augforge.pick("data", 5, footage="site") == ["new.jpg"]


def test_a_run_gives_its_unsure_frames_unpainted_with_the_teachers_boxes():
    unsure = decode(photo(52)).sum()

    class Wavering(Detector):
        def fit(self, images, seed, folder): ...

        def load(self, folder): ...

        def predict(self, images):
            xyxy = [[4, 4, 20, 20], [30, 10, 50, 30]]
            return [Boxes(xyxy, [0, 0], scores=[0.99, 0.45 if each.sum() == unsure else 0.01]) for each in images]

    write({f"{seed}.jpg": photo(seed) for seed in range(50, 56)}, "site")
    steps = [{"pseudo_label": {"teacher": "wavering", "confidence": 0.5}}]
    content = {"data": str(yolo()), "branches": {"made": {"source": "site", "steps": steps}}}
    run = augforge.run(content, plugins=[Wavering], workers=1)
    assert augforge.pick(run.path, 1, "picked", format="coco") == ["52.jpg"]
    assert Path("picked/train/52.jpg").read_bytes() == photo(52)
    (box,) = json.loads(Path("picked/annotations/instances_train.json").read_bytes())["annotations"]
    assert (box["bbox"], box["score"]) == ([4, 4, 16, 16], pytest.approx(0.99))
    with pytest.raises(augforge.UserError, match="only a run has"):
        augforge.pick("site", 1, "other", format="coco")
