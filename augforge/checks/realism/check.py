"""The `fid` and `realism` checks: one measurement, with a quick and a full set of defaults."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from augforge.checks.crops import Crop, object_crops, read_crops
from augforge.checks.features import FeatureName, Features, weights_of
from augforge.checks.material import material_of
from augforge.checks.realism.distances import frechet_distance, kernel_distance, nearest_distance, precision_recall
from augforge.checks.realism.rows import place_rows
from augforge.checks.trials import require_held_out
from augforge.data.load import image_set, load, path_and_split
from augforge.data.options import DataOptions
from augforge.data.records import Record, Source
from augforge.data.splits import mark_groups
from augforge.errors import UserError
from augforge.plugin import Check, OptionError, Options, Outline
from augforge.seeds import derive_seed

if TYPE_CHECKING:
    from augforge.engine.run import Run

CLOSE_QUANTILE = 0.05


class FidOptions(Options):
    features: Literal["inception-tv", "inception-fid"] = "inception-tv"
    """inception-fid is pytorch-fid's published network, and inception-tv torchvision's. Their values differ."""
    split: Literal["validation", "test"] = "validation"
    """The held-out split that stands for real images."""
    reference: str | None = None
    """Other real images to compare with, in place of the held-out split: any dataset, or DATA:SPLIT."""
    n: int = Field(default=600, ge=2, le=10_000)
    """At most this many images a side."""
    crops: bool = False
    """Also compare the objects' crops."""
    dinov2: bool = False
    """Also give the Fréchet distance on DINOv2 features."""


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
        if not (name := self.options.reference):
            return None
        if self.options.crops:
            path, split = path_and_split(name)
            source = load(DataOptions(path=path))
            return replace(source, splits={split: source.splits.get(split, [])}) if split else source
        mark_groups(source := image_set(name), None)
        return source

    def prepare(self, outline: Outline) -> None:
        try:
            if self.reference and len(self.reference.records()) < 2:
                raise UserError("it holds fewer than the 2 images that FID needs.")
        except UserError as error:
            raise OptionError(str(error), ("reference",)) from error
        if not self.reference:
            require_held_out(outline, self.options.split, "name real images with `reference:`")
        for name in self.networks:
            weights_of(name)

    def inputs(self) -> object:
        return self.reference and self.reference.fingerprint()

    def score(self, run: "Run", device: str) -> dict[str, Any]:
        networks = [Features(name, device) for name in self.networks]
        with material_of(run) as material:
            held_out = [record for record in material.split(self.options.split) if not record.leaked]
            real = self.reference.records() if self.reference else held_out

            def compare(cut: Callable[[Sequence[Record]], list[Crop]], what: str) -> dict[str, Any] | None:
                branches = {name: cut(records) for name, records in material.branches.items()}
                comparison = Comparison(networks, what, self.options.n)
                return comparison.of(branches, cut(real), cut(held_out or real), cut(material.sources))

            frames = compare(lambda records: [Crop(record, None, 0) for record in records], "frames")
            crops = compare(object_crops, "crops") if self.options.crops else None
            rows = place_rows(networks[1], material, held_out, real)
        if not frames:
            raise UserError("no branch has 2 images to compare.")
        reference = self.options.reference or self.options.split
        return {"features": self.options.features, "reference": reference, **frames, "crops": crops, "rows": rows}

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


def _describe(scores: Mapping[str, float]) -> str:
    dinov2 = f"  DINOv2 {scores['fd_dinov2']:6.0f}" if "fd_dinov2" in scores else ""
    close = f"  near a training image {scores['near_training']:4.0%}" if "near_training" in scores else ""
    cover = f"precision {scores['precision']:.2f}  recall {scores['recall']:.2f}"
    return f"FID {scores['fid']:5.1f}  KID {scores['kid']:7.4f}{dinov2}  {cover}{close}"


class Comparison:
    def __init__(self, networks: list[Features], what: str, limit: int) -> None:
        self.inception, self.quick, *self.dinov2 = networks
        self.what, self.limit = what, limit

    def of(
        self, branches: dict[str, list[Crop]], real: list[Crop], unseen: list[Crop], training: list[Crop]
    ) -> dict[str, Any] | None:
        """Every row has the same n, since these distances grow as the sample shrinks."""
        branches = {name: crops for name, crops in branches.items() if len(crops) >= 2}
        if not branches or len(real) < 2:
            return None
        reference, other = _halves(real)
        n = min(self.limit, len(reference), len(other) or self.limit, *map(len, branches.values()))
        reference = _sample(reference, n)
        trained = self._features(self.quick, training, "training")
        usual = (
            nearest_distance(self._features(self.quick, _sample(unseen, self.limit), "held-out"), trained)
            if unseen
            else None
        )
        rows = {}
        for name, crops in branches.items():
            rows[name] = self._row(chosen := _sample(crops, n), reference, name)
            if usual is not None:
                distance = nearest_distance(self._features(self.quick, chosen, name), trained)
                rows[name]["training_distance"] = float(np.median(distance) / max(np.median(usual), 1e-9))
                rows[name]["near_training"] = float((distance < np.quantile(usual, CLOSE_QUANTILE)).mean())
        floor = self._row(_sample(other, n), reference, "real") if other else None
        return {"n": [n, n], "floor": floor, "branches": rows}

    def _features(self, network: Features, crops: list[Crop], name: str) -> np.ndarray:
        return network.of(read_crops(crops), len(crops), f"{name} {self.what} ({network.name})")

    def _row(self, crops: list[Crop], reference: list[Crop], name: str) -> dict[str, float]:
        def both(network: Features) -> tuple[np.ndarray, np.ndarray]:
            return self._features(network, crops, name), self._features(network, reference, "reference")

        made, real = both(self.inception)
        row = {"fid": frechet_distance(made, real), "kid": kernel_distance(made, real)}
        row["precision"], row["recall"] = precision_recall(made, real)
        return row | ({"fd_dinov2": frechet_distance(*both(self.dinov2[0]))} if self.dinov2 else {})


def _sample(crops: list[Crop], n: int) -> list[Crop]:
    """Chosen by content, and left in their order so that each image is decoded once."""
    ranks = sorted(range(len(crops)), key=lambda index: derive_seed(crops[index].key))
    return [crops[index] for index in sorted(ranks[:n])]


def _halves(real: list[Crop]) -> tuple[list[Crop], list[Crop]]:
    """Two real sets with no group in common, or one if there are too few."""
    groups = defaultdict(list)
    for crop in real:
        groups[crop.record.group].append(crop)
    halves: tuple[list[Crop], list[Crop]] = [], []
    for group in sorted(groups, key=derive_seed):
        min(halves, key=len).extend(groups[group])
    return halves if min(map(len, halves)) >= 2 else (real, [])
