"""SpatialGen-Bench: perception, understanding, reasoning and interaction, in words or in pictures."""

import pytest

from spatialtests.gates import assert_thresholds_met
from spatialtests.gating.results import GateResult


@pytest.mark.gate("spatialgen")
def test_spatialgen(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
