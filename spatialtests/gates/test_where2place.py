"""Where2Place: pointing at free space that a spatial relation describes."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("where2place")
def test_where2place(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
