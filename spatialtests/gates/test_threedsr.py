"""3DSRBench: height, location and orientation in three dimensions."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("threedsr")
def test_threedsr(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
