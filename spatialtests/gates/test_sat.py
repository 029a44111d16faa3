"""SAT: what changes when the camera or an object moves, in real photos."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("sat")
def test_sat(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
