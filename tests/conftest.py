import gc
import importlib
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

from spatialtests.cli import main
from spatialtests.models.server import retry
from tests.support import architectures, checkpoints
from tests.support.chat_server import KEY, ChatServer
from tests.support.forks import ForkServer
from tests.support.judges import Literal
from tests.support.models import Watcher
from tests.support.project import Project
from tests.support.releases import Releases

# What runs import as they go. It is imported once, here and in the fork servers.
LIBRARIES = (
    "clevercsv",
    "cv2",
    "jinja2",
    "openai",
    "pandas",
    "pyarrow.compute",
    "pyarrow.parquet",
    "scipy.ndimage",
    "scipy.optimize",
    "scipy.special",
    "skimage.graph",
    "skimage.morphology",
    "spatialtests.plugin.startup",
)
MODEL_LIBRARIES = ("peft", "transformers.modeling_utils", "transformers.models.auto.processing_auto")

# Threads that spin while they wait make torch many times slower when tests share the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# For the workers and the runs. Otherwise glibc gives each picture's memory back, and the next pays for it page by page.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))

# At Python's own rate, the collector takes a third of the time that importing transformers does.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


# The runs that these tests start must not write to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    """Unloading a model collects garbage, which need not walk through torch and all earlier tests each time."""
    gc.collect()
    gc.freeze()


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
    for name in LIBRARIES:
        importlib.import_module(name)
    Image.init()


@pytest.fixture(scope="session")
def _run_environment(_hub_cache):
    """What changes in the environment of a run. None removes a variable."""
    return {
        "HF_HUB_CACHE": _hub_cache,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH")])),
        "COLUMNS": "160",
        # Unrelated plugins would add to the start of every run.
        "PYTEST_ADDOPTS": "-p no:hypothesispytest -p no:anyio -p no:huggingface_hub",
        # So would compiling this package each time.
        "PYTHONDONTWRITEBYTECODE": None,
        # No test depends on the machine's GPUs, or on the xdist worker that runs it.
        "CUDA_VISIBLE_DEVICES": "",
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT")),
    }


@pytest.fixture(scope="session")
def _fork_servers(_run_environment):
    environment = {name: value for name, value in (os.environ | _run_environment).items() if value is not None}
    with (
        closing(ForkServer(LIBRARIES, environment)) as forks,
        closing(ForkServer(LIBRARIES + MODEL_LIBRARIES, environment)) as forks_with_torch,
    ):
        yield forks, forks_with_torch


@pytest.fixture
def project(_run_environment, _fork_servers, _libraries, modules_to_keep, pytester, monkeypatch):
    for name, value in _run_environment.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, value)
    yield Project(pytester, *_fork_servers)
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
    """Gives the folder of a tiny checkpoint, by its name in tests/support/checkpoints.py or architectures.py."""
    root, savers = tmp_path_factory.mktemp("tiny"), vars(checkpoints) | vars(architectures)
    return lambda name: root / name if (root / name).exists() else savers[f"save_tiny_{name}"](root / name)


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
    monkeypatch.setattr(retry, "_FIRST_WAIT", 0.01)
    with ChatServer() as server:
        yield server
        server.shutdown()
