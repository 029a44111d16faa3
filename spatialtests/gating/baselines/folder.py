"""The folder of snapshots, and the rules for using and replacing them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Sample, Score
from spatialtests.core.errors import BaselineError, DataError, UsageError
from spatialtests.core.options import MAKE_A_BASELINE, SNAPSHOT_EXTENSION
from spatialtests.core.printable import listed
from spatialtests.core.settings import Settings
from spatialtests.core.transaction import recover
from spatialtests.gating.baselines.same_data import (
    Conditions,
    ModelIdentity,
    SampleData,
    check_same_data,
    prompt_digest,
)
from spatialtests.gating.baselines.same_settings import Difference, differences, why_refused
from spatialtests.gating.baselines.snapshot import (
    DrawnForm,
    NewerSnapshotError,
    Snapshot,
    read_snapshot,
    samples_left_in,
)
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.verdict import why_unscored
from spatialtests.models.backend import Backend
from spatialtests.running.provenance import AskSettings

_NAMED = 3


class PlannedSamples(NamedTuple):
    """What this run is going to ask of one subset or probe."""

    samples: Sequence[Sample]
    ids: Collection[str]
    """The ids of all the rows, those beyond a limit too."""
    how: AskSettings


@dataclass(frozen=True)
class StoredBaseline:
    """A gate's snapshot, read and rescored before any inference. Without one, all fields are empty."""

    snapshot: Snapshot | None = None
    scores: Scores | None = None
    differences: Sequence[Difference] = ()
    """How this run asks differently."""
    why_unusable: str | None = None
    """Why the snapshot cannot be compared with."""
    unchanged: Scores | None = None
    """For an update after the data has changed: its scores on the samples that are still asked as they were."""
    why_partial: str | None = None
    """Why such an update is compared on those samples alone."""

    def regraded(self, grade: Callable[[Scores], Scores]) -> "StoredBaseline":
        """A copy graded by today's judge and encoder, so that a change of those is not taken for the model's."""
        ungraded = self.scores or self.unchanged
        if ungraded is None:
            return self
        graded = grade(ungraded)
        if problem := why_unscored(graded):
            return StoredBaseline(why_unusable=f"the baseline cannot be graded: {problem}")
        return replace(self, scores=graded) if self.scores else replace(self, unchanged=graded)

    def require(self, changed: Collection[str]) -> None:
        """Raise if it cannot be used, or was asked in a way that the user has not declared as `changed`."""
        if self.why_unusable:
            raise BaselineError(self.why_unusable)
        if reason := why_refused(self.differences, changed):
            raise BaselineError(f"the comparison with the baseline is refused, since {reason}")

    def for_comparison(self, gate: Gate, model: ModelIdentity, now: Mapping[str, Conditions]) -> Baseline | None:
        """What the run's scores are compared with, if anything."""
        if self.snapshot is None or self.scores is None:
            return None
        header = self.snapshot.header
        judges = (line for subset, conditions in now.items() for line in header.subsets[subset].other_judge(conditions))
        unlike = tuple(dict.fromkeys([*(difference.text for difference in self.differences), *judges]))
        scores = gate.with_probes(self.scores)
        return Baseline(str(header.model), scores, unlike, model.differs_from(header.model), header.forced)


@dataclass(frozen=True)
class BaselineFolder:
    """The folder of snapshots, and whether this run is to replace them."""

    folder: Path
    updating: bool = False
    forcing: bool = False

    def __post_init__(self) -> None:
        if self.forcing and not self.updating:
            raise UsageError("--force-update stores a run that fails, and so goes with --snapshot-update. Add that.")

    @classmethod
    def of(cls, settings: Settings, *, updating: bool = False, forcing: bool = False) -> Self:
        return cls(settings.baseline or Path("__snapshots__"), updating, forcing)

    def path(self, gate: Gate) -> Path:
        return self.folder / f"{gate.name}.{SNAPSHOT_EXTENSION}"

    def has(self, gate: Gate) -> bool:
        return all(not member.is_fresh and os.path.lexists(self.path(member)) for member in gate.members)

    def recover(self) -> None:
        """Undo an update that was cut off, so that no run is compared with a mix of two models."""
        try:
            recover(self.folder)
        except OSError as cause:
            raise BaselineError(
                f"an update of {self.folder} was cut off, and cannot be undone: {cause.strerror}. Make that folder "
                "writable, or restore it from version control."
            ) from cause

    def check(self, gates: Iterable[Gate]) -> None:
        """Refuse a run that would have nothing to compare with."""
        compared = members_of(gate for gate in gates if gate.needs_baseline)
        if fresh := [gate.name for gate in compared if gate.is_fresh]:
            raise UsageError(
                f"no baseline has the questions of a fresh seed, so {listed(fresh, _NAMED)} cannot be compared with "
                'one. Give a variant with floors alone settings = { tabletop_seed = "fresh" }.'
            )
        if lacking := [gate.name for gate in compared if not self.updating and not self.has(gate)]:
            raise UsageError(
                f"max_drop, max_proven_drop, identical and max_changed need a baseline, and {self.folder} has none "
                f"for {listed(lacking, _NAMED)}. Make one with `{MAKE_A_BASELINE}`, or pass --baseline=DIR."
            )

    def open(
        self, gate: Gate, asked: Mapping[str, PlannedSamples], *, backend: type[Backend], drawn: DrawnForm | None = None
    ) -> StoredBaseline:
        """Read and rescore the gate's snapshot. Raises if the gate cannot go on at all."""
        if not self.has(gate):
            return StoredBaseline()
        snapshot = None
        try:
            snapshot = read_snapshot(self.path(gate), gate.name)
            scores = _rescored(snapshot, gate, asked, drawn)
            stored = StoredBaseline(snapshot, scores, _differences(snapshot, scores, gate, asked, backend))
        except BaselineError as refusal:
            is_newer = isinstance(refusal, NewerSnapshotError)
            if not self.updating:
                fix = "" if is_newer else f" Undo that, or renew it with `{MAKE_A_BASELINE}`."
                stored = StoredBaseline(why_unusable=f"the comparison with the baseline is refused: {refusal}{fix}")
            elif is_newer:
                raise
            else:
                unchanged = _unchanged(snapshot, gate, asked, drawn) if snapshot else None
                count = sum(map(len, (unchanged or {}).values()))
                extent = f"on only the {count} samples that are as they were" if count else "on no sample"
                why = f"this run is compared with the old baseline {extent}, since {refusal}"
                stored = StoredBaseline(snapshot, unchanged=unchanged, why_partial=why)
        if self.updating:
            self._check_nothing_is_lost(gate, snapshot, {part: planned.samples for part, planned in asked.items()})
        if snapshot and not self.forcing:
            _check_no_rows_are_missing(gate, snapshot, asked)
        return stored

    def _check_nothing_is_lost(
        self, gate: Gate, snapshot: Snapshot | None, samples: Mapping[str, Sequence[Sample]]
    ) -> None:
        path = self.path(gate)
        limited = any(task.settings.limit == len(samples[task.subset]) for task in gate.tasks)
        if not limited and all(len(samples[task.subset]) >= task.definition.size for task in gate.tasks):
            return
        size = sum(map(len, samples.values()))
        if snapshot:
            loses = any(len(part) < len(snapshot.lines.get(subset, ())) for subset, part in samples.items())
        else:
            loses = limited or size < samples_left_in(path)
        if loses:
            held = f"has {sum(map(len, snapshot.lines.values()))}" if snapshot else "is damaged, but may have more"
            raise BaselineError(
                f"a partial run does not replace a fuller baseline: it has {size} samples, and {path} {held}. "
                "Run all of the data, pass another --baseline=DIR, or delete that file."
            )


def _check_no_rows_are_missing(gate: Gate, snapshot: Snapshot, asked: Mapping[str, PlannedSamples]) -> None:
    for task in gate.tasks:
        rows, before = len(asked[task.part].ids), len(snapshot.lines.get(task.part, ()))
        if not gate.accepts_rows({part: len(plan.ids) for part, plan in asked.items()}, task, expected=before):
            raise DataError(
                f"{task.name} has {rows} rows, and its baseline has {before}. Restore the data. If rows were removed "
                f"on purpose, set min_samples = {rows} and renew the baseline with `{MAKE_A_BASELINE}`."
            )


def _differences(
    snapshot: Snapshot, scores: Scores, gate: Gate, asked: Mapping[str, PlannedSamples], backend: type[Backend]
) -> list[Difference]:
    found = []
    for task in gate.tasks:
        samples, _, how = asked[task.part]
        prompts = [(snapshot.lines[task.part][sample.id].prompt_hash, prompt_digest(sample)) for sample in samples]
        then, backends = snapshot.header.subsets[task.part], (snapshot.header.model.kind, backend)
        found += differences(then, how, prompts=prompts, backends=backends, scores=scores[task.part])
    return found


def _rescored(snapshot: Snapshot, gate: Gate, asked: Mapping[str, PlannedSamples], drawn: DrawnForm | None) -> Scores:
    samples = {part: planned.samples for part, planned in asked.items()}
    if unprobed := [task for task in gate.probes if task.part not in snapshot.lines]:
        samples = {part: kept for part, kept in samples.items() if all(part != task.part for task in unprobed)}
        compared = (gate.definition.metrics.get(one.figure) for one in gate.thresholds if one.needs_baseline)
        if probes := {metric.probe for metric in compared if metric} & {task.probe for task in unprobed}:
            raise BaselineError(f"the baseline of {gate.name} was made without measure={probes.pop()}.")
    for subset, part in samples.items():
        if subset not in snapshot.lines:
            raise BaselineError(f"the baseline of {gate.name} has no samples of {subset}.")
        check_same_data(
            f"{gate.benchmark.name}/{subset}",
            snapshot.lines[subset],
            {sample.id: SampleData.of(sample) for sample in part},
            conditions=snapshot.header.subsets[subset],
            prompt_version=gate.benchmark.prompt_version,
            in_the_data=set(asked[subset].ids),
        )
    return {subset: [snapshot.rescored(subset, sample, drawn) for sample in part] for subset, part in samples.items()}


def _unchanged(snapshot: Snapshot, gate: Gate, asked: Mapping[str, PlannedSamples], drawn: DrawnForm | None) -> Scores:
    """The baseline's scores, by today's labels, on the samples whose question and images are still the same."""
    scores: dict[str, list[Score]] = {}
    for task in gate.tasks:
        lines = snapshot.lines.get(task.part, {})
        scores[task.part] = []
        for sample in asked[task.part].samples:
            if sample.id in lines and lines[sample.id].asks_as(SampleData.of(sample)):
                with suppress(BaselineError):  # The update is there to renew what cannot be read.
                    scores[task.part].append(snapshot.rescored(task.part, sample, drawn))
    return scores
