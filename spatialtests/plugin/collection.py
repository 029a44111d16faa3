"""Collects the gates of the thresholds file as tests, with the same ids wherever pytest is run."""

import importlib
from collections.abc import Generator
from pathlib import Path
from types import ModuleType

import pytest

from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.errors import UsageError, unknown
from spatialtests.gating.gate import POOLED, SUITE, Gate
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.plugin.command_line import GATES_FOLDER, gate_filter, given_paths
from spatialtests.plugin.internals import ImportedModule
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.rows import worded_waiver


def node_id(gate: Gate) -> str:
    name = gate.benchmark.name
    return f"{GATES_FOLDER}/test_{name}.py::test_{name}[{gate.label}]"


def assert_thresholds_met(result: GateResult) -> None:
    """The body of every gate's test."""
    if result.blocks:
        pytest.fail(failure_text(result), pytrace=False)
    if result.verdict == "waived":
        pytest.xfail("; ".join(worded_waiver(waiver) for waiver in result.waivers if not waiver.expired))
    if result.verdict == "unsettled":
        pytest.skip("another gate blocked the release before this one was settled")


class GateCollection:
    """Makes a test of each gate. Its hooks run in each worker, or in the only process."""

    def __init__(self, config: pytest.Config, thresholds: ThresholdsFile) -> None:
        self.thresholds = thresholds
        self.by_test_id = {node_id(gate): gate for gate in thresholds.gates.values()}
        self.own_paths = [path for path in given_paths(config) if gate_filter(path) is None]
        """Where the user's own tests of the model are."""
        for path in self.own_paths:
            if not (config.option.pyargs or (config.invocation_params.dir / path.partition("::")[0]).exists()):
                raise UsageError(f"{path} names no gate, and no file. Choose gates with -k or by their test ids.")
        self._wanted = self._named_by([start for start in map(gate_filter, given_paths(config)) if start])
        config.args = list(self.own_paths)
        config.addinivalue_line("markers", "gate(benchmark): a release gate")
        config.addinivalue_line("markers", "overall: the gate on a benchmark's official aggregate")
        config.addinivalue_line("markers", f"{POOLED}: the gate on a pool of other gates")
        for name in (*all_benchmarks(), *thresholds.own, SUITE):
            config.addinivalue_line("markers", f"{name}: a gate on that benchmark")

    def _named_by(self, starts: list[str]) -> list[Gate]:
        """The gates that pasted test ids name. Those only filter, since the modules lie in the installed package."""
        chosen: set[str] = set()
        for start in starts:
            matching = [one for one in self.by_test_id if one == start or one.startswith(_continuations(start))]
            if not matching:
                raise UsageError(f"{self.thresholds.path}: {unknown('gate', start, self.by_test_id)}")
            chosen.update(matching)
        return [gate for one, gate in self.by_test_id.items() if one in chosen or not starts]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not isinstance(collector, pytest.Session):
            return report
        folder = Path(__file__).parents[1] / "gates"
        files = dict.fromkeys(f"test_{gate.benchmark.name}.py" for gate in self._wanted)
        modules: list[pytest.Item | pytest.Collector] = [
            _GateModule.from_parent(collector, path=folder / file, name=file, nodeid=f"{GATES_FOLDER}/{file}")
            for file in files
        ]
        report.result = [*modules, *report.result]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """A path none of whose tests uses the model was named by mistake, and the controller refuses it."""
        own = [item for item in items if item.nodeid not in self.by_test_id]
        if own and not any("spatial_model" in getattr(item, "fixturenames", ()) for item in own):
            config.hook.pytest_deselected(items=own)
            items[:] = [item for item in items if item.nodeid in self.by_test_id]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if marker := metafunc.definition.get_closest_marker("gate"):
            gates = [gate for gate in self._wanted if gate.benchmark.name == marker.args[0]]
            metafunc.parametrize("gate", [pytest.param(gate, id=gate.label, marks=_marks(gate)) for gate in gates])


class _GateModule(ImportedModule):
    """A module of spatialtests/gates, or a like one for a benchmark that is not ours and for the suite's pool."""

    def imported(self) -> ModuleType:
        name, benchmark = f"spatialtests.gates.{self.path.stem}", self.path.stem.removeprefix("test_")
        if self.path.exists():
            return importlib.import_module(name)

        @pytest.mark.gate(benchmark)
        def test(gate_result: GateResult) -> None:
            assert_thresholds_met(gate_result)

        module = ModuleType(name)
        test.__name__ = test.__qualname__ = self.path.stem
        setattr(module, test.__name__, test)
        return module

    def funcnamefilter(self, name: str) -> bool:
        """Collect `test_` functions, whatever `python_functions` a project has set."""
        return name.startswith("test_")


def _continuations(start: str) -> tuple[str, ...]:
    return tuple(start + separator for separator in ("/", "::", "["))


def _marks(gate: Gate) -> list[pytest.MarkDecorator]:
    names = [gate.benchmark.name, *([gate.subset] if gate.is_overall or gate.is_pooled else [])]
    return [getattr(pytest.mark, name) for name in names]
