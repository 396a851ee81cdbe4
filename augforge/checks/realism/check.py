"""The `fid` and `realism` checks: one measurement, with a quick and a full set of defaults."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field

from augforge.checks.realism.comparison import Comparison
from augforge.checks.realism.rows import place_rows
from augforge.plugin import (
    Check,
    Crop,
    FeatureName,
    Features,
    OptionError,
    Options,
    Outline,
    Record,
    Source,
    StoredRun,
    UserError,
    Workload,
    dataset_of,
    feature_weights,
    near_any,
    object_crops,
    read_images,
    require_held_out,
    say,
)

INCEPTION_S, DINOV2_S, MOBILENET_S = 0.1, 0.15, 0.006  # an image


class FidOptions(Options):
    features: Literal["inception-tv", "inception-fid"] = "inception-tv"
    """inception-fid is pytorch-fid's published network, and inception-tv torchvision's. Their values differ."""
    split: Literal["validation", "test"] = "validation"
    """The held-out split that stands for real images."""
    reference: str | None = None
    """Other real images to compare with, in place of the held-out split: any dataset, or DATA:SPLIT."""
    n: int = Field(default=600, ge=2, le=10_000)
    """At most this many images a side."""
    size: int | None = Field(default=None, ge=16, le=2048)
    """Resize every image to this side first, to be fair to a generator of small images."""
    crops: bool = False
    """Also compare the objects' crops."""
    dinov2: bool = False
    """Also give the Fréchet distance on DINOv2 features."""

    def for_quick_run(self) -> Self:
        return self.at_most(n=64)


class RealismOptions(FidOptions):
    crops: bool = True
    """Also compare the objects' crops."""
    dinov2: bool = True
    """Also give the Fréchet distance on DINOv2 features."""


class Fid(Check):
    """FID, KID, precision, recall and closeness to training images, for each branch's whole frames."""

    Options = FidOptions
    libraries = ("pytorch-fid",)

    @property
    def networks(self) -> list[FeatureName]:
        return [self.options.features, "mobilenet", *(["dinov2"] if self.options.dinov2 else [])]  # type: ignore[list-item]

    @cached_property
    def reference(self) -> Source | None:
        return read_images(self.options.reference, labels=self.options.crops) if self.options.reference else None

    def prepare(self, outline: Outline) -> None:
        try:
            if self.reference and len(self.reference.records()) < 2:
                raise UserError("it holds fewer than the 2 images that FID needs.")
            if self.reference:
                _unseen(self.reference, outline.fitted_on)
        except UserError as error:
            raise OptionError(str(error), ("reference",)) from error
        if not self.reference:
            require_held_out(outline, self.options.split, "name real images with `reference:`")
        for name in self.networks:
            feature_weights(name)

    def score_seconds(self, workload: Workload) -> float:
        options, branches = self.options, workload.branches.values()
        real = len(self.reference.records()) if self.reference else workload.held_out.get(options.split, 0)
        compared = (len(branches) + 2) * min(options.n, real // 2, *branches) * (1 + options.crops)
        placed = workload.rows + options.crops * sum(workload.objects)
        features = compared * (INCEPTION_S + options.dinov2 * DINOV2_S) + placed * MOBILENET_S
        return workload.reading_seconds + features / workload.cores

    def inputs(self) -> object:
        return self.reference and self.reference.fingerprint()

    def score(self, run: StoredRun, device: str) -> dict[str, Any]:
        networks = [Features(name, device) for name in self.networks]
        with dataset_of(run) as dataset:
            held_out = [record for record in dataset.split(self.options.split) if not record.leaked]
            real = _unseen(self.reference, dataset.fitted_on) if self.reference else held_out
            if self.reference and (seen := len(self.reference.records()) - len(real)):
                say(f"note: a step was fitted on {seen:,} of the reference images. They are left out.")

            def compare(cut: Callable[[Sequence[Record]], list[Crop]], what: str) -> dict[str, Any] | None:
                branches = {name: cut(records) for name, records in dataset.branches.items()}
                comparison = Comparison(networks, what, self.options.n, self.options.size)
                return comparison.of(branches, cut(real), cut(held_out or real), cut(dataset.sources))

            frames = compare(lambda records: [Crop(record, None, 0) for record in records], "frames")
            crops = compare(object_crops, "crops") if self.options.crops else None
            rows = place_rows(networks[1], dataset, held_out, real)
        if not frames:
            raise UserError("no branch has 2 images to compare.")
        reference = self.options.reference or self.options.split
        return {
            "kind": "realism",
            "features": self.options.features,
            "reference": reference,
            **frames,
            "crops": crops,
            "rows": rows,
        }

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        lines = [f"{result['features']} features, against {result['reference']}; a lower distance is closer"]
        for what, scores in (("frames", result), ("crops", result["crops"])):
            if scores:
                lines.append(f"{what}, {scores['n'][0]:,} a side:")
                rows = [("real against real", scores["floor"]), *scores["branches"].items()]
                lines += [f"  {name:18} {_describe(each)}" for name, each in rows if each]
        return lines


class Realism(Fid):
    """As fid, with object crops and DINOv2 as well."""

    Options = RealismOptions


def _unseen(reference: Source, fitted_on: Sequence[Record]) -> list[Record]:
    records = reference.records()
    unseen = [record for record, near in zip(records, near_any(records, fitted_on), strict=True) if not near]
    if len(unseen) < 2:
        raise UserError("a step learns from the reference images. Leave some out of its fit with `limit`.")
    return unseen


def _describe(scores: Mapping[str, float]) -> str:
    dinov2 = f"  DINOv2 {scores['fd_dinov2']:6.0f}" if "fd_dinov2" in scores else ""
    close = f"  near a training image {scores['near_training']:4.0%}" if "near_training" in scores else ""
    cover = f"precision {scores['precision']:.2f}  recall {scores['recall']:.2f}"
    return f"FID {scores['fid']:5.1f}  KID {scores['kid']:7.4f}{dinov2}  {cover}{close}"
