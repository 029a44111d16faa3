"""RealWorldQA: everyday spatial questions, many from a car."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("realworldqa")
def test_realworldqa(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
