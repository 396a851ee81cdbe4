"""The `fid` check."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from augforge.checks.distances import frechet_distance, kernel_distance
from augforge.checks.features import FeatureName, Features, weights_of
from augforge.plugin import Check, OptionError, Options
from augforge.seeds import derive_seed

if TYPE_CHECKING:
    from augforge.engine.run import Run


class FidOptions(Options):
    features: FeatureName = "inception-tv"
    """inception-fid is pytorch-fid's published network, and inception-tv torchvision's. Their values differ."""
    split: Literal["validation", "test"] = "validation"
    """The held-out split that stands for real images."""
    n: int = Field(default=600, ge=2)
    """At most this many images a side."""


class Fid(Check):
    """FID and KID of each branch against real held-out images, at one sample size."""

    Options = FidOptions
    libraries = ("pytorch-fid",)

    def prepare(self, splits: Mapping[str, int]) -> None:
        if splits.get(self.options.split, 0) < 2:
            raise OptionError(
                f"it needs a {self.options.split} split with at least 2 images that did not leak. "
                "Make one with `split: {}` under `data:`, or pass --no-checks."
            )
        weights_of(self.options.features)

    def score(self, run: "Run", device: str) -> dict[str, Any]:
        split, features = self.options.split, Features(self.options.features, device)
        real = [row["id"] for row in run.rows(split, ["id", "leaked"]) if not row["leaked"]]
        ids: dict[str, list[str]] = {branch: [] for branch in run.branches}
        for row in run.rows("train", ["id", "branch"]):
            ids[row["branch"]].append(row["id"])
        ids = {branch: each for branch, each in ids.items() if len(each) >= 2}
        n = min(self.options.n, len(real), *map(len, ids.values()))
        reference = features.of(_sample(run, split, real, n), n, split)
        branches = {}
        for branch, each in ids.items():
            made = features.of(_sample(run, "train", each, n), n, branch)
            branches[branch] = {"fid": frechet_distance(made, reference), "kid": kernel_distance(made, reference)}
        return {"features": features.name, "reference": split, "n": [n, n], "branches": branches}

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        head = f"{result['features']}, {result['n'][0]:,} images a side, against {result['reference']}; lower is closer"
        return [
            head,
            *(f"{name}: FID {each['fid']:.1f}, KID {each['kid']:.4f}" for name, each in result["branches"].items()),
        ]


def _sample(run: "Run", split: str, ids: list[str], n: int) -> Iterator[bytes]:
    chosen = set(sorted(ids, key=derive_seed)[:n])
    return (row["image"]["bytes"] for row in run.rows(split, ["id", "image"]) if row["id"] in chosen)
