"""From a gate's scores to its result: the verdict, what it rests on, the samples' lines, and any new baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from spatialtests.baselines.likeness import Conditions, Subject
from spatialtests.baselines.snapshot import pictures_of, snapshot_text
from spatialtests.drawings import remove_all_but
from spatialtests.gate import Gate
from spatialtests.gating.diagnosis import better_frame
from spatialtests.gating.provenance import provenance_of
from spatialtests.gating.results import GateResult
from spatialtests.gating.verdict import judge
from spatialtests.grading.breakage import breakage
from spatialtests.models import ResolvedModel, facts_of
from spatialtests.planning import Planner
from spatialtests.printable import printable
from spatialtests.probes import folded
from spatialtests.provenance import Provenance
from spatialtests.records import Score
from spatialtests.reporting.gallery import Curator
from spatialtests.reporting.ledger import Ledger
from spatialtests.reporting.samples import extra_keys
from spatialtests.scoring.chance import chance_levels
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Scores
from spatialtests.task import Task

Store = Callable[[Path, str], None]
"""Writes a snapshot's text to its file, or raises OSError."""


@dataclass(frozen=True)
class Concluder:
    model: ResolvedModel
    planner: Planner
    ledger: Ledger
    curator: Curator | None

    @cached_property
    def _subject(self) -> Subject:
        return Subject.model_validate(facts_of(self.model))

    def conclude(self, gate: Gate, parts: Scores, store: Store) -> GateResult:
        """`parts` has the scores of the gate's probes too."""
        used = {task.name: self._provenance(gate, task, parts[task.part]) for task in gate.all_tasks}
        conditions = {task.part: Conditions.of(used[task.name]) for task in gate.all_tasks}
        broken_probes = breakage({task.part: parts[task.part] for task in gate.probes})
        scores = folded(replace(gate, probes=()) if broken_probes else gate, parts)
        baseline = self.planner.baselines.baseline(
            gate, self._subject, {part: conditions[part] for part in scores}, scores
        )
        judged = gate.without_baseline() if self.planner.baselines.updating else gate
        result = judge(judged, scores, total=self._total(gate), baseline=baseline)
        if broken_probes and not breakage(scores):
            result = GateResult(name=gate.name, verdict="error", n=result.n, total=result.total, error=broken_probes)
        result.provenance = {task.name: used[task.name] for task in gate.tasks}
        result.probes = {task.name: used[task.name] for task in gate.probes}
        result.frame_hints = [hint for task in gate.tasks if (hint := better_frame(task.name, scores[task.subset]))]
        if reason := self.planner.baselines.why_passed_over(gate):
            result.warnings.append(printable(f"{gate.name}: {reason}"))
        self._enter_samples(gate, result, {**parts, **scores}, None if result.error else baseline)
        if result.error:
            return result
        result.chance = chance_levels({name: gate.definition.metrics[name] for name in result.metrics}, scores)
        is_stored = self.planner.baselines.updating and not gate.is_fresh
        return self._stored(gate, result, conditions, parts, store) if is_stored else result

    def _stored(
        self, gate: Gate, result: GateResult, conditions: Mapping[str, Conditions], scores: Scores, store: Store
    ) -> GateResult:
        if result.blocks:  # Or a broken model would become what every later one is measured by.
            result.warnings.append(
                f"{gate.name} failed, so it was not stored as the baseline. To accept it anyway, lower its thresholds, "
                "or run `spatialtests calibrate --accept-failed` on this report, and update again."
            )
            return result
        path = self.planner.baselines.path(gate)
        pictures = [picture for part in scores.values() for score in part for picture in score.pictures]
        try:
            for picture in pictures:
                picture.keep_in(pictures_of(path))
            store(path.resolve(), snapshot_text(gate.name, self._subject, conditions, scores))
        except OSError as cause:
            problem = f"cannot write the snapshot {path}: {cause.strerror}. Any earlier one is as it was."
            return GateResult(name=gate.name, verdict="error", error=problem, provenance=result.provenance)
        remove_all_but({picture.name for picture in pictures}, pictures_of(path))
        result.snapshot = str(path)
        if result.baseline and (drop := result.baseline.drops.get("accuracy")) and drop.low > 0:
            result.warnings.append(
                f"{gate.name}: the new baseline scores {drop.value:.3f} less than the one it replaces."
            )
        return result

    def _provenance(self, gate: Gate, task: Task, scores: Sequence[Score]) -> Provenance:
        rows, weights = self.planner.material[task.name].rows, self.planner.poser.depth.weights(task)
        provenance = provenance_of(task, rows, scores, model=self.model, depth_weights=weights)
        return self.planner.graders.sign(provenance, gate, task, scores)

    def _total(self, gate: Gate) -> int:
        """The published size, or the data's if that is more."""
        surplus = (len(self.planner.material[task.name].ids) - task.definition.size for task in gate.tasks)
        return gate.definition.size + sum(max(count, 0) for count in surplus)

    def _enter_samples(self, gate: Gate, result: GateResult, scores: Scores, baseline: Baseline | None) -> None:
        for task in gate.tasks:
            part, before = scores[task.subset], baseline.scores[task.subset] if baseline else None
            labels, extras = self.planner.poser.labels(task), extra_keys(task, part, before)
            self.ledger.enter_samples(task.name, part, labels, extras=extras, for_overall=gate.is_overall)
            if self.curator and (exhibit := self.curator.exhibit(task, result, part, before)):
                self.ledger.enter_exhibit(exhibit)
        for task in gate.probes:
            self.ledger.enter_samples(task.name, scores[task.part], self.planner.poser.labels(task))
