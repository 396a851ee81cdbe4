"""Ten times the input costs at most twelve times the work and memory, and a command without a model loads none."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import augforge
from augforge.data import audit, duplicates, image_finder
from augforge.data.readers import huggingface
from augforge.data.records import Record
from augforge.data.splits import find_copies
from augforge.data.tree import BadFile, Tree
from augforge.engine import samples
from augforge.geometry.remap import Remap
from augforge.geometry.windows import iou
from augforge.plugin import Boxes, Sample, Training, save_sample
from augforge.recipe.load import load_recipe
from augforge_paste import cutting
from augforge_water import light
from helpers import apply, cli, labels, pixels, read, recipe, refusal, write, yolo

LIMIT = 12
HEAVY = {
    "datasets",
    "kornia",
    "pandas",
    "scipy.optimize",
    "scipy.stats",
    "timm",
    "torch",
    "transformers",
    "ultralytics",
}


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def work_in(monkeypatch):
    """The total of `size` over the calls that `work` makes to one function."""

    def count(owner, name, work, size=lambda *_: 1):
        sizes, original = [], getattr(owner, name)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda *given: sizes.append(size(*given)) or original(*given))
            work()
        return sum(sizes)

    return count


def lattice(count, pitch=14):
    across = int(count**0.5) + 1
    corners = np.column_stack(np.divmod(np.arange(count), across)) * pitch + 4
    return Boxes(np.hstack([corners, corners + 10]), [0] * count), across * pitch + 8


def twins(first, second, side=1000):
    return [Record("a", "", "", side, side, each, None, np.zeros((32, 32), np.uint8)) for each in (first, second)]


def test_a_crowded_images_duplicate_costs_its_boxes_and_not_their_square(work_in):
    def cost(count):
        boxes, side = lattice(count)
        pair = twins(boxes, boxes[::-1], side)

        def compare():
            assert not list(audit._conflicts(pair))

        return work_in(audit, "iou", compare, lambda first, _: len(first)), peak_bytes(compare)

    assert (np.array(cost(10_000)) <= LIMIT * np.array(cost(1_000))).all()


@given(st.integers(0, 1000))
def test_labels_disagree_exactly_where_a_box_lacks_a_match_among_all(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 500, (6, 2))
    first = Boxes(np.hstack([corners, corners + rng.uniform(50, 400, (6, 2))]), rng.integers(2, size=6))
    shifts = np.zeros((6, 4))
    shifts[0, seed % 4] = rng.uniform(-0.15, 0.15) * first.sizes[0, seed % 2]
    second = first.moved(first.xyxy + shifts)[rng.permutation(6)]
    ious = iou(first.xyxy.repeat(6, axis=0), np.tile(second.xyxy, (6, 1))).reshape(6, 6)
    match = (ious >= 0.9) & (first.labels[:, None] == second.labels)
    assert bool(list(audit._conflicts(twins(first, second)))) != (match.any(axis=0).all() and match.any(axis=1).all())


@pytest.mark.parametrize("scenes", [1, 4])
def test_a_still_video_costs_its_frames_and_not_their_square(scenes, work_in, monkeypatch):
    monkeypatch.setattr(duplicates, "BLOCK", 64)

    def comparisons(count):
        rng = np.random.default_rng(0)
        frames = [pixels(at % scenes, 32, 32)[..., 0] // 2 + rng.integers(3, size=(32, 32)) for at in range(count)]
        records = [Record(str(at), "", str(at), 32, 32, None, None, each) for at, each in enumerate(frames)]

        def search():
            groups, touches = find_copies(records, np.arange(count) < count // 2)
            assert len(set(groups.roots())) == scenes and touches.all()

        return work_in(duplicates, "_confirm", search, lambda _, left, *__: len(left))

    assert comparisons(5_000) <= LIMIT * comparisons(500)


@pytest.mark.parametrize(
    "image, reference, near",
    [
        ("dive{}/JPEGImages/1.jpg", "1.jpg", "dive{}/Annotations/1.xml"),
        ("images/dive{}/1.jpg", "C:/work/dive{}/1.jpg", "labels/all.json"),
    ],
)
def test_a_name_that_every_folder_has_is_found_without_a_look_at_each(image, reference, near, work_in):
    def looks(count):
        tree = Tree(write({image.format(at): b"" for at in range(count)} | {"README": ""}, str(count)), "data")
        references = [(reference.format(at), near.format(at)) for at in range(count)]

        def find():
            finder = image_finder.ImageFinder(tree, references)
            assert [finder.find(*each) for each in references] == list(map(image.format, range(count)))
            with pytest.raises(BadFile, match="could be"):
                finder.find("1.jpg", "")

        return work_in(image_finder, "_folders", find)

    assert looks(200) <= LIMIT * looks(20)


def test_an_elastic_warp_reads_no_more_for_a_box_in_a_larger_image():
    class Counted(np.ndarray):
        seen = 0

        def __array_ufunc__(self, function, method, *inputs, **settings):
            Counted.seen += self.size
            return getattr(function, method)(*map(np.asarray, inputs), **settings)

    def read_for_each_box(count):
        (boxes, side), Counted.seen = lattice(count), 0
        y, x = np.indices((side, side), np.float32) + 0.5
        move = Remap(x + 3 * np.sin(y / 9), y + 3 * np.sin(x / 9))
        move.x, move.y, move._cells = (each.view(Counted) for each in (move.x, move.y, move._cells))
        xyxy, share = move.boxes(boxes.xyxy)
        assert share.all() and np.abs(xyxy - boxes.xyxy).max() <= 4
        assert (xyxy[-8:] == move.boxes(boxes.xyxy[-8:])[0]).all()  # so few are looked for everywhere
        Counted.seen = 0
        move.boxes(boxes.xyxy[:30])
        return Counted.seen

    assert read_for_each_box(2_000) <= 1.2 * read_for_each_box(200)


def fit_paste(given, **options):
    step = load_recipe(recipe({"paste": {"masks": "box", **options}})).steps[0].build()
    return step.fit(Training(given, {}, [], 0, Path(), Path()))


@pytest.mark.parametrize("count", [1, 20])
def test_pastes_fit_decodes_an_image_only_for_what_it_cuts_out(count, work_in, monkeypatch):
    made = [Sample(pixels(seed), Boxes([[10, 10, 22, 22]], [0]), name=str(seed)) for seed in range(count)]
    stored, state = samples.Samples([save_sample(each, Path()) for each in made]), {}
    assert work_in(samples, "decode", lambda: state.update(fit_paste(stored, bank=1))) <= 1 + count
    assert all(np.array_equal(state[name], each) for name, each in fit_paste(list(stored), bank=1).items())
    monkeypatch.setattr(cutting, "MAX_PATCHES", 1)
    assert work_in(samples, "decode", lambda: fit_paste(stored, bank=1)) <= 2


def test_pastes_fit_compares_a_box_only_with_its_neighbours(work_in):
    def cost(count):
        boxes, side = lattice(count)
        sample = Sample(pixels(0, side, side), boxes.replace(crowd=np.arange(count) % 2 == 0))

        def cut():
            assert len(list(cutting.candidates([sample], count, np.random.default_rng(0)))) == count // 2

        return work_in(cutting, "region_of", cut, lambda _, near, __: len(near)), peak_bytes(cut)

    assert (np.array(cost(2_000)) <= LIMIT * np.array(cost(200))).all()


WATER = {"water": {"range": 3, "turbidity": 0.5, "bubbles": 1, "caustics": 1, "lamp": 0, "min_contrast": 0}}


def test_waters_blur_costs_no_more_for_a_pixel_in_a_larger_image(work_in):
    def cost(side):
        image = pixels(0, side, side)
        blurring = lambda layer, _, sigma, *__: layer.size * sigma  # noqa: E731
        return work_in(cv2, "GaussianBlur", lambda: apply(WATER, image), blurring)

    assert cost(2_530) <= LIMIT * cost(800)


def test_water_on_a_photograph_takes_a_few_copies_of_it_and_looks_as_at_full_size(monkeypatch):
    image = cv2.resize(pixels(0, 60, 40), (1_803, 1_301), interpolation=cv2.INTER_NEAREST)
    made = []
    assert peak_bytes(lambda: made.extend(apply(WATER, image))) < 5 * image.nbytes
    monkeypatch.setattr(light, "MIN_SIDE", 10**6)
    difference = cv2.absdiff(made[0].image, apply(WATER, image)[0].image)
    assert difference.mean() < 0.5 and np.quantile(difference, 0.999) <= 4


def test_a_record_keeps_no_default_column_of_its_own_and_a_step_still_gets_one():
    def record():
        return Record("", "", "", 416, 416, Boxes(np.array([[8.0, 8, 64, 64]]), [0]), None)

    assert peak_bytes(lambda: [record() for _ in range(5_000)]) < 5_000 * 700
    changed = replace(first := record(), boxes=first.boxes.replace(ids=[7], visible=[0.5]))
    assert (changed.boxes.ids, changed.boxes.visible) == ([7], [0.5])
    assert all(each.flags.writeable for each in first.boxes.copy().columns().values())


def test_a_run_reads_the_same_without_the_datasets_library(monkeypatch):
    yolo(train=4, val=2)
    run = augforge.run(recipe(), out="run", workers=1)
    direct = read("run")
    with monkeypatch.context() as patch:
        patch.setattr(huggingface, "own_splits", lambda _: None)
        streamed = read("run")
    assert labels(direct) == labels(streamed) and direct.fingerprint() == streamed.fingerprint()
    run.files("validation")[0].write_bytes(b"PAR1")
    assert "not a whole Hugging Face dataset" in refusal("run")
    run.files("validation")[0].unlink()
    assert "not a whole Hugging Face dataset" in refusal("run")


def test_commands_that_run_no_model_import_no_heavy_library():
    yolo(train=8, val=2)
    augforge.run(recipe(), out="run", workers=1)
    cli("export", "run", "--format", "imagefolder", "--to", "folder")
    write({f"{arm}/1.txt": f"1 0.25 0.5 0.25 0.5 0.0{at + 1}" for at, arm in enumerate("ab")}, ".")
    commands = [
        *(f"{command} {data}" for command in ("inspect", "init") for data in ("data", "run", "folder")),
        *(f"export run --format {name} --to {name}" for name in ("yolo", "coco", "voc", "rfdetr")),
        "export data --format imagefolder --to converted",
        "compare data --baseline a --augmented b",
        *("check run", "plugins", "plugins dcgan", "schema", "cache", "new-plugin fog"),
    ]
    code = f"""
import sys
from augforge.cli import main
for command in {commands}:
    assert not main(command.split(), standalone_mode=False), command
    assert not (heavy := {HEAVY} & set(sys.modules)), (command, heavy)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert not done.returncode, done.stderr
