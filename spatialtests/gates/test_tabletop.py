"""tabletop: generated scenes with exact answers."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("tabletop")
def test_tabletop(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
