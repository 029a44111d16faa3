"""SSRBench: general and spatial questions, answered in free text and graded by a judge."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("ssrbench")
def test_ssrbench(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
