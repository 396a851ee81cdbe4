"""Real Ray, always in a network namespace that has only loopback."""

import pickle
import sys
from pathlib import Path

import augforge
from augforge.code_digest import module_digest
from augforge.execution.nodes import Requirements, faults_of
from augforge.plugin import MOBILENET, hub_weights
from augforge_water.step import Water
from helpers import AUGFORGE, cli, install, isolated, recipe, recipe_file, snapshot, video, write, yolo

LOOPBACK = "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41))"
WITNESS = """
import os, pathlib, sys, time
import numpy as np
from augforge.plugin import Boxes, Detector, Options, Trainable, Transform, hookimpl

def at(stage):
    '''On Ray: say which node does this, and hold on until the node that is to be lost has been.'''
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        here = pathlib.Path(os.environ["HERE"])
        node = sys.modules["ray"].get_runtime_context().get_node_id()
        (here / f"{stage}-{node}").touch()
        while not (here / f"killed-{stage}").exists() or (here / f"lost-{node}").exists():
            time.sleep(0.02)

class Witness(Trainable, Transform):
    class Options(Options):
        shift: int

    def fit(self, training):
        at("fit")
        return {"level": np.uint8(np.random.default_rng(training.seed).integers(9) + self.options.shift)}

    def load(self, state):
        self.level = state["level"]

    def apply(self, sample, draw):
        at("shard")
        return sample.with_image(sample.image ^ self.level)

class Guess(Detector):
    def fit(self, images, seed, folder):
        at("training")
        np.save(folder / "box.npy", images[0].boxes.xyxy)
        (folder / "offset").write_text(str(seed + len(images) // 100))

    def load(self, folder):
        self.box, self.offset = np.load(folder / "box.npy"), int((folder / "offset").read_text())

    def predict(self, images):
        return [Boxes(self.box, [(int(each.sum()) + self.offset) % 2], scores=[each.mean() / 255]) for each in images]

@hookimpl
def augforge_augmenters():
    return {"witness": Witness}

@hookimpl
def augforge_detectors():
    return {"guess": Guess}
"""
LISTENERS = """
import os, pathlib, psutil
from augforge.plugin import Transform

class Listeners(Transform):
    def apply(self, sample, draw):
        if not (path := pathlib.Path(os.environ["HERE"], "listening")).exists():
            path.write_text(" ".join(each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"))
        return sample
"""
LIKE = {"water": {"like": {"path": "data", "limit": 3}, "min_contrast": 0}}


def offline(*command):
    done = isolated("--net", f'{sys.executable} -c "{LOOPBACK}"', ["timeout", "800", *command])
    assert done.returncode == 0, done.stderr


def test_a_two_node_cluster_that_loses_a_node_gives_the_local_bytes_and_scores(monkeypatch, cache):
    monkeypatch.setenv("HERE", str(Path.cwd()))
    install("witness", WITNESS, monkeypatch)
    write({"witness-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: witness\nVersion: 1.0\n"}, "older")
    yolo(train=6, val=6)
    checks = [{"detection": {"detector": "guess"}}, {"yolo": {"seeds": 1, "steps": 2, "size": 64, "batch": 2}}]
    name = recipe_file(recipe({"witness": {"shift": 1}}, {"witness": {"shift": 9}}, LIKE, copies=90, checks=checks))
    (cache / "hub").mkdir(parents=True, exist_ok=True)
    for each in ("local", "cluster"):  # so that neither finds the other's fits and trainings
        Path(f"{each}-cache").mkdir()
        Path(f"{each}-cache/hub").symlink_to(cache / "hub")
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("cluster-cache").resolve()))
    hub_weights(MOBILENET)
    offline(sys.executable, Path(__file__).with_name("ray_cluster.py"))
    (refusal,) = Path("refusal.txt").read_text().splitlines()
    assert refusal.startswith("the node odd (") and "has witness 1.0. Install witness 1.2" in refusal
    assert not Path("refused/fits").exists()
    assert Path("gpu.txt").read_text() == "cuda cuda:0 0"  # for a driver that has no GPU
    for stage in ("fit", "shard", "training"):
        nodes = {path.name.partition("-")[2] for path in Path().glob(f"{stage}-*")}
        assert Path(f"killed-{stage}").exists() and Path("head.txt").read_text() in nodes and len(nodes) > 1
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("local-cache").resolve()))
    local = augforge.run(name, out="local", workers=1, device="cpu")
    assert snapshot("cluster/dataset") == snapshot("local/dataset")
    assert Path("cluster/run.json").read_bytes() == Path("local/run.json").read_bytes()
    assert augforge.Run("cluster").checks == local.checks and local.checks["detection"]["difference"]
    weights = f"{local.checks['yolo']['files']['augmented'][0]}/model.safetensors"
    assert Path("cluster", weights).read_bytes() == Path("local", weights).read_bytes()


def test_a_local_ray_listens_on_loopback_and_takes_a_plugin_file(monkeypatch):
    monkeypatch.setenv("HERE", str(Path.cwd()))
    yolo()
    write({"listeners.py": LISTENERS}, ".")
    content = recipe("listeners", LIKE)
    content["branches"] |= {
        "original": {"share": 0.6},
        "dive": {"source": video("dive.mp4", [50, 51]), "steps": [LIKE]},
    }
    words = ["run", recipe_file(content), "--plugin", "listeners.py", "--workers", "1"]
    offline(*AUGFORGE, *words, "--executor", "ray", "--out", "ray")
    assert (
        {"127.0.0.1"}
        <= {each.removeprefix("::ffff:") for each in Path("listening").read_text().split()}
        <= {"127.0.0.1", "::1"}
    )
    cli(*words, "--out", "local")
    assert snapshot("ray/dataset") == snapshot("local/dataset")


def test_a_node_says_what_it_lacks():
    (token := Path("token")).touch()
    core, water = module_digest("augforge.plugin"), pickle.dumps(Water)
    assert faults_of(Requirements({}, core, {"water": (water, None)}, ["token"]), token) == []
    assert faults_of(Requirements({"fog": "2"}, core, {}, []), token) == ["lacks fog. Install fog 2 there."]
    own, code, sources, out = faults_of(Requirements({}, "0", {"water": (water, "0")}, ["a.jpg"]), Path("gone/token"))
    assert own.startswith("has other code for augforge") and code.startswith('has other code for the plugin "water"')
    assert sources.startswith("cannot see a.jpg") and out.startswith("cannot write to gone")
