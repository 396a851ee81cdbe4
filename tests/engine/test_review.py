"""What a review does to exports, checks and the next run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.engine.frames import unreviewed_frames
from augforge.engine.labels import Labels
from augforge.execution.local import LocalExecutor
from augforge.plugin import ComparisonOptions, decode, experiments_of
from helpers import FLIP, cli, photo, rows, snapshot, video, write, yolo
from reviewing import TEACH, build, correct, exported, reject

CAN = "can", [2.0, 4.0, 10.0, 20.0]
KEPT, FLIPPED = (*CAN, False), ("can", [68, 4, 10, 20], False)
FOOTAGE = {"original": {}, "footage": {"source": "site", "steps": [TEACH]}}
FRAME = "outside:site/0.jpg", photo(50)


@pytest.fixture(autouse=True)
def data():
    yolo(train=3, val=2)
    write({f"{index}.jpg": photo(50 + index) for index in range(2)}, "site")


def experiments(run, **options):
    with LocalExecutor("cpu", 1) as executor:
        checked = run.for_checks(executor, ["teacher.py"])
        with experiments_of(checked, ComparisonOptions(**options)) as found:
            return found


def images_learnt_from(run):
    (score,) = {row["objects"]["score"][0] for row in rows(run) if "model_labelled" in row["trace"]}
    return round((score - 0.9) * 1000)


def test_a_corrected_sources_outputs_are_left_out_until_they_are_rebuilt_from_its_boxes():
    branches, before = {"original": {}, "flipped": {"steps": [FLIP]}}, snapshot("data")
    run = build(branches)
    correct("images/train/0.jpg", photo(0), CAN)
    assert [objects for _, objects in exported()].count([KEPT]) == 1 and len(exported()) == 5
    assert "Left out 1 output made from labels" in cli("export", "run", "--format", "yolo", "--to", "yolo").stderr
    assert run.dataset["train"][0]["objects"] == {"bbox": [CAN[1]], "category": [1]}
    assert run.dataset["train"][0]["image"].size == (80, 40)
    assert [len(arm) for arm in experiments(run)[0].arms.values()] == [3, 5]
    build(branches)
    assert [objects for _, objects in exported()][::3] == [[KEPT], [FLIPPED]]
    assert snapshot("data") == before
    Path("run/review.json").unlink()
    assert exported()[0][1] == [("bottle", [10, 10, 20, 20], False)] and len(exported()) == 5


def test_a_correction_to_an_output_is_about_that_picture_alone():
    branches = {"original": {}, "flipped": {"steps": [FLIP]}}
    row = rows(build(branches))[3]
    correct(row["source_id"], row["image"]["bytes"], CAN, row_id=row["id"])
    build(branches)
    assert [objects == [KEPT] for _, objects in exported()] == [False] * 3 + [True, False, False]
    build(branches, images={"quality": 50})
    assert [KEPT] not in [objects for _, objects in exported()]


def test_every_arm_is_scored_on_corrected_held_out_labels_and_a_correction_scores_again():
    check = "from augforge.plugin import Check\nclass First(Check):\n    def score(self, run, device):\n"
    write({"first.py": check + "        return next(run.rows('validation', ['objects']))"}, ".")
    run, command = build({"original": {}}), ["check", "run", "--plugin", "first.py", "--set", "checks=[first]"]
    cli(*command)
    correct("images/val/0.jpg", photo(100_000), CAN)
    cli(*command)
    assert run.checks["first"]["objects"]["bbox"] == [CAN[1]] and exported(split="validation")[0][1] == [KEPT]
    assert "used for 1 image, 1 of them held out" in Path("run/report.html").read_text()


def test_a_reviewed_frame_is_a_real_unpainted_training_image_even_when_its_video_is_gone():
    branches = FOOTAGE | {"footage": {"source": video("dive.mp4", [60, 61]), "steps": [TEACH]}}
    run = build(branches)
    first, second = unreviewed_frames(run)
    assert first.name == "dive_frame000000.jpg" and first.review_priority > 0
    assert (first.boxes.xyxy.tolist(), first.doubtful.xyxy.tolist()) == ([[12, 16, 36, 48]], [[60, 16, 84, 48]])
    assert decode(first.image)[20:44, 64:80].std() > 10 > decode(rows(run)[3]["image"]["bytes"])[20:44, 64:80].std()
    correct(rows(run)[3]["source_id"], first.image, CAN, frame=True)
    assert [each.name for each in unreviewed_frames(run)] == [second.name] and images_learnt_from(run) == 3
    for _ in ("before the rebuild", "after it"):
        assert [objects for image, objects in exported() if image == first.image] == [[KEPT]]
        assert [len(arm) for arm in experiments(run)[0].arms.values()] == [4, 5]
        run = build(branches)
    assert images_learnt_from(run) == 4 and run.manifest["branches"]["footage"]["rows"] == 1
    Path("dive.mp4").unlink()
    build({"mine": {}})
    assert exported()[3:] == [(first.image, [KEPT])]


def test_reviewed_frames_of_the_data_add_to_those_that_keep_their_labels():
    branches = {"original": {"share": 0.2}, "footage": {"source": {"annotated": False}, "steps": [TEACH]}}
    data = {"path": "data", "labelled": 1}
    first, second = unreviewed_frames(build(branches, data))
    correct(first.name, first.image, CAN, frame=True)
    assert images_learnt_from(build(branches, data)) == 2
    correct(second.name, second.image, frame=True)
    run = build(branches, data)
    assert run.manifest["branches"]["footage"]["rows"] == 0 and not list(unreviewed_frames(run))
    assert (dict(exported())[first.image], dict(exported())[second.image], len(exported())) == ([KEPT], [], 3)


def test_frames_that_other_steps_change_are_reviewed_as_they_came_and_their_outputs_follow():
    branches = FOOTAGE | {"footage": {"source": "site", "steps": [FLIP, TEACH]}}
    assert [each.image for each in unreviewed_frames(build(branches))] == [photo(50), photo(51)]
    correct(*FRAME, CAN, frame=True)
    reject("outside:site/1.jpg", photo(51))
    assert len(exported()) == 3
    build(branches)
    assert [objects for _, objects in exported()][3:] == [[KEPT], [FLIPPED]]


def test_without_a_branch_of_the_training_split_a_reviewed_frame_stays_in_its_own():
    build({"footage": FOOTAGE["footage"]})
    correct(*FRAME, CAN, frame=True)
    build({"footage": FOOTAGE["footage"]})
    assert exported()[0] == (photo(50), [KEPT]) and len(exported()) == 2


def test_a_rejection_covers_every_row_of_the_picture_and_the_teacher_does_not_learn_from_it():
    branches = FOOTAGE | {"original": {"share": 0.75}}
    build(branches)
    reject("images/train/0.jpg", photo(0))
    reject(*FRAME)
    run = build({"renamed": branches["footage"], "original": branches["original"]})
    assert images_learnt_from(run) == 2 and len(run.rejected()) == 5  # two repeats, a source, a frame and its original
    assert [len(arm) for arm in experiments(run)[0].arms.values()] == [2, 5]


def test_no_fold_relabels_a_reviewed_frame_or_trains_on_one_that_it_scores():
    build(FOOTAGE)
    correct(*FRAME, CAN, frame=True)
    folds = experiments(build(FOOTAGE), folds=2)
    uses = [[each for each in fold.arms["augmented"] if each.id.endswith(FRAME[0])] for fold in folds]
    scored = [any(each.id.endswith(FRAME[0]) for each in fold.held_out) for fold in folds]
    assert sorted(zip(scored, map(len, uses), strict=True)) == [(False, 1), (True, 0)]
    assert all(each.boxes.xywh.tolist() == [CAN[1]] for use in uses for each in use)


def test_a_reviewed_frame_cannot_leak_unnoticed(capfd):
    write({"images/train/twin.jpg": photo(100_000, format="PNG")})
    branches, data = FOOTAGE, {"path": "data", "unlabelled": "unknown"}
    run = build(branches, data)
    assert len(exported(split="validation")) == 2
    correct("images/train/twin.jpg", photo(100_000, format="PNG"), CAN, frame=True)
    assert len(exported(split="validation")) == 1
    assert [each.leaked for each in experiments(run)[0].held_out] == [True, False]
    correct(*FRAME, CAN, frame=True)
    write({"images/val/2.jpg": photo(50, format="PNG"), "labels/val/2.txt": ""})
    assert [row["leaked"] for row in rows(build(branches, data), "validation")] == [True, False, False]
    assert photo(50) not in dict(exported()) and "of the reviewed frames, left out 1 frame" in capfd.readouterr().err


def test_corrections_follow_renamed_classes_and_one_with_an_unknown_class_is_left_out(capfd):
    build({"original": {}})
    correct("images/train/0.jpg", photo(0), CAN)
    assert exported("--set", "data.classes={can: tin}")[0][1] == [("tin", *KEPT[1:])]
    correct("images/train/1.jpg", photo(1), ("crab", CAN[1]))
    build({"original": {}}, {"path": "data", "classes": {"can": "tin"}})
    assert "classes that the data lacks (crab)" in capfd.readouterr().err
    assert [(image, objects[0][0]) for image, objects in exported()] == [(photo(0), "tin"), (photo(2), "bottle")]


def test_a_run_that_is_used_as_data_comes_with_its_review():
    build(FOOTAGE)
    correct(*FRAME, CAN, frame=True)
    reject("images/train/0.jpg", photo(0))
    made = rows(augforge.run({"data": "run", "branches": {"original": {}}}, out="again", workers=1))
    assert len(made) == 4 and (made[2]["image"]["bytes"], made[2]["objects"]["bbox"]) == (photo(50), [CAN[1]])


def test_a_review_that_cannot_be_used_stops_the_run_and_is_left_alone():
    build(FOOTAGE)
    correct(*FRAME, CAN, frame=True)
    shutil.rmtree("run/reviewed")
    with pytest.raises(augforge.UserError, match=r"outside:site/0\.jpg, is missing or damaged"):
        build(FOOTAGE)
    content = json.loads(Path("run/review.json").read_text())
    content["labelled"][0]["objects"][0]["bbox"].pop()
    for broken, message in ((content, "Repair or move it"), ({"format_version": 3}, "Upgrade")):
        write({"review.json": broken}, "run")
        with pytest.raises(augforge.UserError, match=message):
            build(FOOTAGE)
        assert json.loads(Path("run/review.json").read_text()) == broken


def test_labels_keep_any_other_column_of_a_rows_objects():
    objects = {"bbox": np.eye(2, 4).tolist(), "category": [1, 0], "iscrowd": [False, True], "points": [[1, 2], None]}
    labels = Labels.of_row({"objects": objects}, ["a", "b"])
    assert labels.objects[0] == {"class": "b", "bbox": [1, 0, 0, 0], "points": [1, 2]}
    assert labels.as_row(["a", "b"], objects)["objects"] == objects
