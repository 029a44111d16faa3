"""EmbSpatial-Bench: six spatial relations in indoor scenes, from an agent's point of view."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("embspatial")
def test_embspatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
