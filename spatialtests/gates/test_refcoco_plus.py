"""RefCOCO+: RefCOCO with phrases that describe looks, not position."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("refcoco_plus")
def test_refcoco_plus(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
