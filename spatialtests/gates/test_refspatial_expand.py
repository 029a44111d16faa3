"""RefSpatial-Expand-Bench: RefSpatial-Bench with more indoor scenes, and outdoor ones."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("refspatial_expand")
def test_refspatial_expand(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
