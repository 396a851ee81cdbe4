"""Which rows a check sees, and which results `checks.json` keeps."""

import numpy as np
import pytest

import augforge
from augforge.plugin import Check, ComparisonOptions, digest, experiments_of, verdict_result
from helpers import FLIP, ROW, cli, cli_json, photo, recipe, recipe_file, rows, write, yolo

CHECKS = """
from augforge.plugin import Check, Options

class Count(Check):
    class Options(Options):
        fail: str = ""

    def score(self, run, device):
        if self.options.fail == "raise":
            raise ValueError("asked to")
        counts = {split: len(list(run.rows(split, ["branch"]))) for split in ("train", "validation")}
        odd = {"odd": object()} if self.options.fail else {}
        return counts | odd | {"loaded": len(run.dataset["train"]), "rows": {"a": {"fail": self.options.fail}}}

class Other(Count):
    pass
"""
CHECK = ["check", "runs/recipe", "--plugin", "checks.py", "--workers", 1]


@pytest.fixture
def run():
    yolo(val=3)
    write({"checks.py": CHECKS}, ".")
    return augforge.run(recipe_file(recipe(FLIP, checks=["count"])), plugins=["checks.py"], workers=1)


def reject(run, *rejected):
    """As format 1 wrote it."""
    tagged = [{"id": row["id"], "digest": digest(row["image"]["bytes"]), "tags": ["reject"]} for row in rejected]
    write({"review.json": {"tagged": tagged}}, run.path)


def test_rejected_rows_reach_no_check_and_a_new_tag_scores_again(run):
    reject(run, *rows(run)[:2], rows(run, "validation")[0])
    result = cli_json(*CHECK)["count"]
    assert (result["train"], result["loaded"], result["validation"]) == (4, 4, 2)
    assert len(rows(augforge.Run(run.path))) == 6


def test_a_detector_trains_on_no_rejected_row(run):
    reject(run, *rows(run)[:2], rows(run, "sources")[0])
    result = cli_json(*CHECK, "--set", "checks=[{yolo: {seeds: 1, steps: 1, size: 64, batch: 2}}]")["yolo"]
    assert result["training_images"] == {"baseline": [5], "augmented": [4]}


def test_another_list_of_checks_keeps_the_earlier_results(run):
    before = run.checks["count"]
    assert cli_json(*CHECK, "--set", "checks=[other]")["count"] == before
    assert "train: 6" in (run.path / "report.html").read_text().partition("<h2>count</h2>")[2]


@pytest.mark.parametrize("how", ["raise", "return what JSON cannot hold"])
def test_a_failed_check_keeps_its_earlier_score(run, how):
    before = run.checks["count"]
    cli(*CHECK, "--set", f"checks.count.fail={how}", status=1)
    after = run.checks["count"]
    assert after.pop("later_error") and after == before and run.row_values("count") == {"a": {"fail": ""}}
    assert "Its earlier score is shown" in (run.path / "report.html").read_text()
    assert cli_json(*CHECK)["count"] == before


def test_a_third_partys_comparison_is_a_verdict_in_the_report_and_resamples_whole_videos():
    class Size(Check):
        Options = ComparisonOptions

        def score(self, run, device):
            with experiments_of(run, self.options) as experiments:
                sizes = {arm: len(records) / 20 for arm, records in experiments[0].arms.items()}

            def score(weights):
                return {arm: np.outer([1, 1.02, 1], np.full(len(weights), size)) for arm, size in sizes.items()}

            return verdict_result("tracker", "size", score, experiments, self.options)

    frames = {f"val/dive{i % 3}_frame{i}": i for i in range(9)}
    yolo()
    write(
        {f"images/{name}.jpg": photo(900 + i) for name, i in frames.items()}
        | {f"labels/{name}.txt": ROW for name in frames}
    )
    run = augforge.run(recipe(FLIP, copies=2, checks=["size"]), plugins=[Size], workers=1)
    assert (run.checks["size"]["verdict"], run.checks["size"]["held_out"]) == (
        "helps",
        {"images": 9, "groups": 3, "leaked": 0},
    )
    assert "The augmentation helps the tracker." in (run.path / "report.html").read_text()
