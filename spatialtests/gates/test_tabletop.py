"""tabletop: generated scenes with exact answers."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("tabletop")
def test_tabletop(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
