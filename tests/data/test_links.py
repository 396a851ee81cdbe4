"""Data from the link of an archive, served on loopback."""

import base64
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import augforge
from augforge.data.links import without_secrets
from helpers import FLIP, cli, cli_json, recipe, recipe_file, snapshot, yolo, zipped

SECRET = "s3cr3t"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("cache").resolve()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = yolo(train=4, val=2)
    packed, tar = zipped(folder).read_bytes(), Path(shutil.make_archive("data", "gztar", folder)).read_bytes()
    bodies = {"/export": packed, "/tar": tar, "/page": b"<html>Log in</html>", "/private": packed}
    bodies |= {"/cut": packed[:900], "/cut-tar": tar[:900], "/unsized": packed, "/unsized-cut": packed[:900]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.asked.append(path := self.path.partition("?")[0])
            login = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
            if path in ("/moved", "/circle"):
                self.send_response(302)
                self.send_header("Location", f"{'/export' if path == '/moved' else path}?signature={SECRET}")
                self.end_headers()
            elif path not in bodies or (path == "/private" and self.headers["Authorization"] != login):
                self.send_error(403)
            else:
                self.send_response(200)
                self.send_header("Content-Type", "text/html" if path == "/page" else "application/octet-stream")
                if "unsized" not in path:
                    self.send_header("Content-Length", str(len(packed if path == "/cut" else bodies[path])))
                self.end_headers()
                self.wfile.write(bodies[path])

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.asked, httpd.url = [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def kept():
    return [name for name in snapshot("cache/archives") if not name.endswith((".lock", ".TAG"))]


@pytest.mark.parametrize("path", ["export", "tar", "moved", "unsized"])
def test_a_link_is_read_like_the_folder_and_fetched_once(server, path):
    link = f"{server.url}/{path}?token={SECRET}"
    assert cli_json("inspect", link)["splits"] == cli_json("inspect", "data")["splits"]
    server.asked.clear()
    for folder in Path("cache/archives").glob("*/"):
        os.utime(folder, (1e9, 1e9))
    assert "was downloaded on 2001" in cli("inspect", link).stderr
    assert not server.asked


@pytest.mark.parametrize("given", ["recipe", "--data", "--set"])
def test_no_secret_is_shown_or_stored(server, given):
    link = f"{server.url.replace('//', f'//me:{SECRET}@')}/private?token={SECRET}"
    content = recipe(FLIP, data=link if given == "recipe" else "elsewhere")
    content["branches"]["outside"] = {"source": f"{link}&again", "steps": [FLIP]}
    flags = {"recipe": [], "--data": ["--data", link], "--set": ["--set", f"data={{path: '{link}', limit: 3}}"]}[given]
    shown = cli("run", recipe_file(content), *flags, "--quick", "--workers", 1).output
    shown += cli("inspect", link).output + cli("export", link, "--format", "coco", "--to", "runs/coco").output
    assert f"{server.url}/private?..." in shown and SECRET not in shown
    assert not [name for name, data in snapshot("runs").items() if SECRET.encode() in data or SECRET in name]
    assert SECRET not in str(list(augforge.Run("runs/recipe").rows("train", ["source_id", "parents"])))


def test_init_names_its_recipe_after_the_link_and_keeps_the_link_in_it(server):
    assert SECRET not in cli("init", f"{server.url}/export?token={SECRET}").output
    assert f"/export?token={SECRET}" in Path("export.yaml").read_text()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("gone", "answered 403 Forbidden. The link may have expired"),
        ("page", "it gave text/html, which is not a whole zip"),
        ("cut", "the connection broke"),
        ("cut-tar", "not a readable archive"),
        ("unsized-cut", "not a whole zip"),
        ("circle", "redirects in a circle"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(server, path, message):
    said = cli("inspect", f"{server.url}/{path}?token={SECRET}", "--debug", status=2).stderr
    assert message in said and SECRET not in said
    assert not kept()


@pytest.mark.parametrize("path", ["export", "unsized"])
def test_a_download_past_the_limit_stops(server, path, monkeypatch):
    monkeypatch.setattr("augforge.data.archive.MAX_BYTES", 1000)
    assert "larger than the limit" in cli("inspect", f"{server.url}/{path}", status=2).stderr
    assert not kept()


def test_a_link_copied_from_a_report_is_not_fetched(server):
    assert "Give the whole link" in cli("inspect", without_secrets(f"{server.url}/export?a=b"), status=2).stderr
    assert not server.asked
