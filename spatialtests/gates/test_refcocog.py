"""RefCOCOg: finding the object that a whole sentence refers to."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("refcocog")
def test_refcocog(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
