import importlib
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

from spatialtests.cli import main
from spatialtests.models.service import patience
from tests.support import checkpoints
from tests.support.chat_server import KEY, ChatServer
from tests.support.judges import Literal
from tests.support.models import Watcher
from tests.support.project import Project
from tests.support.releases import Releases

# Threads that spin while they wait make torch many times slower when tests share the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


# The runs that these tests start must not write to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)


@pytest.fixture(scope="session")
def real_data():
    """Public rows and recordings that the project may not ship: see docs/contributing.md."""
    folder = os.environ.get("SPATIALTESTS_TEST_DATA")
    if not folder:
        pytest.skip("SPATIALTESTS_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def _hub_cache():
    """Found before pytester moves HOME, so that models are downloaded once."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return HF_HUB_CACHE


@pytest.fixture
def modules_to_keep():
    """pytester unloads what a test imported, but torch and other native modules crash if imported twice."""
    modules = {}
    yield modules
    sys.modules.update(modules)


@pytest.fixture(scope="session")
def _libraries():
    """pytester unloads what a run in this process imports, and native modules cannot be imported twice."""
    for name in (
        "jinja2",
        "openai",
        "pyarrow.parquet",
        "scipy.optimize",
        "scipy.special",
        "spatialtests.plugin.startup",
    ):
        importlib.import_module(name)
    Image.init()


@pytest.fixture
def project(_hub_cache, _libraries, modules_to_keep, pytester, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", _hub_cache)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent.parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "160")
    # Unrelated plugins would add to the start of every run.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest -p no:anyio -p no:huggingface_hub")
    # So would compiling this package each time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # No test depends on the machine's GPUs, or on the xdist worker that runs it.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT"):
        monkeypatch.delenv(name, raising=False)
    yield Project(pytester)
    modules_to_keep.update(sys.modules)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `spatialtests` in the test's folder, and returns its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny checkpoint, by its name in tests/support/checkpoints.py."""
    root = tmp_path_factory.mktemp("tiny")
    return lambda name: (
        root / name if (root / name).exists() else getattr(checkpoints, f"save_tiny_{name}")(root / name)
    )


@pytest.fixture
def releases(tmp_path):
    return Releases(tmp_path)


@pytest.fixture
def watched():
    """The requests that the model WATCHER gets."""
    Watcher.requests.clear()
    return Watcher.requests


@pytest.fixture
def heard():
    """The requests that the judge LITERAL gets."""
    Literal.requests.clear()
    return Literal.requests


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr(patience, "_FIRST_WAIT", 0.01)
    with ChatServer() as server:
        yield server
        server.shutdown()
