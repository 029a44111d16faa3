"""RoboAfford: pointing at a part to use, at an object, or at free space."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("roboafford")
def test_roboafford(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
