"""Readies a run's samples before any model loads, so that bad data and stale baselines cost no inference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from spatialtests.baselines.folder import Asked, BaselineFolder
from spatialtests.benchmarks import Rows
from spatialtests.benchmarks.definition import slice_values
from spatialtests.errors import DataError, describe, unknown
from spatialtests.gate import SAMPLES, Gate, members_of, slice_name
from spatialtests.gating.pools import pooled_scores
from spatialtests.gating.provenance import asking_of
from spatialtests.gating.regression import check_margins
from spatialtests.grading.graders import Graders
from spatialtests.posing.poser import Poser
from spatialtests.printable import printable
from spatialtests.probes import METHODS
from spatialtests.records import Sample, Score
from spatialtests.running.dispatcher import StoppedError
from spatialtests.running.replies import ReplySource
from spatialtests.scoring.metrics import Metric, Pool, Scores, UndefinedMetricError
from spatialtests.task import Task


@dataclass(frozen=True)
class Material:
    """A task's data."""

    rows: Rows
    """Those within the limit."""
    samples: list[Sample]
    """The same, as they are posed to this model."""
    ids: frozenset[str]
    """Of all the rows."""


@dataclass
class Planner:
    poser: Poser
    source: ReplySource
    baselines: BaselineFolder
    graders: Graders
    should_stop: Callable[[], bool]
    material: dict[str, Material] = field(default_factory=dict)
    """By task name."""
    unloadable: dict[str, str] = field(default_factory=dict)
    """Why, by task name."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why a gate's baseline or judge stops it, by gate name."""
    _entered: set[str] = field(default_factory=set)

    def plan(self, gates: Sequence[Gate]) -> None:
        """Every task at once, since units of work span subsets. Raises UsageError for a margin that cannot be met."""
        for task in _tasks_of(gates):
            if task.name not in self.material:
                with _noting_errors(self.unloadable, task.name):
                    self.material[task.name] = self._load(task)
        for gate in (gate for gate in members_of(gates) if not self.problems(gate)):
            with _noting_errors(self.refused, gate.name):
                self._open(gate)
        for gate in (gate for gate in gates if not self.problems(gate)):
            with _noting_errors(self.refused, gate.name):
                self.baselines.require(gate)
        for gate in (gate for gate in gates if not self.problems(gate)):
            if gate.needs_baseline and self.baselines.is_open(gate) and not self.baselines.forcing:
                check_margins(gate, self._unanswered(gate))
        try:
            for task in _tasks_of([gate for gate in gates if not self.problems(gate)]):
                if task.name not in self._entered:
                    with _noting_errors(self.unloadable, task.name):
                        self._enter(task)
        finally:
            self.poser.depth.unload()

    def problems(self, gate: Gate) -> list[str]:
        """Why the gate cannot run. A pool cannot if one of its members cannot."""
        found = [self.unloadable.get(task.name) for member in gate.members for task in member.all_tasks]
        found += [self.refused.get(one.name) for one in (*gate.members, gate)]
        return list(dict.fromkeys(filter(None, found)))

    def _open(self, gate: Gate) -> None:
        """Check a gate's data, and find its judge and its baseline."""
        check_rows(gate, {task.subset: len(self.material[task.name].ids) for task in gate.tasks})
        check_samples(gate, {task.subset: self.material[task.name].samples for task in gate.tasks})
        self.graders.find(gate)
        asked = {}
        for task in gate.all_tasks:
            how = asking_of(task, model=self.poser.model, depth_weights=self.poser.depth.weights(task))
            asked[task.part] = Asked(self.material[task.name].samples, self.material[task.name].ids, how)
        drawn = partial(self.poser.drawing.form, clip_model=gate.settings.clip_model)
        self.baselines.open(gate, asked, backend=self.poser.model.backend, drawn=drawn)

    def _unanswered(self, gate: Gate) -> Scores:
        """The gate's samples as scores of 0, from which their weights can be worked out."""
        by_member = [
            {task.subset: [Score(one, (), 0.0) for one in self.material[task.name].samples] for task in member.tasks}
            for member in gate.members
        ]
        return pooled_scores(gate, by_member) if gate.is_pooled else by_member[0]

    def _load(self, task: Task) -> Material:
        if task.probe:
            return self._probe(task, METHODS[task.probe].changed)
        whole = task.benchmark.load(task.subset, task.source)
        rows = whole.limited(task.settings.limit)
        if not task.benchmark.generated:
            rows = rows.with_targets_checked()
        return Material(rows, self.poser.pose(task, rows.samples), frozenset(sample.id for sample in whole.samples))

    def _probe(self, task: Task, change: Callable[[Sample], Sample]) -> Material:
        """The task that it probes has a shorter name, and so was loaded before it."""
        if (plain := self.material.get(name := replace(task, probe=None).name)) is None:
            raise DataError(self.unloadable[name])
        rows = replace(plain.rows, samples=list(map(change, plain.rows.samples)))
        return Material(rows, self.poser.pose(task, rows.samples), plain.ids)

    def _enter(self, task: Task) -> None:
        samples = self.material[task.name].samples
        if task.has_depth:
            self.poser.depth.prepare(task, self.source.unanswered(task, samples), self._stop_if_told)
        self.source.plan(task, samples, self.material[task.name].ids)
        self._entered.add(task.name)

    def _stop_if_told(self) -> None:
        if self.should_stop():
            raise StoppedError


def check_rows(gate: Gate, rows: Mapping[str, int]) -> None:
    """Refuse data that was cut short. `rows` has its length, by subset."""
    for task in gate.tasks:
        if not gate.accepts_rows(rows, task, expected=task.definition.size):
            raise DataError(
                f"{task.name} has {rows[task.subset]} rows, and {task.definition.size} were published. Fetch the data "
                f"again. To gate on these rows alone, set min_samples = {rows[task.subset]} in [{task.benchmark.name}."
                f"{task.subset}], or pass --limit={rows[task.subset]}."
            )


def check_samples(gate: Gate, by_subset: Mapping[str, Sequence[Sample]]) -> None:
    """Refuse data that lacks a slice which the gate's thresholds, or its own average, need."""
    samples = [sample for part in by_subset.values() for sample in part]
    for key, value in (pair for threshold in gate.thresholds for pair in threshold.where.items()):
        if not gate.definition.slices.get(key, True) and value not in (values := slice_values(samples, key)):
            raise DataError(f"{gate.name} has no sample in the slice {key}={value}: {unknown('value', value, values)}")
    accuracy = Metric(gate.definition.metrics["accuracy"].average)
    scores = accuracy.counted({subset: [Score(one, (), 0.0) for one in part] for subset, part in by_subset.items()})
    try:
        accuracy.terms(scores)
    except UndefinedMetricError as error:
        raise DataError(f"accuracy cannot be checked: {error}. {error.fix}.") from None
    for threshold in gate.thresholds:
        if threshold.figure != SAMPLES and not any(Pool(where=threshold.where).select(scores).values()):
            raise DataError(
                f"{threshold.figure} cannot be checked: no sample lies in {slice_name(threshold.where)}. "
                "Run more of the data, or remove the threshold."
            )


def _tasks_of(gates: Sequence[Gate]) -> list[Task]:
    """Sorted, so that the units do not depend on the order in which the gates run."""
    by_name = {task.name: task for gate in members_of(gates) for task in gate.all_tasks}
    return [by_name[name] for name in sorted(by_name)]


@contextmanager
def _noting_errors(reasons: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except Exception as error:  # Whatever one subset's data does, the other gates go on.
        reasons[name] = printable(describe(error))
