"""RoboSpatial-Home: spatial relations, fit and free space in photos of homes."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("robospatial")
def test_robospatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
