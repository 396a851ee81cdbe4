"""Every command and built-in step that needs no long fit, on ten of DeepTrash's images and on many.

The times are of whole processes, with a cold cache but for pretrained weights. `view` has a benchmark of its own, and
`push` takes as long as the network does. `python commands.py inspect paste` runs only the rows with those words.
"""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import cv2
from measure import AUGFORGE, HERE, alternate, beside_deeptrash, clear, describe, measure, run

from augforge.cache import cache_dir

SMALL, LARGE, FOR_A_MODEL = 10, 500, 20  # images, of which a fifth are held out
RECIPE, ONE_COPY = HERE / "classical.yaml", "branches.classical.copies=1"
QUICK_LOOK = 0.05  # seconds between looks at the memory

# DATA is the dataset, and RUN one classical copy of it. A size of None means that the command takes no images.
COMMANDS = {
    "`inspect` a dataset": ("inspect {DATA}", LARGE),
    "`inspect` a run": ("inspect {RUN}", LARGE),
    "`export` a dataset as COCO": ("export {DATA} --format coco --to out", LARGE),
    "`export` a run as YOLO": ("export {RUN} --format yolo --to out", LARGE),
    "`init`": ("init {DATA}", LARGE),
    "`check`, with only the report to write": ("check {RUN}", LARGE),
    "`compare`, two seeds": ("compare {RUN} --baseline {FOUND}/0 {FOUND}/1 --augmented {FOUND}/2 {FOUND}/3", LARGE),
    "`frames`": ("frames {DATA}.mp4 --to out", LARGE),
    "`preview`": ("preview RECIPE --data {DATA}", LARGE),
    "`pick`": ("pick {DATA}/train/images --count 3 --to out --device cpu", FOR_A_MODEL),
    "`fid`": ("fid {DATA}/train {DATA}/valid --device cpu", FOR_A_MODEL),
    "`plugins`": ("plugins", None),
    "`schema`": ("schema", None),
    "`new-plugin`": ("new-plugin fog", None),
    "`cache`": ("cache", None),
}
KORNIA = [{"RandomHorizontalFlip": {}}, {"RandomAffine": {"degrees": 15, "p": 1}}]
STEPS = {
    "`albumentations`": (None, LARGE),
    "`kornia`": ({"kornia": {"transforms": KORNIA}}, LARGE),
    "`paste`, with box masks": ({"paste": {"masks": "box"}}, LARGE),
    "`water`": ("water", LARGE),
    "`mosaic`": ("mosaic", LARGE),
    "`mixup`": ("mixup", LARGE),
    "`images`": ({"images": {"path": "DATA:train"}}, LARGE),
    "`filter`": ({"filter": {"drop_copies": False}}, FOR_A_MODEL),
    "`segment`": ("segment", FOR_A_MODEL),
}


def make_dataset(count):
    """With a video of its images, one a second."""
    folder, paths = Path(f"data{count}"), sorted(Path("deeptrash/train/images").iterdir())
    labelled = [(path, Path("deeptrash/train/labels", f"{path.stem}.txt")) for path in paths]
    labelled = [each for each in labelled if each[1].read_text().strip()]
    video = cv2.VideoWriter(f"{folder}.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 1, (416, 416))
    for index in range(count):
        image, labels = labelled[index * len(labelled) // count]
        video.write(cv2.imread(str(image)))
        for part, path in (("images", image), ("labels", labels)):
            (into := folder / ("valid" if index % 5 == 0 else "train") / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, into)
    video.release()
    shutil.copy("deeptrash/data.yaml", folder)


def make_run(count):
    """With four sets of predictions: the labels themselves, at four confidences."""
    clear("out", "export")
    measure(run(RECIPE, ONE_COPY, data=f"data{count}"))
    Path("out").rename(f"run{count}")
    measure([*AUGFORGE, "export", f"run{count}", "--format", "yolo", "--to", "export"])
    for seed in range(4):
        (folder := Path(f"found{count}", str(seed))).mkdir(parents=True)
        for path in Path("export").glob("**/val*/**/*.txt"):
            (folder / path.name).write_text("".join(f"{row} 0.0{seed + 1}\n" for row in path.read_text().splitlines()))


def command_line(words, count):
    names = {"DATA": f"data{count}", "RUN": f"run{count}", "FOUND": f"found{count}"}
    return [*AUGFORGE, *(RECIPE if word == "RECIPE" else word for word in words.format_map(names).split())]


def step_line(step, count):
    data = f"data{count}"
    changes = [f"branches.classical.steps=[{json.dumps(step).replace('DATA', data)}]"] if step else []
    made = ["branches.classical.copies=null", f"branches.classical.count={count}"]
    return run(RECIPE, *made, *changes, data=data)


def one_round(line, sizes):
    for count in sizes:
        clear("out", "cache", "augforge-fog")
        Path(f"data{count}.yaml").unlink(missing_ok=True)
        Path("cache").mkdir()
        Path("cache/hub").symlink_to(cache_dir("hub"))
        yield count, measure(line(count), every=QUICK_LOOK if count == SMALL else 4 * QUICK_LOOK)


rows = {title: (partial(command_line, words), large) for title, (words, large) in COMMANDS.items()}
rows |= {f"`run` of {title}": (partial(step_line, step), large) for title, (step, large) in STEPS.items()}
rows = {title: row for title, row in rows.items() if not sys.argv[1:] or any(word in title for word in sys.argv[1:])}

with beside_deeptrash():
    for count in (SMALL, FOR_A_MODEL, LARGE):
        make_dataset(count)
    for count in (SMALL, LARGE):
        make_run(count)
    print(f"| Work | {SMALL} images | Many | How many |\n|---|---|---|---|", flush=True)
    for title, (line, large) in rows.items():
        taken = alternate(partial(one_round, line, [SMALL, large] if large else [SMALL]))
        many = f"{describe(taken[large])} | {large:,}" if large else "|"
        print(f"| {title} | {describe(taken[SMALL])} | {many} |", flush=True)
