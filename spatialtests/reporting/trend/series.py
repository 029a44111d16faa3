"""Turns many reports into a series of scores for each gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal

from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.gating.results import Estimate, GateResult
from spatialtests.reporting.report import Report
from spatialtests.reporting.trend.unlike import Unlike, unlike

Axis = Literal["step", "date", "given"]

NOT_RUN = "not run"


@dataclass(frozen=True)
class PastRun:
    """One report, and where it stands in time."""

    folder: Path
    report: Report
    model: ModelIdentity
    finished: datetime
    step: int | None

    def label(self, axis: Axis) -> str:
        if axis == "step":
            return f"step {self.step}"
        return f"{self.finished:%Y-%m-%d %H:%M}" if axis == "date" else str(self.folder)


@dataclass(frozen=True)
class Entry:
    """One gate in one run."""

    run: PastRun
    result: GateResult | None
    """None if the run did not have the gate."""
    group: int = 0
    """Entries of one group were asked alike, on the same data."""
    differences: Sequence[Unlike] = ()
    """How it differs from the usual runs."""

    @property
    def verdict(self) -> str:
        return self.result.verdict if self.result else NOT_RUN

    @property
    def blocks(self) -> bool:
        return bool(self.result and self.result.blocks)

    @property
    def score(self) -> Estimate | None:
        return self.result.metrics.get(self.result.main) if self.result else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A run that stopped early has none."""
        return (self.score.low, self.score.high) if self.result and self.score and not self.result.stopped else None

    @property
    def baseline(self) -> float | None:
        before = self.result.baseline.metrics.get(self.result.main) if self.result and self.result.baseline else None
        return before.value if before else None

    @property
    def threshold(self) -> float | None:
        """The floor or the ceiling on its score."""
        checks = (one for one in self.result.checks if one.figure == self.result.main) if self.result else ()
        return next((check.bound for check in checks if not (check.where or check.paired)), None)

    @property
    def chance(self) -> float | None:
        return self.result.chance.get(self.result.main) if self.result else None

    @property
    def is_partial(self) -> bool:
        return bool(self.result and self.score and self.result.partial)

    @property
    def marks(self) -> list[str]:
        """Why its score is missing, or must be read with care."""
        if self.result is None:
            return [NOT_RUN]
        if self.result.error:
            return [f"error: {self.result.error}"]
        exemptions = [
            *(f"waived: {one.gate} until {one.until}, {one.reason}" for one in self.result.waivers if not one.expired),
            *(f"excluded: {sample}, {reason}" for sample, reason in self.result.excluded.items()),
            *(["undersized: only its alarms were checked"] if self.result.undersized else []),
        ]
        return [*filter(None, [self.result.partial]), *exemptions, *map(str, self.differences)]


@dataclass(frozen=True)
class Series:
    """One gate in every run."""

    gate: str
    entries: Sequence[Entry]

    @property
    def metric(self) -> str:
        return next((one.result.main for one in self.scored if one.result and not one.differences), "accuracy")

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.score]

    @property
    def first_break(self) -> Entry | None:
        """The first that blocks after one that does not. Failing that, the first that blocks."""
        decided = [entry for entry in self.scored if entry.verdict != "unsettled"]
        breaks = (entry for before, entry in pairwise(decided) if entry.blocks and not before.blocks)
        return next(breaks, None) or next((entry for entry in decided if entry.blocks), None)

    @property
    def blocks_at_first(self) -> bool:
        return bool(self.scored) and self.scored[0].blocks


def in_order(runs: Sequence[PastRun], axis: Axis) -> list[PastRun]:
    if axis == "given":
        return list(runs)
    return sorted(runs, key=lambda run: (run.step or 0) if axis == "step" else run.finished.timestamp())


def series_of(runs: Sequence[PastRun]) -> list[Series]:
    """A series for each gate that any run has. Those that break come first."""
    gates = dict.fromkeys(name for run in runs for name in run.report.gates)
    found = (Series(gate, _compared([Entry(run, run.report.gates.get(gate)) for run in runs])) for gate in gates)
    return sorted(found, key=lambda series: series.first_break is None)


def _compared(entries: Sequence[Entry]) -> list[Entry]:
    """The entries with their groups, and with what sets each apart from the group that has the most full runs."""
    groups: list[list[int]] = []
    for place in (place for place, entry in enumerate(entries) if entry.score):
        group = next((one for one in groups if not _differences(entries[one[0]], entries[place])), None)
        if group is None:
            groups.append(group := [])
        group.append(place)
    compared = list(entries)
    groups.sort(key=lambda group: (sum(not entries[place].is_partial for place in group), len(group)), reverse=True)
    for number, group in enumerate(groups[1:], start=1):
        for place in group:
            found = _differences(entries[groups[0][0]], entries[place])
            compared[place] = replace(entries[place], group=number, differences=found)
    return compared


def _differences(usual: Entry, entry: Entry) -> list[Unlike]:
    assert usual.result
    assert entry.result
    return unlike(usual.result, entry.result, backends=(usual.run.model.kind, entry.run.model.kind))
