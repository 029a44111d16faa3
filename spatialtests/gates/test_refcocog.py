"""RefCOCOg: finding the object that a whole sentence refers to."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("refcocog")
def test_refcocog(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
