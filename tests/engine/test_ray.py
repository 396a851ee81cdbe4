"""Real Ray, always in a network namespace that has only loopback."""

import pickle
import sys
from pathlib import Path

import augforge
from augforge.engine.nodes import Needs, faults_of
from augforge_water.step import Water
from helpers import AUGFORGE, cli, install, isolated, recipe, recipe_file, snapshot, write, yolo

LOOPBACK = "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41))"
WITNESS = """
import os, pathlib, sys, time
from augforge.plugin import Transform, hookimpl

class Witness(Transform):
    def apply(self, sample, draw):
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            pathlib.Path(os.environ["HERE"], f"busy-{sys.modules['ray'].get_runtime_context().get_node_id()}").touch()
            time.sleep(0.004)
        return sample

@hookimpl
def augforge_augmenters():
    return {"witness": Witness}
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
    done = isolated("--net", f'{sys.executable} -c "{LOOPBACK}"', command)
    assert done.returncode == 0, done.stderr


def test_a_two_node_cluster_that_loses_a_node_gives_the_local_bytes(monkeypatch):
    monkeypatch.setenv("HERE", str(Path.cwd()))
    install("witness", WITNESS, monkeypatch)
    write({"witness-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: witness\nVersion: 1.0\n"}, "older")
    yolo(train=6, val=2)
    name = recipe_file(recipe(LIKE, "witness", copies=256))
    offline(sys.executable, Path(__file__).with_name("ray_cluster.py"))
    (refusal,) = Path("refusal.txt").read_text().splitlines()
    assert refusal.startswith("the node odd (") and "has witness 1.0. Install witness 1.2" in refusal
    assert not Path("refused/fits").exists()
    assert Path("killed").exists() and len(list(Path().glob("busy-*"))) == 2
    augforge.run(name, out="local", workers=1)
    assert snapshot("cluster/dataset") == snapshot("local/dataset")
    assert Path("cluster/run.json").read_bytes() == Path("local/run.json").read_bytes()


def test_a_local_ray_listens_on_loopback_and_takes_a_plugin_file(monkeypatch):
    monkeypatch.setenv("HERE", str(Path.cwd()))
    yolo()
    write({"listeners.py": LISTENERS}, ".")
    words = ["run", recipe_file(recipe("listeners", LIKE)), "--plugin", "listeners.py", "--workers", "1"]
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
    assert faults_of(Needs({}, {"water": (pickle.dumps(Water), None)}, ["token"], token)) == []
    assert faults_of(Needs({"fog": "2"}, {}, [], token)) == ["lacks fog. Install fog 2 there."]
    code, sources, out = faults_of(Needs({}, {"water": (pickle.dumps(Water), "0")}, ["a.jpg"], Path("gone/token")))
    assert code.startswith('has other code for the plugin "water"')
    assert sources.startswith("cannot see a.jpg") and out.startswith("cannot write to gone")
