import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from timm.layers import Attention

from augforge.plugin import Boxes, Matches, predict_checked, save_sample
from augforge.steps.dinov2.backbone import LAYERS, WIDTH, AttentionByHead
from augforge.steps.dinov2.detector import Dinov2, Dinov2Options
from augforge.steps.dinov2.layers import Symmetry, train
from augforge.steps.dinov2.refiner import Crop, LabelledCrop, Refiner
from augforge.steps.dinov2.views import CROP_PATCHES, crop, crop_window, side_for, within, zoomed_view
from augforge.testing import conformance
from augforge.testing.scenes import CLASSES, painted

TestDinov2 = conformance("dinov2", {"size": 56, "steps": 20})


def red(image):
    return image[..., 0].astype(int) - image[..., 1] > 127


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("choice", list(itertools.product([False, True], repeat=3)))
def test_a_symmetry_moves_boxes_as_it_moves_features(choice):
    maps, symmetry = torch.zeros(10, 20), Symmetry(*choice)
    maps[1:4, 2:7] = 1
    moved = symmetry.maps(maps)
    xyxy = symmetry.boxes(torch.tensor([0.1, 0.1, 0.35, 0.4])).numpy() * np.tile(moved.shape[::-1], 2)
    assert xyxy == pytest.approx(extent(moved.numpy()), abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_views_and_crops_keep_the_box_on_its_object(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(200, 900, 2)
    corner = rng.integers(0, 100, 2)
    box = np.concatenate([corner, corner + rng.integers(30, 100, 2)])
    image = np.zeros((height, width, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2], 0] = 255
    view, boxes = zoomed_view(image, Boxes([box], [0]), 224, rng.uniform(0.5, 1.8), rng)
    assert boxes.xyxy[0] == pytest.approx(extent(red(view)), abs=1.5)
    picture = crop(image, window := crop_window(box))
    assert within(window, box) * len(picture) == pytest.approx(extent(red(picture)), abs=1.5)


def test_smaller_objects_get_a_larger_image():
    assert [side_for([size]) for size in (0.5, 0.18, 0.01)] == [224, 336, 448]


def test_it_learns_from_eight_images():
    detector = Dinov2(Dinov2Options(size=140, steps=120))
    detector.classes = CLASSES
    detector.fit([save_sample(painted(seed), Path()) for seed in range(8)], 0, Path())
    detector.load(Path())
    unseen = [painted(seed) for seed in range(100, 110)]
    found = predict_checked(detector, [each.image for each in unseen])
    matches = Matches([save_sample(each, Path()) for each in unseen], found, len(CLASSES))
    assert np.nanmean(matches.scores(np.ones(10, bool))[0]) > 0.8


@pytest.mark.parametrize("offset", [-12, 100], ids=["inside out", "far too large"])
def test_a_refiner_whose_boxes_have_gone_astray_still_learns(offset):
    torch.manual_seed(0)
    proposal, truth = torch.tensor([[0.2, 0.2, 0.8, 0.8], [0.35, 0.35, 0.65, 0.65]])
    features = torch.randn(CROP_PATCHES, CROP_PATCHES, len(LAYERS) * WIDTH)
    refiner, example = Refiner(), LabelledCrop(Crop(features, proposal), truth, 0, 0.6)
    refiner.output[-1].bias.data[1:] = offset
    refiner.fit([example], 150)
    boxes, _ = refiner.eval().refine([example.crop])
    assert (boxes[0] - truth).abs().max() < 0.05


def test_a_head_that_diverges_stops_the_fit():
    head = torch.nn.Linear(1, 1)
    with pytest.raises(RuntimeError, match="non-finite"):
        train(head, lambda: head.weight.sum() * torch.nan, 20, 1, "head")


def test_attention_by_head_equals_the_library():
    torch.manual_seed(0)
    fused, tokens = Attention(48, 6, qkv_bias=True), 5 * torch.randn(2, 11, 48)
    assert torch.allclose(AttentionByHead(fused)(tokens), fused(tokens), atol=1e-4)
