"""The tests that judge a model: a module per benchmark, run once for each of its gates in thresholds.toml."""

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.reporting.failures import failure_text


def assert_thresholds_met(result: GateResult) -> None:
    if result.blocks:
        pytest.fail(failure_text(result), pytrace=False)
