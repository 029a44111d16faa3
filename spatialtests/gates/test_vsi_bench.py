"""VSI-Bench: counts, sizes, distances, directions, routes and order, from the video of a room."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("vsi_bench")
def test_vsi_bench(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
