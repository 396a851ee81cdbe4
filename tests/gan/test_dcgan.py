import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import augforge
from augforge.images import decode
from augforge.plugin import Boxes, Sample
from augforge_gan.dcgan.diffaugment import translated
from augforge_gan.dcgan.networks import Discriminator, Generator, SmallDiscriminator
from augforge_gan.dcgan.options import DcganOptions
from augforge_gan.dcgan.small_generator import SmallGenerator, Upsample
from augforge_gan.dcgan.step import Dcgan
from augforge_gan.dcgan.trainer import FAKE, REAL, DcganTrainer
from augforge_gan.dcgan.training_set import NO_CLASS, Conditions, training_set
from helpers import cli, pixels, rows, saved, write, yolo

TINY = {"size": 32, "width": 16, "train": {"steps": 2, "batch": 4}}


def made(count=40, data="data", **options):
    content = {"data": data, "branches": {"made": {"count": count, "steps": [{"dcgan": options}]}}}
    return augforge.run(content, overwrite=True, workers=1)


def test_the_pgan_preset_is_the_published_one():
    options = DcganOptions(preset="pgan")
    trainer = DcganTrainer(options, np.zeros((2, 64, 64, 3), np.uint8), Conditions(np.zeros(2), None, []), "cpu")

    def shapes(network, kind):
        found = [layer for layer in network.modules() if isinstance(layer, kind)]
        assert all(layer.kernel_size == (4, 4) and layer.bias is None for layer in found)
        return [(layer.in_channels, layer.out_channels, layer.stride[0], layer.padding[0]) for layer in found]

    def norms(network):
        return [layer.num_features for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]

    up = [(100, 512, 1, 0), (512, 256, 2, 1), (256, 128, 2, 1), (128, 64, 2, 1), (64, 3, 2, 1)]
    down = [(3, 64, 2, 1), (64, 128, 2, 1), (128, 256, 2, 1), (256, 512, 2, 1), (512, 1, 1, 0)]
    assert (shapes(trainer.generator, nn.ConvTranspose2d), norms(trainer.generator)) == (up, [512, 256, 128, 64])
    assert (shapes(trainer.discriminator, nn.Conv2d), norms(trainer.discriminator)) == (down, [128, 256, 512])
    counts = [sum(each.numel() for each in network.parameters()) for network in trainer.optimisers]
    assert counts == [3_576_704, 2_765_568]
    assert {(each.defaults["lr"], each.defaults["betas"][0]) for each in trainer.optimisers.values()} == {(2e-4, 0.5)}
    assert (REAL, FAKE, options.condition, options.train.batch, options.train.total(1280)) == (0.9, 0.1, [], 128, 3000)


def test_the_recipes_values_win_over_a_presets():
    train = DcganOptions(preset="pgan", train={"steps": 7}).train
    assert (train.total(1000), train.batch) == (7, 128)


@pytest.mark.parametrize("size", [32, 64, 128, 256])
def test_every_size_is_generated_and_scored(size):
    condition = torch.ones(2, 3)
    images = Generator(size, 4, 3)(torch.randn(2, 100), condition)
    assert images.shape == (2, 3, size, size)
    assert Discriminator(size, 4, 3)(images, condition)[0].shape == (2,)
    small = SmallGenerator(size, 4, 3)
    images = small(torch.randn(2, small.latent_size), condition)
    assert images.shape == (2, 3, size, size)
    assert [len(each) for each in SmallDiscriminator(4, 3)(images, condition)[0]] == [2] * 5


def test_upsampling_is_nearest_neighbour_and_a_convolution_so_it_leaves_no_checkerboard():
    layer, features = Upsample(3, 5), torch.randn(2, 3, 6, 6)
    doubled = nn.functional.interpolate(features, scale_factor=2)
    torch.testing.assert_close(layer(features), nn.functional.conv_transpose2d(doubled, layer.weight / 2, padding=1))


def test_diffaugment_shifts_each_picture_with_its_pair_and_passes_gradients():
    images = torch.rand(1, 3, 32, 32).repeat(4, 1, 1, 1).requires_grad_()
    changed, pairs = translated([images, -images.detach()], np.random.default_rng(0))
    changed.square().sum().backward()
    assert len({round(each.sum().item(), 2) for each in changed}) == 4
    assert torch.equal(changed, -pairs)
    assert all((each != 0).float().mean() > 0.4 for each in images.grad)


def halves():
    """`top` is bright above and `low` below, each in green water or in blue."""
    rng, files = np.random.default_rng(0), {}
    for index in range(48):
        image = np.tile(rng.uniform(-15, 15, 3) + ((20, 120, 50), (20, 50, 120))[index // 2 % 2], (32, 32, 1))
        image[: rng.integers(10, 22)] += 90
        image = (image + rng.normal(0, 6, image.shape)).clip(0, 255)
        files[f"{('top', 'low')[index % 2]}/{index}.png"] = saved(image[:: 1 - index % 2 * 2].astype(np.uint8), "PNG")
    write(files)


def brighter_above(run):
    images = np.array([decode(row["image"]["bytes"]) for row in rows(run)], float)
    return images[:, :8].mean(axis=(1, 2, 3)) - images[:, -8:].mean(axis=(1, 2, 3)), images.mean(axis=(1, 2))


def test_it_learns_a_simple_distribution_and_obeys_class_and_look():
    halves()
    options = {"size": 32, "width": 16, "train": {"steps": 700}}
    run = made(**options)
    step, _ = brighter_above(run)
    is_top = np.array([run.classes[row["label"]] == "top" for row in rows(run)])
    assert 10 < is_top.sum() < 30
    assert (np.where(is_top, step, -step) > 45).all()
    for name, word, sign in (("top", "green", 1), ("low", "blue", -1)):
        step, colours = brighter_above(made(classes=name, look=word, **options))
        assert (sign * step > 45).all()
        assert (sign * (colours[:, 1] - colours[:, 2]) > 35).all()


def test_the_pgan_training_learns_it_too():
    halves()
    step, _ = brighter_above(made(preset="pgan", size=32, width=16, train={"steps": 500, "batch": 16, "lr": 2e-3}))
    assert step.min() < -30 < 30 < step.max()


def test_frames_are_not_annotated_and_conditioned_crops_carry_their_label():
    yolo()
    assert {(row["objects"], row["label"]) for row in rows(made(**TINY))} == {(None, None)}
    crops = rows(made(crops=True, classes=["can"], **TINY))
    assert {(row["objects"], row["label"], row["width"]) for row in crops} == {(None, 1, 32)}
    assert json.loads(crops[0]["trace"])[0]["drawn"][0]["asked_class"] == "can"
    assert {row["label"] for row in rows(made(crops=True, condition=[], **TINY))} == {None}


def test_backgrounds_are_learnt_clear_of_every_box_and_count_as_empty():
    image = np.zeros((60, 80, 3), np.uint8)
    image[10:30, 5:25] = 255
    samples = [Sample(image, Boxes([[5, 10, 25, 30]], [0]))] * 2
    learnt = training_set([*samples, Sample(image), Sample(image, Boxes([[0, 0, 70, 60]], [0]))], 32, False, 0, True)
    assert (len(learnt.images), learnt.images.max()) == (2, 0)
    yolo()
    assert [row["objects"]["bbox"] for row in rows(made(3, backgrounds=True, **TINY))] == [[]] * 3


def test_labelled_crops_are_exported_for_classifiers_and_not_for_detectors():
    yolo()
    augforge.run(
        {"data": "data", "branches": {"original": {}, "made": {"steps": [{"dcgan": TINY | {"crops": True}}]}}},
        workers=1,
    )
    assert "Left out 6 images not annotated" in cli("export", "runs/recipe", "--format", "yolo", "--to", "a").stdout
    cli("export", "runs/recipe", "--format", "imagefolder", "--to", "b")
    assert len([path for name in ("bottle", "can") for path in Path("b/train", name).glob("*.jpg")]) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["cna"]}, r'dcgan\.classes: the data has no class "cna"\. Did you mean "can"'),
        ({"preset": "pgan", "look": "dark"}, r"dcgan\.look: that needs a fit with `condition: \[look\]`"),
        ({"look": "gren"}, "it should be 'bright', 'dark'"),
        ({"size": 48}, "it should be 32, 64, 128 or 256"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_before_training(options, message, capsys):
    yolo()
    with pytest.raises(augforge.UserError, match=message):
        made(**options)
    assert "cached for next time" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda images: images * torch.nan, "diverged at step 1"),
        (lambda images: images * 0 + 0.3, "had collapsed by step"),
        (lambda images: (images * 1e3).sin(), "makes noise"),
    ],
)
def test_a_failed_training_stops_the_run(output, message, monkeypatch, tmp_path):
    halves()
    forward = SmallGenerator.forward
    monkeypatch.setattr(SmallGenerator, "forward", lambda *given: output(forward(*given)))
    with pytest.raises(augforge.UserError, match=message):
        made(size=32, width=8, train={"steps": len(message), "batch": 4})
    assert not (tmp_path / "runs/recipe/dataset").exists()


def test_a_crowd_region_is_neither_cropped_nor_a_frames_class():
    boxes = Boxes([[0, 0, 20, 20], [40, 0, 80, 40]], [0, 1], crowd=[False, True])
    samples = [Sample(pixels(0), boxes), Sample(pixels(1), boxes[0]), Sample(pixels(2), boxes[1].replace(labels=[2]))]
    assert training_set(samples, 32, True, 0).labels.tolist() == [0, 0]
    assert training_set(samples, 32, False, 0).labels.tolist() == [0, 0, NO_CLASS]


@pytest.mark.parametrize(
    ("options", "reads"),
    [({}, True), ({"condition": [], "crops": True}, True), ({"condition": "look"}, False), ({"preset": "pgan"}, False)],
)
def test_labels_are_read_only_for_crops_or_a_class_condition(options, reads):
    assert Dcgan(DcganOptions(**options)).reads_labels() is reads


def test_a_fit_that_reads_no_labels_makes_the_same_images_without_them():
    yolo()
    options = TINY | {"condition": "look", "count": 4}
    labelled = [row["image"]["bytes"] for row in rows(made(**options))]
    unlabelled = rows(made(data={"path": "data/images/train", "format": "images"}, **options))
    assert [row["image"]["bytes"] for row in unlabelled] == labelled


def test_the_generators_weights_keep_the_names_that_stored_fits_have():
    assert {name.partition(".")[0] for name in Generator(32, 4, 3).state_dict()} == {"layers", "norms", "steering"}
