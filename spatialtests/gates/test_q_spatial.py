"""Q-Spatial+: the distance between two things in a photo, within a factor of 2."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("q_spatial")
def test_q_spatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
