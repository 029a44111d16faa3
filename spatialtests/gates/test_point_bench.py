"""Point-Bench: pointing that takes relations, affordances, counting, reasoning or a given point."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("point_bench")
def test_point_bench(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
