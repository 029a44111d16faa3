"""A gate: what to measure, under which settings, and what the figures must clear."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from spatialtests.benchmarks import OVERALL
from spatialtests.running.task import Task
from spatialtests.scoring.metrics import Metric

SHARES = ("unparsed", "truncated", "refused")
SAMPLES = "samples"


def slice_name(where: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(where.items()))


@dataclass(frozen=True)
class Threshold:
    figure: str
    """A metric, one of `SHARES`, or `SAMPLES`."""
    kind: Literal["min", "max"]
    bound: float
    where: Mapping[str, str] = field(default_factory=dict)
    from_defaults: bool = False

    @property
    def can_pass_a_gate(self) -> bool:
        """A default or a sample count can fail a gate, but alone it says too little to pass one."""
        return not self.from_defaults and self.figure != SAMPLES


@dataclass(frozen=True)
class Gate(Task):
    thresholds: tuple[Threshold, ...] = ()
    tasks: tuple[Task, ...] = ()

    @property
    def slice_metrics(self) -> Mapping[str, Metric]:
        """A slice of `overall` pools its samples, since it may lack whole tasks."""
        return {"accuracy": Metric()} if self.is_overall else self.definition.metrics

    @property
    def is_overall(self) -> bool:
        return self.subset == OVERALL
