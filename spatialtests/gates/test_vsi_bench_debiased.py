"""VSI-Bench's debiased set: the rows that are hardest to answer without the video."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.plugin.collection import assert_thresholds_met


@pytest.mark.gate("vsi_bench_debiased")
def test_vsi_bench_debiased(gate_result: GateResult) -> None:
    assert_thresholds_met(gate_result)
