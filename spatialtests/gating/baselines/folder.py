"""The folder of snapshots, and the rules for using and replacing them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Sample, Score
from spatialtests.benchmarks.definition import OVERALL
from spatialtests.core.errors import BaselineError, DataError, UsageError
from spatialtests.core.options import MAKE_A_BASELINE, SNAPSHOT_EXTENSION
from spatialtests.core.printable import listed
from spatialtests.core.settings import Settings
from spatialtests.core.transaction import recover
from spatialtests.gating.baselines.matching import CurrentRows, RowMatch, how_to_remove_rows
from spatialtests.gating.baselines.same_data import (
    Conditions,
    ModelIdentity,
    SampleData,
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
from spatialtests.gating.changes import Baseline, RowChanges
from spatialtests.gating.gate import Gate, members_of
from spatialtests.gating.verdict import why_unscored
from spatialtests.models.backend import Backend
from spatialtests.running.provenance import AskSettings
from spatialtests.running.task import Task

_NAMED = 3


class PlannedSamples(NamedTuple):
    """What this run is going to ask of one subset or probe."""

    samples: Sequence[Sample]
    ids: Collection[str]
    """The ids of all the rows, those that are excluded or beyond a limit too."""
    how: AskSettings
    excluded: Collection[str] = ()

    @property
    def rows(self) -> int:
        """The length of the data. An excluded row counts, even one that is gone."""
        return len({*self.ids, *self.excluded})


@dataclass(frozen=True)
class StoredBaseline:
    """A gate's snapshot, read and rescored before any inference. Without one, all fields are empty."""

    snapshot: Snapshot | None = None
    scores: Scores | None = None
    """Its scores by today's labels, on those of the run's samples that it has."""
    differences: Sequence[Difference] = ()
    """How this run asks differently."""
    why_unusable: str | None = None
    """Why the snapshot cannot be compared with."""
    unchanged: Scores | None = None
    """For an update where a comparison would be refused: its scores on the samples that are as they were."""
    why_partial: str | None = None
    """Why such an update is compared on those samples alone."""
    changes: Mapping[str, RowChanges] = field(default_factory=dict)
    reused: Scores | None = None
    """For `--extend-baseline`, in place of `scores`: those that the run takes as its own."""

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
        return Baseline(
            str(header.model), scores, unlike, model.differs_from(header.model), header.forced, self.changes
        )


@dataclass(frozen=True)
class BaselineFolder:
    """The folder of snapshots, and whether this run is to replace them."""

    folder: Path
    updating: bool = False
    forcing: bool = False
    extending: bool = False
    """Whether the update only adds the rows that the snapshots lack."""

    def __post_init__(self) -> None:
        if self.forcing and self.extending:
            raise UsageError("--extend-baseline stores the new rows whatever they score. Leave --force-update out.")
        if self.forcing and not self.updating:
            raise UsageError("--force-update stores a run that fails, and so goes with --snapshot-update. Add that.")

    @classmethod
    def of(cls, settings: Settings, *, updating: bool = False, forcing: bool = False, extending: bool = False) -> Self:
        return cls(settings.baseline or Path("__snapshots__"), updating or extending, forcing, extending)

    def path(self, gate: Task) -> Path:
        return self.folder / f"{gate.name}.{SNAPSHOT_EXTENSION}"

    def has(self, gate: Gate) -> bool:
        return all(not member.is_fresh and os.path.lexists(self.path(member)) for member in gate.members)

    def ids_of(self, task: Task) -> set[str]:
        """The ids that a task's snapshots have or exclude: its own gate's, and that of `overall`."""
        ids: set[str] = set()
        for gate in (task, replace(task, subset=OVERALL)):
            with suppress(BaselineError, KeyError):
                snapshot = read_snapshot(self.path(gate), gate.name)
                ids.update(snapshot.lines[task.part], snapshot.header.subsets[task.part].excluded)
        return ids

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
        gates = list(gates)
        absent = [gate.name for gate in members_of(gates) if not (gate.is_fresh or self.has(gate))]
        if self.extending and absent:
            raise UsageError(
                f"--extend-baseline: {self.folder} has no baseline for {listed(absent, _NAMED)}. Make one with "
                f"`{MAKE_A_BASELINE}`, and choose the gates with -k."
            )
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
        snapshot, matches = None, {}
        try:
            snapshot = read_snapshot(self.path(gate), gate.name)
            matches = {
                task.part: _match(snapshot, task, asked) for task in gate.all_tasks if task.part in snapshot.lines
            }
            stored = self._rescored(snapshot, matches, gate, asked, backend, drawn)
        except BaselineError as refusal:
            is_newer = isinstance(refusal, NewerSnapshotError)
            if not self.updating:
                fix = "" if is_newer else f" Undo that, or renew it with `{MAKE_A_BASELINE}`."
                stored = StoredBaseline(why_unusable=f"the comparison with the baseline is refused: {refusal}{fix}")
            elif is_newer or self.extending:
                raise
            else:
                unchanged = _unchanged(snapshot, matches, gate, asked, drawn) if snapshot else None
                count = sum(map(len, (unchanged or {}).values()))
                extent = f"on only the {count} samples that are as they were" if count else "on no sample"
                why = f"this run is compared with the old baseline {extent}, since {refusal}"
                stored = StoredBaseline(snapshot, unchanged=unchanged, why_partial=why)
        if self.updating:
            self._check_nothing_is_lost(gate, snapshot, asked, may_shrink=not stored.why_partial)
        if snapshot and not self.forcing:
            _check_no_rows_are_missing(gate, snapshot, asked)
        return stored

    def _rescored(
        self,
        snapshot: Snapshot,
        matches: Mapping[str, RowMatch],
        gate: Gate,
        asked: Mapping[str, PlannedSamples],
        backend: type[Backend],
        drawn: DrawnForm | None,
    ) -> StoredBaseline:
        """The snapshot on today's data. Raises if the two cannot be compared."""
        if not self.extending:
            _check_comparable(gate, matches)
        tasks = [task for task in gate.tasks if task.part in matches]
        lengths = _lengths(asked)
        for task in tasks:
            matches[task.part].check_removals(gate, task, lengths)
        scores = {}
        for task in (task for task in gate.all_tasks if task.part in matches):
            # A sample is compared only if the baseline has every reply to it, those of its probes too.
            siblings = [
                matches[one.part] for one in gate.all_tasks if one.subset == task.subset and one.part in matches
            ]
            samples = [one for one in asked[task.part].samples if all(one.id in match.pairs for match in siblings)]
            rows = matches[task.part].pairs
            scores[task.part] = [snapshot.rescored(task.part, one, rows[one.id], drawn) for one in samples]
        for task in tasks:
            stored = {row: line.score for row, line in snapshot.lines[task.part].items()}
            matches[task.part].check_labels(gate, task, scores[task.part], stored)
        found = [one for task in tasks for one in _differences(snapshot, matches, task, scores, asked, backend)]
        if self.extending:
            return StoredBaseline(snapshot, differences=found, reused=scores)
        return StoredBaseline(
            snapshot, scores, found, changes={task.part: matches[task.part].changes for task in tasks}
        )

    def _check_nothing_is_lost(
        self, gate: Gate, snapshot: Snapshot | None, asked: Mapping[str, PlannedSamples], *, may_shrink: bool
    ) -> None:
        """It `may_shrink` where any rows that are gone were removed on purpose."""
        path = self.path(gate)
        limited = any(0 < (task.settings.limit or 0) <= len(asked[task.part].ids) for task in gate.tasks)
        if not limited and (may_shrink or all(asked[task.part].rows >= task.definition.size for task in gate.tasks)):
            return
        size = sum(len(planned.samples) for planned in asked.values())
        if snapshot:
            held = {part: snapshot.lines.get(part, {}).keys() - set(one.excluded) for part, one in asked.items()}
            loses = any(len(planned.samples) < len(held[part]) for part, planned in asked.items())
        else:
            loses = limited or size < samples_left_in(path)
        if loses:
            has = f"has {sum(map(len, snapshot.lines.values()))}" if snapshot else "is damaged, but may have more"
            fix = "Run all of the data, pass another --baseline=DIR, or delete that file."
            if self.extending:
                fix = "Leave --limit and --tier out: only the rows that it lacks are asked."
            raise BaselineError(
                f"a partial run does not replace a fuller baseline: it has {size} samples, and {path} {has}. {fix}"
            )


def _lengths(asked: Mapping[str, PlannedSamples]) -> dict[str, int]:
    return {part: planned.rows for part, planned in asked.items()}


def _match(snapshot: Snapshot, task: Task, asked: Mapping[str, PlannedSamples]) -> RowMatch:
    samples, ids, _, excluded = asked[task.part]
    data = {sample.id: SampleData.of(sample) for sample in samples}
    now = CurrentRows(data, set(ids), task.benchmark.prompt_version, excluded, task.settings.limit)
    return RowMatch(snapshot.lines[task.part], snapshot.header.subsets[task.part], now)


def _check_comparable(gate: Gate, matches: Mapping[str, RowMatch]) -> None:
    compared = (gate.definition.metrics.get(one.figure) for one in gate.thresholds if one.needs_baseline)
    unprobed = {task.probe for task in gate.probes if task.part not in matches}
    if probes := {metric.probe for metric in compared if metric} & unprobed:
        raise BaselineError(f"the baseline of {gate.name} was made without measure={probes.pop()}.")
    if lacking := [task.subset for task in gate.tasks if task.part not in matches]:
        raise BaselineError(f"the baseline of {gate.name} has no samples of {lacking[0]}.")
    for part, match in matches.items():
        match.check_enough_is_left(f"{gate.benchmark.name}/{part}")


def _check_no_rows_are_missing(gate: Gate, snapshot: Snapshot, asked: Mapping[str, PlannedSamples]) -> None:
    lengths = _lengths(asked)
    for task in gate.tasks:
        rows, before = lengths[task.part], len({*snapshot.lines.get(task.part, ()), *asked[task.part].excluded})
        if not gate.accepts_rows(lengths, task, expected=before):
            raise DataError(
                f"{task.name} has {rows} rows, and its baseline has {before}. {how_to_remove_rows(task, rows)}"
            )


def _differences(
    snapshot: Snapshot,
    matches: Mapping[str, RowMatch],
    task: Task,
    scores: Scores,
    asked: Mapping[str, PlannedSamples],
    backend: type[Backend],
) -> list[Difference]:
    samples, _, how, _ = asked[task.part]
    lines, rows = snapshot.lines[task.part], matches[task.part].pairs
    prompts = [(lines[rows[one.id]].prompt_hash, prompt_digest(one)) for one in samples if one.id in rows]
    then, backends = snapshot.header.subsets[task.part], (snapshot.header.model.kind, backend)
    return differences(then, how, prompts=prompts, backends=backends, scores=scores[task.part])


def _unchanged(
    snapshot: Snapshot,
    matches: Mapping[str, RowMatch],
    gate: Gate,
    asked: Mapping[str, PlannedSamples],
    drawn: DrawnForm | None,
) -> Scores:
    """The baseline's scores, by today's labels, on the samples whose question and images are still the same."""
    scores: dict[str, list[Score]] = {}
    for task in gate.tasks:
        rows = matches[task.part].pairs if task.part in matches else {}
        scores[task.part] = []
        for sample in (sample for sample in asked[task.part].samples if sample.id in rows):
            with suppress(BaselineError):  # The update is there to renew what cannot be read.
                scores[task.part].append(snapshot.rescored(task.part, sample, rows[sample.id], drawn))
    return scores
