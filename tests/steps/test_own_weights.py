from pathlib import Path

import pytest

import augforge
from augforge.plugin import run_isolated
from helpers import photo, rows, write, yolo


def save_weights_that_see_their_second_class_everywhere(path, names):
    def save():
        from augforge.checks.yolo.environment import configure

        configure()
        import torch
        from ultralytics.nn.tasks import DetectionModel

        model = DetectionModel("yolo11n.yaml", nc=len(names), verbose=False)
        model.names = dict(enumerate(names))
        for branch in model.model[-1].cv3:
            branch[-1].bias.data[1] = 3
        torch.save({"model": model, "train_args": {"imgsz": 64}}, path)

    run_isolated(save)


def test_own_weights_label_frames_untrained_and_their_classes_go_by_name():
    save_weights_that_see_their_second_class_everywhere(Path("best.pt").resolve(), ["diver", "Bottle"])
    write({"a.jpg": photo(99)}, "site")
    data = str(yolo())

    def labelled_by(teacher):
        steps = [{"pseudo_label": {"teacher": teacher, "confidence": 0.5}}]
        content = {"data": data, "branches": {"made": {"source": "site", "steps": steps}}}
        return augforge.run(content, workers=1, overwrite=True)

    (row,) = rows(run := labelled_by("best.pt"))
    assert {run.classes[label] for label in row["objects"]["category"]} == {"bottle"}
    assert row["objects"]["score"][0] == pytest.approx(0.953, abs=0.01)  # the bias that it was saved with
    with pytest.raises(augforge.UserError, match="finds diver, Bottle, and the data has bottle"):
        labelled_by({"trained": {"weights": "best.pt", "classes": {"diver": "person"}}})
    with pytest.raises(augforge.UserError, match=r'no \.pt file "last\.pt"'):
        labelled_by("last.pt")
