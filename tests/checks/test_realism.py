import hashlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from pytorch_fid import fid_score, inception
from safetensors.torch import load_file
from scipy.linalg import sqrtm

import augforge
from augforge.evaluation.distances import frechet_distance, kernel_distance, precision_recall
from augforge.pretrained import fid_weights
from augforge.pretrained.features import Features, feature_weights
from helpers import cli, cli_json, photo, recipe, recipe_file, write, yolo


def clouds(first, second, dimensions, shift=0.3):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(dimensions, dimensions)) / np.sqrt(dimensions)
    return rng.normal(size=(first, dimensions)) @ mixing, rng.normal(shift, 1, (second, dimensions)) @ mixing


@pytest.mark.parametrize("shape", [(300, 200, 64), (40, 60, 256)])
def test_fid_agrees_with_pytorch_fid_on_the_same_features(shape, monkeypatch):
    # SciPy 1.18 dropped the argument that pytorch-fid passes.
    roots = SimpleNamespace(sqrtm=lambda matrix, disp=True: sqrtm(matrix) if disp else (sqrtm(matrix), None))
    monkeypatch.setattr(fid_score, "linalg", roots)
    a, b = clouds(*shape)
    theirs = fid_score.calculate_frechet_distance(
        a.mean(0), np.cov(a, rowvar=False), b.mean(0), np.cov(b, rowvar=False)
    )
    assert frechet_distance(a, b) == pytest.approx(theirs, rel=1e-4)


def test_kid_is_near_zero_for_one_distribution_even_where_fid_is_not():
    same, shifted = clouds(100, 100, 256, 0), clouds(100, 100, 256, 0.5)
    assert abs(kernel_distance(*same)) < 0.02 * kernel_distance(*shifted)
    assert frechet_distance(*same) > 0.5 * frechet_distance(*shifted)


def test_a_collapsed_set_has_precision_without_recall():
    made, real = clouds(200, 200, 4, 0)
    precision, recall = precision_recall(made / 20, real)
    assert precision > 0.9
    assert recall < 0.1


def test_features_are_pytorch_fids_own(monkeypatch):
    files = sorted(write({f"{i}.png": photo(i, format="PNG") for i in range(3)}).iterdir())
    ours = Features("inception-tv", "cpu").of([file.read_bytes() for file in files], 3, "")
    network = torchvision.models.inception_v3(aux_logits=False, init_weights=False)
    network.load_state_dict(load_file(feature_weights("inception-tv")))
    monkeypatch.setattr(inception, "_inception_v3", lambda **_: network)
    theirs = fid_score.get_activations(files, inception.InceptionV3(use_fid_inception=False), 3, num_workers=0)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_fid_command_names_its_features_and_sizes():
    yolo(train=4, val=3)
    result = cli_json("fid", "data:train", "data:val")
    assert (result["features"], result["n"]) == ("inception-tv", [4, 3])
    assert result["fid"] > 10
    assert "with 3 images on a side, FID is biased upwards" in cli("fid", "data:train", "data:val").stderr
    assert cli_json("fid", "data:val", "data/images/val")["fid"] < 1e-6


def test_inception_fid_uses_its_own_weights_or_fails(tmp_path, monkeypatch):
    yolo(train=2, val=2)
    command = ["fid", "data:train", "data:val", "--features", "inception-fid"]
    other = cli_json(*command[:3])
    state = load_file(feature_weights("inception-tv"))
    for name in ("AUGFORGE_CACHE", "TORCH_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    published = tmp_path / "published.pth"
    monkeypatch.setattr(inception, "FID_WEIGHTS_URL", published.as_uri())
    assert "inception-fid weights could not be downloaded" in cli(*command, status=2).stderr
    torch.save(state | {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}, published)
    monkeypatch.setattr(
        fid_weights, "FID_WEIGHTS_FILE", f"w-{hashlib.sha256(published.read_bytes()).hexdigest()[:8]}.pth"
    )
    result = cli_json(*command)
    assert result["features"] == "inception-fid"
    assert abs(result["fid"] - other["fid"]) > 0.1
    files = sorted(write({f"{i}.png": photo(i, format="PNG") for i in range(2)}, "png").iterdir())
    theirs = fid_score.get_activations(files, inception.InceptionV3(), 2, num_workers=0)
    np.testing.assert_allclose(
        Features("inception-fid", "cpu").of(map(Path.read_bytes, files), 2, ""), theirs, atol=1e-3
    )


def test_realism_compares_branches_at_one_n_beside_the_floor_and_shows_copying(monkeypatch):
    yolo(train=10, val=12)
    noise = {"albumentations": {"transforms": [{"GaussNoise": {"std_range": [0.5, 0.5], "p": 1}}]}}
    content = {"data": "data", "branches": {"original": {}, "noisy": {"count": 5, "steps": [noise]}}}
    name = recipe_file(content | {"checks": ["realism"]})
    assert "real against real" in cli("run", name, "--workers", 1).stdout
    result = augforge.Run("runs/recipe").checks["realism"]
    for scores in (result, result["crops"]):
        original, noisy = scores["branches"].values()
        assert scores["n"] == [5, 5]
        assert all(noisy[key] > 1.2 * max(original[key], scores["floor"][key]) for key in ("fid", "fd_dinov2"))
        assert (original["near_training"], noisy["near_training"]) == (1, 0)
    Path("runs/recipe/checks.json").unlink()
    monkeypatch.setattr(Features, "_forward", None)
    assert cli_json("check", "runs/recipe")["realism"] == result


def test_a_named_reference_serves_data_without_a_held_out_split_and_is_watched_for_changes():
    yolo(train=4)
    write({f"{i}.jpg": photo(70 + i) for i in range(4)}, "site")
    first = augforge.run(recipe(checks=[{"fid": {"reference": "site"}}]), out="run").checks["fid"]
    assert (first["reference"], first["n"]) == ("site", [2, 2])
    write({f"{i}.jpg": photo(80 + i) for i in range(4)}, "site")
    assert cli_json("check", "run")["fid"]["branches"] != first["branches"]
