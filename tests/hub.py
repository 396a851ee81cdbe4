"""A stand-in for the Hugging Face Hub on loopback, for the real client to talk to."""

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

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(Path("hub-cache").resolve()),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        }
        server.shutdown()
