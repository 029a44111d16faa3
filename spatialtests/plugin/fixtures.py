"""The fixtures of a gating run."""

import pytest

from spatialtests.engine.model_under_test import ModelUnderTest
from spatialtests.gating.gate import Gate
from spatialtests.gating.results import GateResult
from spatialtests.plugin.command_line import command_for
from spatialtests.plugin.runner import RUNNER
from spatialtests.reporting import junit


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
    result = request.config.stash[RUNNER].result_of(gate)
    request.node.user_properties.extend(junit.properties(result))
    if result.error:
        pytest.fail(f"{gate.name} has no score: {result.error}", pytrace=False)
    return result.model_copy(update={"rerun": command_for(request.config, request.node.nodeid)})
