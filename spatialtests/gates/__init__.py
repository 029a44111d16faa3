"""The tests that judge a model: a module per benchmark, run once for each of its gates in thresholds.toml."""

from types import ModuleType

import pytest

from spatialtests.gating.results import GateResult
from spatialtests.reporting.failures import failure_text


def assert_thresholds_met(result: GateResult) -> None:
    if result.blocks:
        pytest.fail(failure_text(result), pytrace=False)


def module_for(benchmark: str) -> ModuleType:
    """A module like the others here, for a benchmark that is not ours, or for the suite's pool."""

    @pytest.mark.gate(benchmark)
    def test(gate_result: GateResult) -> None:
        assert_thresholds_met(gate_result)

    module = ModuleType(f"{__name__}.test_{benchmark}")
    test.__name__ = test.__qualname__ = f"test_{benchmark}"
    setattr(module, test.__name__, test)
    return module
