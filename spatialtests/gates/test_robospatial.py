"""RoboSpatial-Home: spatial relations, fit and free space in photos of homes."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("robospatial")
def test_robospatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
