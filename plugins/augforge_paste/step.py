"""The `paste` step."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from augforge.plugin import (
    MASK_SECONDS,
    Boxes,
    Draw,
    ImageSet,
    OptionError,
    Outline,
    Sample,
    Segmenter,
    Trainable,
    Training,
    Transform,
    Workload,
    class_indices,
    clean_mask,
    inside,
    sam_folder,
    sam_version,
    undecoded,
)
from augforge_paste import bank, cutting
from augforge_paste.bank import BACKGROUND, Cutout
from augforge_paste.blending import Warped, blend_cutout, stands_out, warp_cutout
from augforge_paste.canvas import Canvas, Pasted
from augforge_paste.masks import FILLS_THE_BOX, fault_of, neighbour_fault
from augforge_paste.options import SEE_THROUGH, PasteOptions
from augforge_paste.shapes import shifting, traced

CUTOUT_TRIES, POSITION_TRIES = 4, 8  # for one object
POSITION_JITTER = 0.05, 0.3  # of the frame: the standard deviation around a real object, first try to last
MIN_SIDE = 6  # px
PASTE_S = 0.0015  # an object
READ_S = 0.008  # a megapixel


class Paste(Trainable, Transform):
    """Cuts objects out of the training images, and pastes them into others."""

    Options = PasteOptions
    keeps_names = True
    fit_activity = "cutting out objects"
    example = {"masks": "grabcut", "number": [1, 3]}

    def image_sets(self) -> dict[str, ImageSet]:
        return {"object": self.options.objects.image_set(alpha=True)} if self.options.objects else {}

    @property
    def _needs_segmenting(self) -> bool:
        return not (self.options.objects and self.options.objects.path)

    def mirrors(self) -> bool:
        return self.options.flip and not self.options.objects  # other objects may have no keypoints

    def fit_options(self) -> Any:
        options = self.options
        if not self._needs_segmenting:
            return None
        return [options.masks, options.bank, options.masks == "sam" and sam_version()]

    def output_seconds(self, workload: Workload) -> float:
        return (sum(self.options.number) + sum(self.options.patches)) / 2 * PASTE_S

    def fit_seconds(self, workload: Workload) -> float:
        counts = workload.image_sets.values() if self.options.objects else workload.objects
        masks = sum(min(count, self.options.bank) for count in counts) if self._needs_segmenting else 0
        return masks * MASK_SECONDS[self.options.masks] + workload.images * workload.megapixels * READ_S

    def fit_uses_device(self) -> bool:
        return self._needs_segmenting and self.options.masks == "sam"

    def prepare(self, outline: Outline) -> None:
        if not (outline.has_boxes and outline.labelled.get("train")):
            raise OptionError("it learns from the training split's boxes, and there are none.")
        count = len(class_indices(self.options.classes or outline.classes, outline.classes))
        needed = (self.options.balance or 0) * count
        if needed > 1 or (needed == 1 and count < len(outline.classes)):  # the other classes keep their boxes
            raise OptionError(f"{count} classes cannot each have that share.", ("balance",))
        has_own_masks = not self.options.objects and outline.segmented.get("train") == outline.labelled["train"]
        if self._needs_segmenting and self.options.masks == "sam" and not has_own_masks:
            sam_folder("unless `masks` is grabcut or box, it")

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(training.seed)
        objects = list(self._objects(training, rng))
        training.show(0, bank.contact_sheet(objects))
        relative, annotated, polygons = [], 0, np.zeros(2, int)
        for sample in undecoded(training.samples):
            annotated += sample.boxes is not None
            if boxes := sample.boxes and sample.boxes.without_crowd():
                relative.append(cutting.relative_boxes(boxes, sample.width, sample.height))
                polygons += boxes.segmented.sum(), boxes.column("oriented").sum()
        if not relative:
            raise OptionError("it learns from the training split's boxes, and all of them are crowd regions.")
        state = bank.pack([*objects, *cutting.patches(training, objects, rng)])
        return state | {"boxes": np.vstack(relative), "annotated": np.array(annotated), "polygons": polygons}

    def _objects(self, training: Training, rng: np.random.Generator) -> Iterator[Cutout]:
        samples = training.image_sets.get("object", training.samples)
        if not self._needs_segmenting:
            yield from (cutting.read_rgba_cutout(sample, self.classes) for sample in samples)
            return
        if not (found := list(cutting.candidates(samples, self.options.bank, rng))):
            raise OptionError(
                f"there is no object of {cutting.MIN_SIDE} px or more to cut out, outside crowd regions and "
                "clear of the frame's edge. "
                "A sampler's crops need their class, as dcgan gives it with `crops: true` and `condition: [class]`."
            )
        segmenter = Segmenter(self.options.masks, training.device if self.fit_uses_device() else "cpu")
        faults: Counter[str] = Counter()
        for _, candidate in zip(training.steps(len(found), unit="objects"), found, strict=True):
            mask, fault = self._mask(candidate, segmenter)
            if fault:
                faults[fault] += 1
            else:
                yield cutting.cutout_of(candidate, mask)
        reasons = ", ".join(f"{fault} {count:,}" for fault, count in faults.most_common()) or "none"
        if faults.total() == len(found):
            remedy = "For box-shaped objects, set `masks: box`." if faults[FILLS_THE_BOX] else "Try another kind."
            raise OptionError(f"every mask was rejected ({reasons}). {remedy}", ("masks",))
        training.note(f"The bank holds {len(found) - faults.total():,} objects. Masks rejected: {reasons}.")

    def _mask(self, candidate: cutting.Candidate, segmenter: Segmenter) -> tuple[np.ndarray, str | None]:
        """From its own polygon, or else the segmenter's mask. With why it cannot be used, if so."""
        region, shapes = candidate.region, candidate.shapes
        if shapes and shapes.is_segmented:
            mask = shapes.mask(region.image)
            return mask, neighbour_fault(mask, region, True) if mask.max() > 0.5 else "nearly empty"
        limit = shapes.mask(region.image) if shapes else np.ones(region.image.shape[:2], np.float32)
        mask = clean_mask(segmenter(region) * limit, region.box)
        fault = fault_of(mask, region, self.options.masks != "box", inside(limit, region.box).mean())
        return mask, fault or ("misses a keypoint" if shapes and shapes.misses_a_keypoint(mask) else None)

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        cutouts, boxes = bank.unpack(state), state["boxes"]
        segmented, oriented = state.get("polygons", (0, 0))
        self.traces, self.as_rectangles = bool(segmented or oriented), bool(oriented > segmented)
        fields = {name for each in cutouts if each.shapes for name in each.shapes.source.columns()}
        fields |= {"scores"} & state.keys() | ({"polygons"} if self.traces else set())
        self.adds_fields = tuple(fields | ({"oriented"} if self.as_rectangles else set()))
        labels = range(len(self.classes))
        self.cutouts = {label: [each for each in cutouts if each.label == label] for label in (BACKGROUND, *labels)}
        counts = np.bincount(boxes[:, 0].astype(int), minlength=len(labels))
        self.real_boxes = {label: boxes[boxes[:, 0] == label] if counts[label] else boxes for label in labels}
        self.real_boxes[BACKGROUND] = boxes
        chosen = np.isin(labels, class_indices(self.options.classes or self.classes, self.classes))
        available = chosen & [bool(self.cutouts[label]) for label in labels]
        if self.options.classes and (absent := np.flatnonzero(chosen & ~available).tolist()):
            remedy = "Try other `masks`." if counts[absent[0]] else "The training split has none."
            raise OptionError(f'no "{self.classes[absent[0]]}" could be cut out. {remedy}', ("classes",))
        self.chances = available * np.maximum(counts, 1) / (available @ np.maximum(counts, 1))
        if self.options.balance:
            fillable = available | (chosen & (counts > 0))
            self.wanted = shortfall(counts / state["annotated"], fillable, self.options.balance)
            if lacking := [self.classes[label] for label in labels if self.wanted[label] and not available[label]]:
                raise OptionError(f'no "{lacking[0]}" could be cut out. Try other `masks`.', ("balance",))
            if not self.wanted.any():
                raise OptionError("every class has that share already. Raise it, or remove it.", ("balance",))

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if sample.boxes is None:
            remedy = "For `images` that hold none, say `empty: true`; or set the branch's `source: {annotated: true}`."
            draw.reject("it is not annotated, so it may hold objects", remedy)
            return sample
        canvas, rng, options = Canvas(sample, self.options.max_cover), draw.rng, self.options
        if options.balance:
            counts = (self.wanted + rng.random(len(self.wanted))).astype(int)
            labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        else:
            labels = rng.choice(len(self.chances), _count(options.number, rng), p=self.chances)
        patches = _count(options.patches, rng) if self.cutouts[BACKGROUND] else 0
        for label in [BACKGROUND] * patches + labels.tolist():
            any(self._paste(canvas, label, draw) for _ in range(CUTOUT_TRIES))
        return replace(sample, image=canvas.image, boxes=canvas.boxes())

    def _paste(self, canvas: Canvas, label: int, draw: Draw) -> bool:
        options, rng, frame = self.options, draw.rng, np.array(canvas.image.shape[1::-1])
        cutout = self.cutouts[label][rng.integers(len(self.cutouts[label]))]
        blend, degrees = options.blend[rng.integers(len(options.blend))], options.rotate * rng.uniform(-1, 1)
        side, stretch = self._size(cutout, rng) * np.sqrt(frame.prod()), options.stretch ** rng.uniform(-1, 1)
        mirrored, feather = options.flip and rng.random() < 0.5, (blend != "sharp") * rng.uniform(0.01, 0.05)
        warped = warp_cutout(cutout, side, stretch, degrees, mirrored, feather) if side < 2 * frame.max() else None
        if not warped or min(extent := np.array(warped.alpha.shape[::-1])) < MIN_SIDE or (extent > frame).any():
            return False
        shape = warped.alpha > 0
        for start in self._positions(label, frame, extent, rng):
            window = np.array([*start, *start + extent])
            if (over := canvas.overlaps(shape, window)) is not None and not (label == BACKGROUND and over):
                break
        else:
            return False
        background, opacity = inside(canvas.image, window), rng.uniform(*options.opacity)
        made = blend_cutout(warped, background, blend, rng.uniform(*options.match), opacity, rng)
        if label != BACKGROUND:
            if not stands_out(made, background, shape):
                return False
            hides = (0 if blend in SEE_THROUGH else opacity) * warped.alpha
            canvas.add(warped.alpha, window, Pasted(cutout, hides, self._shapes(cutout, warped, window, canvas)), over)
        background[:] = made
        what = "background" if label == BACKGROUND else self.classes[label]
        draw.record(pasted=what, from_image=cutout.source, at=window, degrees=degrees, blend=blend, opacity=opacity)
        return True

    def _shapes(self, cutout: Cutout, warped: Warped, window: np.ndarray, canvas: Canvas) -> Boxes | None:
        """Its own and, if it has no outline where other objects have polygons, its mask's.

        That goes for an oriented box too, since a segmenter may have cut out less than the box held.
        """
        own = cutout.shapes.then(shifting(window[:2]) @ warped.matrix).on(canvas.image) if cutout.shapes else None
        is_outline = self.options.masks != "box" or not self._needs_segmenting
        is_wanted = self.traces or canvas.given.polygons is not None
        if not (is_outline and is_wanted) or (own and own.segmented[0]):
            return own
        oriented = self.as_rectangles or bool(own and own.column("oriented")[0])
        return traced(own or Boxes([window], [0]), warped.alpha > warped.alpha.max() / 2, window[:2], oriented)

    def _size(self, cutout: Cutout, rng: np.random.Generator) -> float:
        drawn = float(np.exp(rng.uniform(*np.log(self.options.size or self.options.scale))))
        if self.options.size:
            return drawn
        return drawn * float(cutout.size or rng.choice(self.real_boxes[cutout.label][:, 3]))

    def _positions(self, label: int, frame: np.ndarray, extent: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Top left corners to try. Each may stray further from the data's, since those may be taken."""
        if self.options.position == "anywhere":
            return rng.integers(frame - extent + 1, size=(POSITION_TRIES, 2))
        centres = self.real_boxes[label][rng.integers(len(self.real_boxes[label]), size=POSITION_TRIES), 1:3]
        centres = centres + rng.normal(0, np.linspace(*POSITION_JITTER, POSITION_TRIES)[:, None], (POSITION_TRIES, 2))
        return np.asarray(np.clip(centres * frame - extent / 2, 0, frame - extent).astype(int))


def _count(span: tuple[int, int], rng: np.random.Generator) -> int:
    return int(rng.integers(span[0], span[1], endpoint=True))


def shortfall(counts: np.ndarray, fillable: np.ndarray, share: float) -> np.ndarray:
    """What to add to each count, for each fillable one to be at least this share of the new total."""
    filled = counts
    for _ in range(1000):
        filled = np.maximum(counts, fillable * share * filled.sum())
    return np.asarray(filled - counts)
