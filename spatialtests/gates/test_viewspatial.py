"""ViewSpatial-Bench: directions from the camera's viewpoint and from a person's."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("viewspatial")
def test_viewspatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
