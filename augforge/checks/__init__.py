"""The built-in checks, announced through the same hook as a third party's."""

from augforge.plugin import hookimpl


@hookimpl
def augforge_checks() -> dict[str, str]:
    return {
        "fid": "augforge.checks.realism.check:Fid",
        "realism": "augforge.checks.realism.check:Realism",
        "classifier": "augforge.checks.classifier.check:Classifier",
        "yolo": "augforge.checks.yolo.check:Yolo",
    }
