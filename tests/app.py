"""FiftyOne keeps global state, so each use of it is a process of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from helpers import AUGFORGE


@contextmanager
def viewing():
    with Path("view.log").open("w") as log:
        command = [*AUGFORGE, "view", "run", "--no-browser", "--port", "0", "--debug"]
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True)
    connection = socket.socket()
    try:
        address = process.stdout.readline().strip()
        assert address.startswith("http://localhost:"), Path("view.log").read_text()
        family = [process, *process.children(recursive=True)]
        listening = [each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        connection.connect(("127.0.0.1", int(address.split(":")[2].partition("/")[0])))  # as an open tab holds one
        yield address
    finally:
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        status = process.wait(60)
        connection.close()
    assert status == 0, Path("view.log").read_text()
    assert "Traceback" not in Path("view.log").read_text()
    assert not [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def notebook(code):
    """What `code` leaves in `answer`."""
    start = "import augforge, json, time\ndataset = augforge.Run('run').to_fiftyone()\nimport fiftyone as fo\n"
    done = subprocess.run(
        [sys.executable, "-c", f"{start}{code}\nprint(json.dumps(answer))"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)
