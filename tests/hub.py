"""A stand-in for the Hugging Face Hub on loopback, for the real client to talk to."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "a" * 40


@contextmanager
def stand_in_hub(repository, files):
    """Serves one repository, and yields the environment that points a new process to it."""
    listing = [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if f"/{repository}" not in path:
                body = None
            elif "/resolve/" in path:
                body = files.get(path.rpartition("/")[2])
            elif "/tree/" in path or "/paths-info/" in path:
                body = json.dumps(listing).encode() if path.endswith((COMMIT, "main")) else None
            else:
                body = json.dumps(
                    {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
                ).encode()
            self.send_response(404 if body is None else 200)
            headers = {"Content-Length": len(body or b""), "X-Repo-Commit": COMMIT}
            headers |= {"ETag": hashlib.sha1(body).hexdigest()} if body else {}
            headers |= {} if body else {"X-Error-Code": "EntryNotFound" if repository in path else "RepoNotFound"}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if body and self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_POST = do_GET

    with _serving(Hub) as environment:
        yield environment


@contextmanager
def hub_to_upload_to(repositories):
    """`repositories` maps each name to its `private` and its `files`, and follows what is created and committed."""

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = self.answer(path, sent)
            body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            self.send_response(200)
            for name, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, "ETag": "b" * 40}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_POST = do_GET

        def answer(self, path, sent):
            address = f"http://127.0.0.1:{self.server.server_port}/datasets"
            if path == "/api/repos/create":
                asked = json.loads(sent)
                name, private = f"{asked['organization']}/{asked['name']}", asked.get("visibility") == "private"
                repositories.setdefault(name, {"private": private or asked.get("private", False), "files": {}})
                return {"url": f"{address}/{name}"}
            if not (name := next((each for each in repositories if f"/{each}" in path), None)):
                return {}
            files = repositories[name]["files"]
            if "/resolve/" in path:
                return files["README.md"]
            if "/tree/" in path:
                return [{"type": "file", "path": each, "size": 1, "oid": COMMIT} for each in files]
            if "/preupload/" in path:
                return {
                    "files": [
                        each | {"uploadMode": "regular", "shouldIgnore": False} for each in json.loads(sent)["files"]
                    ]
                }
            if "/commit/" in path:
                for line in map(json.loads, sent.splitlines()):
                    if line["key"] == "file":
                        files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                    elif line["key"] == "deletedFile":
                        del files[line["value"]["path"]]
                return {"commitUrl": f"{address}/{name}/commit/{COMMIT}", "commitOid": COMMIT}
            siblings = [{"rfilename": each} for each in files]
            return {"id": name, "sha": COMMIT, "private": repositories[name]["private"], "siblings": siblings}

    with _serving(Hub) as environment:
        yield environment | {"HF_HUB_DISABLE_XET": "1"}


@contextmanager
def _serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(Path("hub-cache").resolve()),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        }
        server.shutdown()
