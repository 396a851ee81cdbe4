"""The `segment` step."""

from functools import cached_property

import numpy as np

from augforge.plugin import (
    MASK_SECONDS,
    Draw,
    Sample,
    Segmenter,
    Transform,
    Workload,
    clean_mask,
    inside,
    mask_span,
    polygon_of,
    region_of,
    sam_folder,
)
from augforge_paste.masks import MIN_SPAN

MIN_SIDE = 4  # px; a smaller box holds too few pixels to segment


class Segment(Transform):
    """Gives each box without a polygon a model-labelled one, from SAM."""

    libraries = ("torch",)
    uses_device = True
    on_the_fly = False
    adds_fields = ("polygons",)

    def output_seconds(self, workload: Workload) -> float:
        return workload.objects_an_image * MASK_SECONDS["sam"]

    def check_boxes(self) -> None:
        sam_folder()

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter("sam", self.device)

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if not (boxes := sample.boxes):
            return sample
        wanted = ~boxes.segmented & ~boxes.column("crowd")
        if not (places := np.flatnonzero(wanted & (boxes.sizes.min(axis=1) >= MIN_SIDE)).tolist()):
            return sample
        polygons, oriented, made = boxes.column("polygons").copy(), boxes.column("oriented").copy(), 0
        for index in places:
            region = region_of(sample.image, boxes[index], 0)
            solid = inside(clean_mask(self.segmenter(region), region.box), region.box) > 0.5
            # A later move would shrink the box to a polygon that holds only a part of its object.
            if mask_span(solid) >= MIN_SPAN:
                polygons[index], oriented[index], made = _in_box(solid, boxes.xyxy[index]), False, made + 1
        draw.record(model_labelled=bool(made), segmented=made, failed=int(wanted.sum()) - made)
        oriented_left = None if boxes.oriented is None else oriented
        return sample.with_boxes(boxes.replace(polygons=polygons, oriented=oriented_left)) if made else sample


def _in_box(solid: np.ndarray, box: np.ndarray) -> object:
    """The polygon of a mask that spans this box."""
    import shapely

    scale = (box[2:] - box[:2]) / solid.shape[::-1]
    return shapely.transform(polygon_of(solid), lambda points: points * scale + box[:2])
