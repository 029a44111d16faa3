"""A gate: what to measure, under which settings, and what the figures must clear."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from spatialtests.answers.metrics import Group, Helper, Metric, Scores
from spatialtests.benchmarks.definition import OVERALL, Benchmark, Subset
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.settings import Settings
from spatialtests.running.probes import with_probe
from spatialtests.running.task import Task

SHARES = ("unparsed", "truncated", "refused")

SAMPLES = "samples"

CHANGED, CHANGED_SHARE = CHANGES = ("changed", "changed_share")
"""The samples whose answer is not the baseline's."""

POOLED, SUITE = "pooled", "suite"

ThresholdKind = Literal["min", "max", "max_drop", "max_proven_drop"]

ALARM: ThresholdKind = "max_proven_drop"

DROPS: tuple[ThresholdKind, ...] = ("max_drop", ALARM)


def slice_name(where: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(where.items()))


@dataclass(frozen=True)
class Threshold:
    """A bound on one figure of a gate, or of a slice of it."""

    figure: str
    """A metric, one of `SHARES` or `CHANGES`, or `SAMPLES`."""
    kind: ThresholdKind
    bound: float
    where: Mapping[str, str] = field(default_factory=dict)
    from_defaults: bool = False
    confident: bool = False
    """Whether the whole 95% interval must clear the bound."""

    @property
    def needs_baseline(self) -> bool:
        return self.kind in DROPS or self.figure in CHANGES


@dataclass(frozen=True)
class Waiver:
    """A known failure of a gate, which does not block until its day has passed."""

    gate: str
    until: str
    """Its last day, as 2027-03-01."""
    reason: str
    expired: bool


@dataclass(frozen=True)
class Gate(Task):
    """A subset or a whole benchmark, with the tasks that measure it and the thresholds that it must meet.

    It is a `Task` because it has the same name and settings as one. What is asked is always its `tasks`: one for a
    subset, and several for `overall`.
    """

    thresholds: tuple[Threshold, ...] = ()
    tasks: tuple[Task, ...] = ()
    alarm_level: float = 0.04
    """How often each of its alarms may go off on an equally good model. It follows from the whole file."""
    probes: tuple[Task, ...] = ()
    """The further ways in which its tasks are asked."""
    waiver: Waiver | None = None
    waived_tasks: Mapping[str, Waiver] = field(default_factory=dict)
    """The waivers in force on the gates that it takes in, by the names of their tasks."""
    is_undersized: bool = False
    """Whether a limit has cost it all of its thresholds but the alarms: see `gating/undersized.py`."""

    @property
    def is_waived(self) -> bool:
        return bool(self.waiver and not self.waiver.expired)

    @property
    def waivers(self) -> list[Waiver]:
        """Its own waiver, expired or not, and those in force on the gates that it takes in."""
        return list(dict.fromkeys(filter(None, [self.waiver, *self.waived_tasks.values()])))

    @property
    def has_an_alarm(self) -> bool:
        return any(threshold.kind == ALARM for threshold in self.thresholds)

    def key_of(self, task: Task) -> str:
        """The key of one of its tasks among its scores."""
        return task.name if self.is_pooled else task.subset

    def with_limits(self, limit_of: Callable[[Task], int | None]) -> "Gate":
        tasks = (replace(task, settings=replace(task.settings, limit=limit_of(task))) for task in self.tasks)
        return replace(self, tasks=tuple(tasks))

    @property
    def all_tasks(self) -> tuple[Task, ...]:
        return (*self.tasks, *self.probes)

    @property
    def wanted_probes(self) -> set[str]:
        """The probes that a threshold or the setting `measure` asks for."""
        gated = {threshold.figure for threshold in self.thresholds}
        probes = ((name, metric.probe) for name, metric in self.definition.metrics.items() if metric.probe)
        return {probe for name, probe in probes if name in gated or probe in self.settings.measure}

    def with_probes(self, parts: Scores) -> Scores:
        """The scores of its own tasks, with what each probe among `parts` found as a further measure."""
        own = {task.subset: parts[task.subset] for task in self.tasks}
        for task in self.probes:
            if task.probe and task.part in parts:
                own[task.subset] = with_probe(task.probe, own[task.subset], parts[task.part])
        return own

    @property
    def members(self) -> tuple["Gate", ...]:
        """The gates whose data, scores and baselines it is evaluated on: itself, unless it is a pool."""
        return (self,)

    @property
    def min_samples(self) -> int | None:
        return next((int(one.bound) for one in self.thresholds if one.figure == SAMPLES and not one.where), None)

    def accepts_rows(self, rows: Mapping[str, int], task: Task, *, expected: int) -> bool:
        """Whether a task's data is as long as `expected`, or as a `limit` or `min_samples` says that it may be.

        `rows` has the length of the data, by subset. Excluded rows count, whether they are still there or not.
        """
        wanted = (expected, task.settings.limit, task.fewest_rows)
        in_all = sum(rows[own.subset] for own in self.tasks)
        return rows[task.subset] >= min(count for count in wanted if count is not None) or (
            self.fewest_rows is not None and in_all >= self.fewest_rows
        )

    @property
    def has_unlimited_scenes(self) -> bool:
        """Whether its samples only stand for all that could be generated, up to a cap that the user has set."""
        return all(task.benchmark.generated and task.settings.tabletop_scenes for task in self.tasks)

    @property
    def needs_baseline(self) -> bool:
        return any(threshold.needs_baseline for threshold in self.thresholds)

    @property
    def helpers(self) -> set[Helper]:
        """The further models that any of its tasks needs."""
        return {helper for task in self.tasks or (self,) for helper in self.helpers_of(task)}

    def helpers_of(self, task: Task) -> set[Helper]:
        """The further models that a task needs, for its metrics or to read its pictures."""
        needs: dict[Helper, bool] = {"judge": task.is_read_by_a_judge, "clip": task.is_matched_by_clip}
        if own := task.definition.metrics["accuracy"].needs:
            needs[own] = True
        return {helper for helper, needed in needs.items() if needed} | (set() if task.probe else self.metric_helpers)

    def tasks_needing(self, helper: Helper) -> list[Task]:
        return [task for task in self.all_tasks if helper in self.helpers_of(task)]

    @property
    def metric_helpers(self) -> set[Helper]:
        """The further models that accuracy, a threshold or the setting `measure` asks for."""
        metrics, gated = self.definition.metrics, {"accuracy", *(threshold.figure for threshold in self.thresholds)}
        wanted = (one.needs for name, one in metrics.items() if name in gated or one.needs in self.settings.measure)
        return {helper for helper in wanted if helper}

    def without_baseline(self) -> "Gate":
        return replace(self, thresholds=tuple(kept for kept in self.thresholds if not kept.needs_baseline))

    def metrics_in(self, where: Mapping[str, str]) -> Mapping[str, Metric]:
        return self.slice_metrics if where else self.definition.metrics

    @property
    def slice_metrics(self) -> Mapping[str, Metric]:
        """The metrics of a slice. Its accuracy is a plain mean, since it may lack whole terms of a mean of means."""
        metrics = self.definition.metrics
        if self.is_overall:
            return {"accuracy": Metric()}
        return {**metrics, "accuracy": replace(metrics["accuracy"], average=Group())}

    @property
    def is_overall(self) -> bool:
        return self.subset == OVERALL

    @property
    def is_pooled(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class PooledGate(Gate):
    """A gate on the mean accuracy of other gates. It asks nothing of its own, and has no snapshot."""

    pooled_gates: tuple[Gate, ...]
    pooled_definition: Subset

    @property
    def members(self) -> tuple[Gate, ...]:
        return self.pooled_gates

    def with_limits(self, limit_of: Callable[[Task], int | None]) -> Gate:
        members = tuple(member.with_limits(limit_of) for member in self.members)
        return replace(self, pooled_gates=members, tasks=tuple(task for member in members for task in member.tasks))

    @property
    def definition(self) -> Subset:
        return self.pooled_definition

    @property
    def is_pooled(self) -> bool:
        return True

    @property
    def is_fresh(self) -> bool:
        return False


def members_of(gates: Iterable[Gate]) -> list[Gate]:
    """The gates with each pool replaced by its members, each once."""
    return list({member.name: member for gate in gates for member in gate.members}.values())


def every_gate(settings: Settings, *, own: Iterable[Benchmark] = ()) -> Iterator[Gate]:
    """Every gate that a file could name, without thresholds."""
    for benchmark in (*all_benchmarks().values(), *own):
        for subset in benchmark.gates:
            tasks = tuple(Task(benchmark, name, settings=settings) for name in benchmark.subsets_behind(subset))
            yield Gate(benchmark, subset, settings=settings, tasks=tasks)
