"""IR3D-Bench: the 3D scene in a CLEVR image, written down as JSON."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("ir3d")
def test_ir3d(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
