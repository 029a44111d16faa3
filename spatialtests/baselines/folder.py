"""The folder of snapshots, and the rules for using and replacing them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spatialtests.baselines.asking import Difference, differences, why_refused
from spatialtests.baselines.likeness import Conditions, Facts, Subject, check_same_data, prompt_digest
from spatialtests.baselines.snapshot import DrawnForm, NewerFormatError, Snapshot, read_snapshot, samples_left_in
from spatialtests.errors import BaselineError, DataError, UsageError
from spatialtests.gate import Gate, members_of
from spatialtests.grading.breakage import breakage
from spatialtests.options import MAKE_A_BASELINE, SNAPSHOT_EXTENSION
from spatialtests.printable import listed
from spatialtests.probes import folded
from spatialtests.provenance import Asking
from spatialtests.records import Sample
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Scores
from spatialtests.transaction import recover

_NAMED = 3


class Asked(NamedTuple):
    """What this run is going to ask of one subset or probe."""

    samples: Sequence[Sample]
    ids: Collection[str]
    """Of all the rows, those beyond a limit too."""
    how: Asking


class _Opened(NamedTuple):
    snapshot: Snapshot
    scores: Scores
    differences: list[Difference]
    is_whole: bool = True
    """False for an update after the data has changed: `scores` then has only the samples that are asked as before."""


class BaselineFolder:
    def __init__(self, folder: Path | None, *, updating: bool = False, forcing: bool = False) -> None:
        if forcing and not updating:
            raise UsageError("--force-update stores a run that fails, and so goes with --snapshot-update. Add that.")
        self.folder, self.updating, self.forcing = folder or Path("__snapshots__"), updating, forcing
        self._opened: dict[str, _Opened] = {}
        self._passed_over: dict[str, str] = {}

    def path(self, gate: Gate) -> Path:
        return self.folder / f"{gate.name}.{SNAPSHOT_EXTENSION}"

    def has(self, gate: Gate) -> bool:
        return all(not member.is_fresh and os.path.lexists(self.path(member)) for member in gate.members)

    def recover(self) -> None:
        """Undo an update that was cut off, so that no run is judged against a mix of two models."""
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

    def open(self, gate: Gate, asked: Mapping[str, Asked], *, backend: str, drawn: DrawnForm | None = None) -> None:
        """Read and rescore the gate's snapshot, before any inference. Raises if the gate cannot go on at all."""
        if not self.has(gate):
            return
        snapshot, refusal = None, None
        try:
            snapshot = read_snapshot(self.path(gate), gate.name)
            scores = _rescored(snapshot, gate, asked, drawn)
            self._opened[gate.name] = _Opened(snapshot, scores, _differences(snapshot, gate, asked, backend))
        except BaselineError as error:
            refusal = error
        if self.updating:
            if isinstance(refusal, NewerFormatError):
                raise refusal
            self._check_nothing_is_lost(gate, snapshot, {part: one.samples for part, one in asked.items()})
            if snapshot and refusal:
                self._opened[gate.name] = _Opened(snapshot, _unchanged(snapshot, gate, asked, drawn), [], False)
        elif refusal:
            fix = "" if isinstance(refusal, NewerFormatError) else f" Undo that, or renew it with `{MAKE_A_BASELINE}`."
            self._passed_over[gate.name] = f"the comparison with the baseline is refused: {refusal}{fix}"
        if snapshot and not self.forcing:
            _check_no_rows_are_missing(gate, snapshot, asked)

    def require(self, gate: Gate) -> None:
        """Raise if the gate has thresholds against a baseline that cannot be used, or that was asked otherwise.

        An update renews such a baseline. Where it was only asked otherwise, the update is still judged against it.
        """
        for member in gate.members if gate.needs_baseline and not self.updating else ():
            if reason := self._passed_over.get(member.name):
                raise BaselineError(reason)
            if reason := why_refused(self._opened[member.name].differences, member.settings.changed):
                raise BaselineError(f"the comparison with the baseline is refused, since {reason}")

    def is_open(self, gate: Gate) -> bool:
        """Whether the gate is going to be compared with a baseline."""
        return all(member.name in self._opened and self._opened[member.name].is_whole for member in gate.members)

    def why_passed_over(self, gate: Gate) -> str | None:
        return self._passed_over.get(gate.name)

    def rescored(self, gate: Gate) -> Scores | None:
        return self._opened[gate.name].scores if gate.name in self._opened else None

    def regrade(self, gate: Gate, grade: Callable[[Scores], Scores]) -> None:
        """By today's judge and encoder, so that a change of those does not look like a change in the model."""
        if gate.name not in self._opened:
            return
        opened = self._opened.pop(gate.name)
        if problem := breakage(graded := grade(opened.scores)):
            self._passed_over[gate.name] = f"the baseline cannot be graded: {problem}"
        else:
            self._opened[gate.name] = opened._replace(scores=graded)

    def baseline(self, gate: Gate, model: Subject, now: Mapping[str, Conditions]) -> Baseline | None:
        """What the run's scores are compared with, if anything."""
        if not self.is_open(gate):
            return None
        snapshot, before, found, _ = self._opened[gate.name]
        header = snapshot.header
        judges = (line for subset, conditions in now.items() for line in header.subsets[subset].other_judge(conditions))
        unlike = tuple(dict.fromkeys([*(difference.text for difference in found), *judges]))
        return Baseline(
            str(header.model), folded(gate, before), unlike, model.differs_from(header.model), header.forced
        )

    def on_unchanged_samples(self, gate: Gate) -> Baseline | None:
        """What an update is compared with where the data has changed since the baseline."""
        opened = self._opened.get(gate.name)
        return Baseline(str(opened.snapshot.header.model), opened.scores) if opened and not opened.is_whole else None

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


def _check_no_rows_are_missing(gate: Gate, snapshot: Snapshot, asked: Mapping[str, Asked]) -> None:
    for task in gate.tasks:
        rows, before = len(asked[task.part].ids), len(snapshot.lines.get(task.part, ()))
        if not gate.accepts_rows({part: len(one.ids) for part, one in asked.items()}, task, expected=before):
            raise DataError(
                f"{task.name} has {rows} rows, and its baseline has {before}. Restore the data. If rows were removed "
                f"on purpose, set min_samples = {rows} and renew the baseline with `{MAKE_A_BASELINE}`."
            )


def _differences(snapshot: Snapshot, gate: Gate, asked: Mapping[str, Asked], backend: str) -> list[Difference]:
    found = []
    for task in gate.tasks:
        samples, _, how = asked[task.part]
        prompts = [(snapshot.lines[task.part][one.id].prompt_hash, prompt_digest(one)) for one in samples]
        backends = snapshot.header.model.backend, backend
        found += differences(snapshot.header.subsets[task.part], how, prompts=prompts, backends=backends)
    return found


def _rescored(snapshot: Snapshot, gate: Gate, asked: Mapping[str, Asked], drawn: DrawnForm | None) -> Scores:
    samples = {part: one.samples for part, one in asked.items()}
    if unprobed := [task for task in gate.probes if task.part not in snapshot.lines]:
        samples = {part: one for part, one in samples.items() if all(part != task.part for task in unprobed)}
        compared = (gate.definition.metrics.get(one.figure) for one in gate.thresholds if one.needs_baseline)
        if probes := {metric.probe for metric in compared if metric} & {task.probe for task in unprobed}:
            raise BaselineError(f"the baseline of {gate.name} was made without measure={probes.pop()}.")
    for subset, part in samples.items():
        if subset not in snapshot.lines:
            raise BaselineError(f"the baseline of {gate.name} has no samples of {subset}.")
        check_same_data(
            f"{gate.benchmark.name}/{subset}",
            snapshot.lines[subset],
            {sample.id: Facts.of(sample) for sample in part},
            conditions=snapshot.header.subsets[subset],
            prompt_version=gate.benchmark.prompt_version,
            in_the_data=asked[subset].ids,
        )
    return {subset: [snapshot.rescored(subset, one, drawn) for one in part] for subset, part in samples.items()}


def _unchanged(snapshot: Snapshot, gate: Gate, asked: Mapping[str, Asked], drawn: DrawnForm | None) -> Scores:
    """The baseline's scores, by today's labels, on the samples whose question and images are still the same."""
    scores = {}
    for task in gate.tasks:
        lines = snapshot.lines.get(task.part, {})
        same = (one for one in asked[task.part].samples if one.id in lines and lines[one.id].asks_as(Facts.of(one)))
        scores[task.part] = [snapshot.rescored(task.part, one, drawn) for one in same]
    return scores
