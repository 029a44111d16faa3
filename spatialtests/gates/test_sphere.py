"""SPHERE: single skills, pairs of skills, and reasoning about occlusion and manipulation."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("sphere")
def test_sphere(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
