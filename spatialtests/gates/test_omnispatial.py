"""OmniSpatial: motion, interaction, spatial logic and perspective taking."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("omnispatial")
def test_omnispatial(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
