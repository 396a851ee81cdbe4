"""A dataset by its Hub id, through the real client, from a stand-in Hub on loopback."""

import hashlib
import io
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import datasets
import pytest

from helpers import photo

COMMIT = "a" * 40
# The client would also ask the Hub's dataset viewer, which is another host.
COMMAND = "import datasets, augforge.cli; datasets.config.USE_PARQUET_EXPORT = False; augforge.cli.main()"


def parquet():
    rows = [{"image": {"bytes": photo(), "path": None}, "objects": {"bbox": [[1, 2, 30, 20]], "category": ["net"]}}]
    datasets.Dataset.from_list(rows).cast_column("image", datasets.Image()).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    files = {"README.md": b"# Litter\n", "train.parquet": parquet()}
    listing = [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "/someone/litter" not in path:
                body = None
            elif "/resolve/" in path:
                body = files.get(path.rpartition("/")[2])
            elif "/tree/" in path or "/paths-info/" in path:
                body = json.dumps(listing).encode() if path.endswith((COMMIT, "main")) else None
            else:
                body = json.dumps({"id": "someone/litter", "sha": COMMIT}).encode()
            self.send_response(404 if body is None else 200)
            headers = {"Content-Length": len(body or b""), "X-Repo-Commit": COMMIT}
            headers |= {"ETag": hashlib.sha1(body).hexdigest()} if body else {}
            headers |= {} if body else {"X-Error-Code": "EntryNotFound" if "/litter" in path else "RepoNotFound"}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if body and self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        yield
        server.shutdown()


def inspect(name):
    words = ["inspect", name, "--json", "--set", "data.box_format=xywh"]
    return subprocess.run([sys.executable, "-c", COMMAND, *words], capture_output=True, text=True)


def test_a_hub_id_is_read_and_an_unknown_one_is_named(hub):
    found = inspect("someone/litter")
    assert found.returncode == 0, found.stderr
    assert json.loads(found.stdout)["splits"]["train"]["classes"] == {"net": 1}
    missing = inspect("someone/else")
    assert missing.returncode == 2
    assert "someone/else: no such file or folder, and the Hub gave no such dataset" in missing.stderr
