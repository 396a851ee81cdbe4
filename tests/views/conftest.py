import os
import shutil

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("AUGFORGE_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, names)), None)  # else Playwright's own
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture(autouse=True)
def own_settings(cache, monkeypatch):
    """Not the database or the settings of whoever runs the tests."""
    monkeypatch.delenv("FIFTYONE_DATABASE_URI", raising=False)
    monkeypatch.setenv("FIFTYONE_DATABASE_DIR", str(cache / "mongodb"))
    monkeypatch.setenv("FIFTYONE_CONFIG_PATH", str(cache / "fiftyone.json"))


@pytest.fixture(autouse=True)
def one_at_a_time(tmp_path_factory):
    """FiftyOne joins any database that it finds running, even that of a test in another process."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "fiftyone.lock"):
        yield
