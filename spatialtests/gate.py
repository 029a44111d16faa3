"""A gate: what to measure, under which settings, and what the figures must clear."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from spatialtests.benchmarks import OVERALL, Benchmark, all_benchmarks
from spatialtests.scoring.metrics import Aid, Metric, Probe
from spatialtests.settings import Settings
from spatialtests.task import Task

SHARES = ("unparsed", "truncated", "refused")
SAMPLES = "samples"
CHANGED, CHANGED_SHARE = CHANGES = ("changed", "changed_share")
"""The samples whose answer is not the baseline's."""

Kind = Literal["min", "max", "max_drop"]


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
        return self.kind == "max_drop" or self.figure in CHANGES

    @property
    def can_pass_a_gate(self) -> bool:
        """A default budget or a sample count can fail a gate, but alone it says too little to pass one."""
        return self.needs_baseline or (not self.from_defaults and self.figure != SAMPLES)


@dataclass(frozen=True)
class Gate(Task):
    thresholds: tuple[Threshold, ...] = ()
    tasks: tuple[Task, ...] = ()
    paired_tests: int = 1
    """How many `max_drop` thresholds the whole file has."""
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
    def alarm_level(self) -> float:
        """Bonferroni's equal share of the false-alarm rate. Holm's would make a verdict depend on the other gates."""
        return self.settings.false_alarm_rate / self.paired_tests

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


def every_gate(settings: Settings, *, own: Iterable[Benchmark] = ()) -> Iterator[Gate]:
    """Each that a file could name, without thresholds."""
    for benchmark in (*all_benchmarks().values(), *own):
        for subset in benchmark.gates:
            tasks = tuple(Task(benchmark, one, settings=settings) for one in benchmark.subsets_behind(subset))
            yield Gate(benchmark, subset, settings=settings, tasks=tasks)
