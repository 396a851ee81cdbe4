"""The built-in checks and detectors. Like a third party's, they import only `augforge.plugin`."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_checks() -> dict[str, str]:
    return {
        "fid": "augforge.checks.realism.check:Fid",
        "realism": "augforge.checks.realism.check:Realism",
        "classifier": "augforge.checks.classifier.check:Classifier",
        "detection": "augforge.checks.detection.check:Detection",
        "yolo": "augforge.checks.yolo.check:Yolo",
    }


@hookimpl
def augforge_detectors() -> dict[str, str]:
    return {
        "ultralytics": "augforge.checks.yolo.detector:Ultralytics",
        "trained": "augforge.checks.yolo.trained:Trained",
        "command": "augforge.checks.command:Command",
        "transformers": "augforge.checks.hub.detector:Transformers",
    }
