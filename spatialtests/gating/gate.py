"""A gate: what to measure, under which settings, and what the figures must clear."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from spatialtests.benchmarks import OVERALL, Benchmark, Source, Subset
from spatialtests.scoring.metrics import Metric
from spatialtests.settings import Settings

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
class Task:
    """A subset under some settings. A gate has one; an `overall` gate has several."""

    benchmark: Benchmark
    subset: str
    variant: str = ""
    settings: Settings = field(default_factory=Settings)

    @property
    def label(self) -> str:
        return f"{self.subset}@{self.variant}" if self.variant else self.subset

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}/{self.label}"

    @property
    def source(self) -> Source:
        return Source(self.settings.data.get(self.benchmark.name), self.settings.tabletop_seed)

    @property
    def max_new_tokens(self) -> int:
        return self.settings.max_new_tokens or self.benchmark.max_new_tokens


@dataclass(frozen=True)
class Gate(Task):
    thresholds: tuple[Threshold, ...] = ()
    tasks: tuple[Task, ...] = ()

    @property
    def definition(self) -> Subset:
        return self.benchmark.gates[self.subset]

    @property
    def slice_metrics(self) -> Mapping[str, Metric]:
        """A slice of `overall` pools its samples, since it may lack whole tasks."""
        return {"accuracy": Metric()} if self.is_overall else self.definition.metrics

    @property
    def is_overall(self) -> bool:
        return self.subset == OVERALL
