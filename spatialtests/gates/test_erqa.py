"""ERQA: reasoning about a robot's surroundings and actions, with images between the words."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("erqa")
def test_erqa(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
