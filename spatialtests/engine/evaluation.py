"""`spatialtests.evaluate`: gates a model that is already in memory. Importing this module imports torch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spatialtests.core.errors import ExitCode, RunError, UsageError
from spatialtests.core.options import DEFAULT_THRESHOLDS, nearest_thresholds
from spatialtests.core.values import user_path
from spatialtests.engine.model_under_test import ModelUnderTest
from spatialtests.engine.outcome import finish
from spatialtests.engine.run import Run
from spatialtests.engine.setup import RunSetup, check_folder, set_up
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.thresholds.choosing import listed_gates
from spatialtests.models.memory.backend import InMemory
from spatialtests.models.memory.state import keeping_random_states, set_for_gating
from spatialtests.reporting import terminal
from spatialtests.reporting.publishing import publish
from spatialtests.reporting.report import Report
from spatialtests.reporting.result_store import ResultStore
from spatialtests.reporting.stale import set_aside_earlier_report

PathName = str | os.PathLike[str]

_NOT_IN_MEMORY = ("model", "model_version", "ray", "ray_actors")


@dataclass(frozen=True)
class Evaluation:
    """The verdict on a model in memory. It is true only if the model has passed."""

    report: Report
    whereabouts: str
    """Where the report was written, or why it was not."""

    @property
    def gates(self) -> Mapping[str, GateResult]:
        return self.report.gates

    @property
    def exit_code(self) -> ExitCode:
        """The code with which pytest would have exited."""
        return self.report.exit_code

    @property
    def passed(self) -> bool:
        return self.exit_code is ExitCode.PASSED

    @property
    def scores(self) -> dict[str, float]:
        """The figures of each gate that has any, as a logger takes them, under names like `blink/counting/accuracy`."""
        scores: dict[str, float] = {}
        for name, result in self.gates.items():
            if result.metrics:
                scores |= {f"{name}/{figure}": one.value for figure, one in (result.metrics | result.shares).items()}
                scores[f"{name}/blocks"] = float(result.blocks)
        return scores

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(terminal.summary(self.report, self.whereabouts, colour=False))


class Evaluator:
    """A thresholds file, read once, by which models in memory are gated."""

    def __init__(self, thresholds: PathName | None, gates: str | Sequence[str], options: Mapping[str, Any]) -> None:
        if strays := [name for name in _NOT_IN_MEMORY if name in options]:
            raise UsageError(f"the option {strays[0]} does not apply to a model in memory. Leave it out.")
        path = absolute_path(thresholds) if thresholds else nearest_thresholds(Path.cwd()) or Path(DEFAULT_THRESHOLDS)
        with keeping_random_states():
            # A model that the file names must not decide how this one is asked.
            loaded = load_thresholds(path.absolute(), {**options, "model": f"{InMemory.name}:"})
        self._thresholds = replace(loaded, settings=replace(loaded.settings, ray=None))
        self._gates = listed_gates(loaded, [gates] if isinstance(gates, str) else gates)

    def check(self, model: InMemory) -> None:
        """Raise what is wrong with the data, the baselines or the processor's settings. The model is not asked."""
        with self._set_up(model) as setup:
            run = Run(setup, self._gates, lambda: False)
            if problems := dict.fromkeys(problem for gate in self._gates for problem in run.plan.problems(gate)):
                raise RunError("\n".join(problems))
            for gate in self._gates:
                run.host.with_arguments(gate.settings.model_arg)

    def evaluate(self, model: InMemory, report_folder: Path | None) -> Evaluation:
        if report_folder:
            set_aside_earlier_report(report_folder)
            check_folder("report", report_folder, access=os.W_OK)
        with self._set_up(model) as setup:
            with closing(ModelUnderTest(setup, self._gates, with_gallery=bool(report_folder))) as under_test:
                outcome = finish(setup, {gate.name: under_test.result_of(gate) for gate in self._gates})
            store = ResultStore(setup.run_dir)
            report = Report(
                exit_code=outcome.exit_code,
                model=model.facts,
                thresholds=str(self._thresholds.path),
                **dict(store.usage),
                judge=store.judge_usage,
                gates=dict(outcome.results),
                tier=self._thresholds.tier,
                not_run=self._thresholds.not_run(outcome.results),
                stopped_early=any(result.stopped for result in outcome.results.values()),
                early_stop=store.early_stop.get(),
                warnings=list(outcome.warnings),
            )
            return Evaluation(report, publish(report, report_folder, store) if report_folder else "report: none")

    @contextmanager
    def _set_up(self, model: InMemory) -> Iterator[RunSetup]:
        with keeping_random_states(), set_for_gating(model.model), set_up(self._thresholds, model=model) as setup:
            setup.check(self._gates)
            yield setup


def evaluate(
    model: Any,
    processor: Any,
    thresholds: PathName | None = None,
    *,
    gates: str | Sequence[str] = (),
    report: PathName | None = None,
    step: int | None = None,
    **options: Any,
) -> Evaluation:
    """Gate a transformers model as it is now, with or without PEFT around it, and leave it as it was.

    `thresholds` is the file, by default the nearest, and `gates` are some of its gates or benchmarks. `report` is a
    folder for the reports, which record the training `step`. `options` are settings, such as `limit=100`.
    """
    folder = absolute_path(report) if report else None
    if folder:  # Before anything can be refused, so that no earlier verdict stands as this one.
        set_aside_earlier_report(folder)
    return Evaluator(thresholds, gates, options).evaluate(InMemory.of(model, processor, step=step), folder)


def absolute_path(path: PathName) -> Path:
    return user_path(os.fspath(path)).absolute()
