"""MMSI-Bench: positions, attributes and motion across several images."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("mmsi")
def test_mmsi(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
