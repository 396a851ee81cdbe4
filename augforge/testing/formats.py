"""The properties that a reader and a writer must have."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from augforge.data.export import export
from augforge.data.readers.choice import read_with
from augforge.data.validate import validate
from augforge.plugin import (
    Boxes,
    DatasetOptions,
    Problems,
    Record,
    Sample,
    Source,
    Tree,
    UserError,
    encode,
    save_sample,
)
from augforge.testing.scenes import BOXES, CLASSES, painted, water
from augforge.testing.subject import Subject


def _files(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _shaped(task: str, inset: int) -> Boxes:
    """The same boxes, with shapes that lie this far inside them."""
    import shapely

    inner = BOXES.xyxy + np.array([1, 1, -1, -1]) * inset
    if task == "pose":
        return BOXES.replace(keypoints=np.dstack([inner.reshape(-1, 2, 2), np.full((len(inner), 2), 2)]))
    return BOXES.replace(polygons=shapely.box(*inner.T), oriented=np.full(len(inner), task == "obb"))


class AnyReader:
    subject: Subject

    def _copy(self, to: Path) -> Path:
        if not self.subject.sample:
            self.subject.fail("", "pass sample=FOLDER, a small dataset in its format.")
        return Path(shutil.copytree(self.subject.sample, to))

    def _read(self, folder: Path) -> tuple[list[object], Problems]:
        """What it found, in a form that can be compared."""
        problems = Problems()
        reading = read_with(self.subject.step.build(), Tree(folder, folder.name), DatasetOptions(), problems)
        splits = validate(reading, problems, folder.name)
        labelled = [(split, each) for split, records in splits.items() for each in records if each.class_counts()]
        return [[reading.classes, split, each.id, each.labelled_image()] for split, each in labelled], problems

    def test_it_detects_its_sample_and_reads_it_without_a_fault(self, tmp_path: Path) -> None:
        if not self.subject.step.build().detect(Tree(folder := self._copy(tmp_path / "data"), "data")):
            self.subject.fail("", "`detect` does not know its own sample.")
        found, problems = self._read(folder)
        if faults := [each for each in problems if each.severity != "note"]:
            self.subject.fail("", f"its sample has a fault: {faults[0]}")
        if not found:
            self.subject.fail("", "it found no label in its sample.")

    def test_a_moved_dataset_reads_the_same(self, tmp_path: Path) -> None:
        if self._read(self._copy(tmp_path / "data"))[0] != self._read(self._copy(tmp_path / "moved [é]"))[0]:
            self.subject.fail("", "two copies of its sample read differently. Make entries with `tree.entry`.")

    def test_reading_changes_no_file(self, tmp_path: Path) -> None:
        before = _files(folder := self._copy(tmp_path / "data"))
        self._read(folder)
        if _files(folder) != before:
            self.subject.fail("", "it wrote into the dataset, which is the user's.")

    def test_it_does_not_claim_a_plain_folder_of_images(self, tmp_path: Path) -> None:
        (tmp_path / "a.png").write_bytes(encode(water(0), lossless=True))
        if self.subject.step.build().detect(Tree(tmp_path, "images")):
            self.subject.fail("", "`detect` claims a folder that holds only an image, so it would take over others.")

    def test_a_damaged_file_gets_a_message(self, tmp_path: Path) -> None:
        folder = self._copy(tmp_path / "data")
        images = {Path(tree.path(image)) for tree in [Tree(folder, "data")] for image in tree.images}
        for path in (path for path in folder.rglob("*") if path.is_file() and path not in images):
            path.write_bytes(b"{ not <what> it, expects\n")
        try:
            self._read(folder)
        except UserError:
            return
        except Exception as error:
            self.subject.fail("", f"a damaged file raised {error!r}. Use `entry.fail`, or raise UserError.")


class AnyWriter:
    subject: Subject

    def _export(
        self,
        folder: Path,
        boxes: Boxes = BOXES,
        classes: tuple[str, ...] = CLASSES,
        held_out: bool = True,
        task: Any = None,
    ) -> dict[str, bytes]:
        """Three images, of which the first has these boxes and the second is a background."""
        (images := folder / "images").mkdir(parents=True)
        samples = [painted(0).with_boxes(boxes), Sample(water(1), boxes=Boxes([], [])), painted(2)]
        records: list[Record] = [
            save_sample(replace(each, name=f"{index}.jpg", label=None), images) for index, each in enumerate(samples)
        ]
        splits = {"train": records[:2], "validation": records[2:]} if held_out else {"train": records}
        export(
            Source("scenes", "", list(classes), splits, Problems()),
            self.subject.step.build(),
            folder / "out",
            task=task,
        )
        return _files(folder / "out")

    def test_the_same_data_gives_the_same_files(self, tmp_path: Path) -> None:
        if self._export(tmp_path / "first") != self._export(tmp_path / "second"):
            self.subject.fail("", "two exports differ. Leave out times, random ids and absolute paths.")

    def test_every_box_and_class_reaches_its_files(self, tmp_path: Path) -> None:
        usual, last = self._export(tmp_path / "usual"), np.arange(len(BOXES)) == len(BOXES) - 1
        changes = {
            "place": BOXES.moved(BOXES.xyxy + 5 * last[:, None]),
            "class": BOXES.replace(labels=np.where(last, 1, BOXES.labels)),
        }
        if self.subject.step.plugin.holds_crowd:
            changes["crowd flag"] = BOXES.replace(crowd=last)
        for what, boxes in changes.items():
            if self._export(tmp_path / what, boxes) == usual:
                self.subject.fail("", f"changing a box's {what} changed no file.")

    def test_every_shape_of_its_tasks_reaches_its_files(self, tmp_path: Path) -> None:
        for task in (each for each in self.subject.step.plugin.tasks if each != "detect"):
            first, second = (
                self._export(tmp_path / f"{task}{inset}", _shaped(task, inset), task=task) for inset in (1, 4)
            )
            if first == second:
                self.subject.fail("", f"changing the shapes of a {task} export changed no file.")

    def test_one_split_and_odd_class_names_are_written_or_refused(self, tmp_path: Path) -> None:
        try:
            self._export(tmp_path / "one", held_out=False)
            self._export(tmp_path / "odd", classes=("no", "sea bag: é", "<net> & 'line'"))
        except UserError:
            return
        except Exception as error:
            self.subject.fail("", f"it raised {error!r}. Write them, or raise UserError in `prepare`.")
