"""RefCOCO+: RefCOCO with phrases that describe looks, not position."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("refcoco_plus")
def test_refcoco_plus(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
