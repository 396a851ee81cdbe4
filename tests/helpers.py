"""Small datasets and short ways to call augforge. Every test starts in an empty working directory."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from augforge.cli import main
from augforge.data.load import gather, load
from augforge.data.options import DataOptions
from augforge.errors import UserError
from augforge.interfaces.registry import Registry
from augforge.plugin import BatchTransform, Draw, Sample
from augforge.recipe.load import load_recipe

ROOT = Path(__file__).resolve().parent.parent
AUGFORGE = [sys.executable, "-m", "augforge"]
WIDTH, HEIGHT = 80, 40
ROW = "0 0.25 0.5 0.25 0.5\n"  # BOX, as YOLO writes it
BOX = [10, 10, 30, 30]
FLIP = {"albumentations": {"transforms": [{"HorizontalFlip": {"p": 1}}]}}


def shared(name):
    path = Path(os.environ.get("AUGFORGE_TEST_DATA", ROOT.parent / "shared" / "data")) / f"{name}.zip"
    if not path.is_file():
        required = os.environ.get("CI") and not os.environ.get("AUGFORGE_TEST_DATA_OPTIONAL")
        (pytest.fail if required else pytest.skip)(f"{path} is missing; set AUGFORGE_TEST_DATA")
    return path


def cli(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "Traceback" not in result.stderr or "--debug" in words
    return result


def cli_json(*words, status=0):
    return json.loads(cli(*words, "--json", status=status).stdout)


def pixels(seed=0, width=WIDTH, height=HEIGHT):
    """Smooth blobs: each seed is a different picture, and survives JPEG."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def saved(image, format="JPEG", **settings):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **settings)
    return buffer.getvalue()


def photo(seed=0, width=WIDTH, height=HEIGHT, format="JPEG"):
    return saved(pixels(seed, width, height), format)


def video(name, seeds):
    """One picture a second, at five frames a second."""
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"mp4v"), 5, (96, 64))
    for seed in np.repeat(seeds, 5):
        writer.write(pixels(seed, 96, 64)[..., ::-1].copy())
    writer.release()
    return name


def write(files, root="data"):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(root)


def zipped(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder))


def snapshot(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def yolo_files(train=6, val=0, test=0, size=(WIDTH, HEIGHT)):
    files = {"data.yaml": "names: [bottle, can]\n"}
    for offset, (split, count) in enumerate({"train": train, "val": val, "test": test}.items()):
        for index in range(count):
            files[f"images/{split}/{index}.jpg"] = photo(offset * 100_000 + index, *size)
            files[f"labels/{split}/{index}.txt"] = f"{index % 2}{ROW[1:]}"
    return files


def yolo(root="data", **counts):
    return write(yolo_files(**counts), root)


def recipe(*steps, copies=1, **rest):
    return {"data": "data", "branches": {"made": {"copies": copies, "steps": list(steps)}}, **rest}


def recipe_file(content, name="recipe.yaml"):
    write({name: content}, ".")
    return name


def read(path="data", seed=0, **options):
    return load(DataOptions(path=str(path), **options), seed)


def writer(name):
    return Registry().find("writer", name).build()


def refusal(path="data", **options):
    with pytest.raises(UserError) as caught:
        read(path, **options)
    return str(caught.value)


def problems(path="data", **options):
    found = gather(DataOptions(path=str(path), **options)).problems
    return [(each.severity, each.kind, str(each.where)) for each in found]


def labels(source):
    """Each image's boxes as (class, corners); None where it is not annotated."""

    def listed(boxes):
        return list(zip(np.array(source.classes)[boxes.labels].tolist(), boxes.xyxy.round(3).tolist(), strict=True))

    return {record.id: None if record.boxes is None else listed(record.boxes) for record in source.records()}


def only(source):
    (found,) = labels(source).values()
    return found


def ids(source):
    return {split: [record.id for record in records] for split, records in source.splits.items()}


def extent(mask):
    """The box of a boolean mask, in pixel edges."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]


def apply(step, image, boxes=None, seeds=(0,)):
    """One step's outputs for an image, one for each seed, before the engine's policy. A batch step gets one batch."""
    augmenter = load_recipe(recipe(step)).steps[0].build()
    samples, draws = [Sample(image, boxes)] * len(seeds), list(map(Draw, seeds))
    if isinstance(augmenter, BatchTransform):
        from augforge.engine.batches import apply_batch

        return apply_batch(augmenter, samples, draws, "cpu")
    return list(map(augmenter.apply, samples, draws, strict=True))


def recipe_error(content, *overrides):
    with pytest.raises(UserError) as caught:
        load_recipe(recipe_file(content), overrides).check_boxes()
    return str(caught.value)


def rows(run, split="train"):
    return list(run.rows(split))


def install(name, code, monkeypatch):
    """A real third-party distribution whose one module is `code`, visible to this process and its children."""
    folder = Path("site", name).resolve()
    info = f"{name}-1.2.dist-info"
    files = {f"{name}.py": code, f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n"}
    write(files | {f"{info}/entry_points.txt": f"[augforge]\n{name} = {name}\n"}, folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    sys.modules.pop(name, None)


def isolated(kind, setup, command):
    """Runs a command in a namespace of its own, `--net` or `--mount`, after a line of shell."""
    unshare = ["unshare", "--map-root-user", kind]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this system does not allow user namespaces")
    return subprocess.run([*unshare, "sh", "-ec", f'{setup}; "$@"', "sh", *command], capture_output=True, text=True)
