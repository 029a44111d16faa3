"""MindCube: the layout of a scene, from two to four views of it."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("mindcube")
def test_mindcube(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
