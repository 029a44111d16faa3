"""A gate: what to measure, under which settings, and what the figures must clear."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from spatialtests.benchmarks import OVERALL, Benchmark, Subset, all_benchmarks
from spatialtests.scoring.metrics import Aid, Metric, Probe
from spatialtests.settings import Settings
from spatialtests.task import Task

SHARES = ("unparsed", "truncated", "refused")
SAMPLES = "samples"
CHANGED, CHANGED_SHARE = CHANGES = ("changed", "changed_share")
"""The samples whose answer is not the baseline's."""

POOLED, SUITE = "pooled", "suite"

Kind = Literal["min", "max", "max_drop", "max_proven_drop"]
ALARM: Kind = "max_proven_drop"
DROPS: tuple[Kind, ...] = ("max_drop", ALARM)


def slice_name(where: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(where.items()))


@dataclass(frozen=True)
class Threshold:
    figure: str
    """A metric, one of `SHARES` or `CHANGES`, or `SAMPLES`."""
    kind: Kind
    bound: float
    where: Mapping[str, str] = field(default_factory=dict)
    from_defaults: bool = False
    confident: bool = False
    """Whether the whole 95% interval must clear the bound."""

    @property
    def needs_baseline(self) -> bool:
        return self.kind in DROPS or self.figure in CHANGES


@dataclass(frozen=True)
class Gate(Task):
    thresholds: tuple[Threshold, ...] = ()
    tasks: tuple[Task, ...] = ()
    alarm_level: float = 0.04
    """How often each of its alarms may go off on an equally good model. It follows from the whole file."""
    probes: tuple[Task, ...] = ()
    """The further ways in which its tasks are asked."""

    @property
    def all_tasks(self) -> tuple[Task, ...]:
        return (*self.tasks, *self.probes)

    @property
    def wanted_probes(self) -> set[Probe]:
        """By a threshold, or by the setting `measure`."""
        gated = {one.figure for one in self.thresholds}
        probes = ((name, one.probe) for name, one in self.definition.metrics.items() if one.probe)
        return {probe for name, probe in probes if name in gated or probe in self.settings.measure}

    @property
    def members(self) -> tuple["Gate", ...]:
        """The gates whose data, scores and baselines it is judged on: itself, unless it is a pool."""
        return (self,)

    @property
    def min_samples(self) -> int | None:
        return next((int(one.bound) for one in self.thresholds if one.figure == SAMPLES and not one.where), None)

    def accepts_rows(self, rows: Mapping[str, int], task: Task, *, expected: int) -> bool:
        """Whether a task's data is as long as `expected`, or as a `limit` or `min_samples` says that it may be.

        `rows` has the length of the data, by subset.
        """
        wanted = (expected, task.settings.limit, task.fewest_rows)
        in_all = sum(rows[one.subset] for one in self.tasks)
        return rows[task.subset] >= min(count for count in wanted if count is not None) or (
            self.min_samples is not None and in_all >= self.min_samples
        )

    @property
    def needs_baseline(self) -> bool:
        return any(threshold.needs_baseline for threshold in self.thresholds)

    @property
    def aids(self) -> set[Aid]:
        """The further models that any of its tasks needs."""
        return {aid for task in self.tasks or (self,) for aid in self.aids_of(task)}

    def aids_of(self, task: Task) -> set[Aid]:
        """For its metrics, or to read its pictures."""
        needs: dict[Aid, bool] = {"judge": task.is_read_by_a_judge, "clip": task.is_matched_by_clip}
        if own := task.definition.metrics["accuracy"].needs:
            needs[own] = True
        return {aid for aid, needed in needs.items() if needed} | (set() if task.probe else self.metric_aids)

    def tasks_needing(self, aid: Aid) -> list[Task]:
        return [task for task in self.all_tasks if aid in self.aids_of(task)]

    @property
    def metric_aids(self) -> set[Aid]:
        """Those that are asked for: by accuracy, by a threshold, or by the setting `measure`."""
        metrics, gated = self.definition.metrics, {"accuracy", *(one.figure for one in self.thresholds)}
        wanted = (one.needs for name, one in metrics.items() if name in gated or one.needs in self.settings.measure)
        return {aid for aid in wanted if aid}

    def without_baseline(self) -> "Gate":
        return replace(self, thresholds=tuple(one for one in self.thresholds if not one.needs_baseline))

    def metrics_in(self, where: Mapping[str, str]) -> Mapping[str, Metric]:
        return self.slice_metrics if where else self.definition.metrics

    @property
    def slice_metrics(self) -> Mapping[str, Metric]:
        """A slice of `overall` pools its samples, since it may lack whole tasks."""
        return {"accuracy": Metric()} if self.is_overall else self.definition.metrics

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
    """Each that a file could name, without thresholds."""
    for benchmark in (*all_benchmarks().values(), *own):
        for subset in benchmark.gates:
            tasks = tuple(Task(benchmark, one, settings=settings) for one in benchmark.subsets_behind(subset))
            yield Gate(benchmark, subset, settings=settings, tasks=tasks)
