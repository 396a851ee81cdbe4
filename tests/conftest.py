import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest file goes first and the quick ones last, so that both workers finish together."""
    items.sort(key=lambda item: (item.path.name != "test_manual.py", item.path.parent.name in ("data", "plugins")))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One fresh cache for the whole test run, shared by its processes so that weights are fetched once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUGFORGE_CACHE", str(folder))
        patch.setenv("HF_DATASETS_CACHE", str(folder / "datasets"))
        yield folder


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
