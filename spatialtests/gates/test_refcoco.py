"""RefCOCO: finding the object that a short phrase refers to."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("refcoco")
def test_refcoco(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
