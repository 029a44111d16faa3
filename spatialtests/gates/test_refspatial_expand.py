"""RefSpatial-Expand-Bench: RefSpatial-Bench with more indoor scenes, and outdoor ones."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("refspatial_expand")
def test_refspatial_expand(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
