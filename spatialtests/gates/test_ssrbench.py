"""SSRBench: general and spatial questions, answered in free text and graded by a judge."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("ssrbench")
def test_ssrbench(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
