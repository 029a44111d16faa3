"""The folder of snapshots, and the rules for using and replacing them."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from spatialtests.baselines.likeness import Conditions, Facts, Subject, check_same_data, other_prompts, prompt_digest
from spatialtests.baselines.snapshot import DrawnForm, NewerFormatError, Snapshot, read_snapshot, samples_left_in
from spatialtests.errors import BaselineError, UsageError
from spatialtests.gate import Gate
from spatialtests.grading.breakage import breakage
from spatialtests.options import SNAPSHOT_EXTENSION
from spatialtests.printable import listed
from spatialtests.probes import folded
from spatialtests.records import Sample
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Scores

MAKE_ONE = "pytest --model=ACCEPTED_MODEL --snapshot-update"
_NAMED = 3


class BaselineFolder:
    def __init__(self, folder: Path | None, *, updating: bool = False) -> None:
        self._folder, self.updating = folder or Path("__snapshots__"), updating
        self._opened: dict[str, tuple[Snapshot, Scores]] = {}
        self._passed_over: dict[str, str] = {}

    def path(self, gate: Gate) -> Path:
        return self._folder / f"{gate.name}.{SNAPSHOT_EXTENSION}"

    def has(self, gate: Gate) -> bool:
        return not gate.is_fresh and os.path.lexists(self.path(gate))

    def check(self, gates: Iterable[Gate]) -> None:
        """Refuse a run that would have nothing to compare with."""
        gates = list(gates)
        if fresh := [gate.name for gate in gates if gate.is_fresh and gate.needs_baseline]:
            raise UsageError(
                f"no baseline has the questions of a fresh seed, so {listed(fresh, _NAMED)} cannot have max_drop, "
                'identical or max_changed. Give a variant with floors alone settings = { tabletop_seed = "fresh" }.'
            )
        lacking = [gate.name for gate in gates if gate.needs_baseline and not self.updating and not self.has(gate)]
        if lacking:
            raise UsageError(
                f"max_drop, identical and max_changed need a baseline, and {self._folder} has none for "
                f"{listed(lacking, _NAMED)}. Make one with `{MAKE_ONE}`, or pass --baseline=DIR."
            )

    def open(
        self,
        gate: Gate,
        samples: Mapping[str, Sequence[Sample]],
        ids: Mapping[str, Collection[str]],
        drawn: DrawnForm | None = None,
    ) -> None:
        """Before any inference, raise if the gate cannot go on. `ids` also has what a limit left out of `samples`."""
        if not self.has(gate):
            return
        snapshot, refusal = None, None
        try:
            snapshot = read_snapshot(self.path(gate), gate.name)
            self._opened[gate.name] = snapshot, _rescored(snapshot, gate, samples, ids, drawn)
        except BaselineError as error:
            refusal = error
        if self.updating:
            if isinstance(refusal, NewerFormatError):
                raise refusal
            self._check_nothing_is_lost(gate, snapshot, samples)
        elif refusal:
            fix = "" if isinstance(refusal, NewerFormatError) else f" Undo that, or renew it with `{MAKE_ONE}`."
            self._passed_over[gate.name] = f"the comparison with the baseline is refused: {refusal}{fix}"
            if gate.needs_baseline:
                raise BaselineError(self._passed_over[gate.name])

    def why_passed_over(self, gate: Gate) -> str | None:
        return self._passed_over.get(gate.name)

    def rescored(self, gate: Gate) -> Scores | None:
        return self._opened[gate.name][1] if gate.name in self._opened else None

    def regrade(self, gate: Gate, grade: Callable[[Scores], Scores]) -> None:
        """By today's judge and encoder, so that a change of those does not look like a change in the model."""
        if gate.name not in self._opened:
            return
        snapshot, before = self._opened.pop(gate.name)
        if problem := breakage(graded := grade(before)):
            self._passed_over[gate.name] = f"the baseline cannot be graded: {problem}"
            if gate.needs_baseline and not self.updating:
                raise BaselineError(self._passed_over[gate.name])
        else:
            self._opened[gate.name] = snapshot, graded

    def baseline(self, gate: Gate, model: Subject, now: Mapping[str, Conditions], scores: Scores) -> Baseline | None:
        """What the run's `scores` are compared with, if anything."""
        if gate.name not in self._opened:
            return None
        snapshot, before = self._opened[gate.name]
        header, samples = snapshot.header, [(subset, one.sample) for subset, part in scores.items() for one in part]
        prompts = [snapshot.lines[subset][sample.id].prompt_hash for subset, sample in samples]
        unlike = [
            *other_prompts(prompts, [prompt_digest(sample) for _, sample in samples]),
            *(line for subset, conditions in now.items() for line in header.subsets[subset].unlike(conditions)),
        ]
        before = folded(gate, before)
        return Baseline(str(header.model), before, tuple(dict.fromkeys(unlike)), model.differs_from(header.model))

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


def _rescored(
    snapshot: Snapshot,
    gate: Gate,
    samples: Mapping[str, Sequence[Sample]],
    ids: Mapping[str, Collection[str]],
    drawn: DrawnForm | None,
) -> Scores:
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
            in_the_data=ids[subset],
        )
    return {subset: [snapshot.rescored(subset, one, drawn) for one in part] for subset, part in samples.items()}
