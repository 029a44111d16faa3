"""RefSpatial-Bench: pointing at an object, or at a free spot, that takes up to five steps to find."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("refspatial")
def test_refspatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
