"""CV-Bench: counts and relations in 2D, depth and distance in 3D."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("cv_bench")
def test_cv_bench(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
