"""The fixtures of a gating run."""

from functools import partial

import pytest

from spatialtests.board import BoardError
from spatialtests.engine import ModelUnderTest
from spatialtests.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.plugin.runner import RUNNER
from spatialtests.plugin.snapshots import store_snapshot
from spatialtests.reporting import junit
from spatialtests.running.dispatcher import StoppedError


@pytest.fixture(scope="session")
def spatial_model(pytestconfig: pytest.Config) -> ModelUnderTest:
    """The model under test. The gates use this name, which a project's own `model` fixture cannot hide."""
    return pytestconfig.stash[RUNNER].model


@pytest.fixture(scope="session")
def model(spatial_model: ModelUnderTest) -> ModelUnderTest:
    """The model under test. It is loaded when a reply is needed that the cache lacks."""
    return spatial_model


@pytest.fixture
def gate_result(spatial_model: ModelUnderTest, gate: Gate, request: pytest.FixtureRequest) -> GateResult:
    """The model's result on a gate. A broken run fails here, in set-up, which makes it a JUnit error."""
    try:
        result = spatial_model.judge(gate, store=partial(store_snapshot, request.node))
    except StoppedError:
        pytest.skip("the run was stopped")
    except BoardError as error:
        result = GateResult(name=gate.name, verdict="error", error=str(error))
    request.node.user_properties.extend(junit.properties(result))
    if result.error:
        pytest.fail(f"{gate.name} has no score: {result.error}", pytrace=False)
    return result
