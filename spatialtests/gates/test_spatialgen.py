"""SpatialGen-Bench: perception, understanding, reasoning and interaction, in words or in pictures."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("spatialgen")
def test_spatialgen(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
