"""BLINK: perception that people manage at a glance, on one to four images."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("blink")
def test_blink(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
