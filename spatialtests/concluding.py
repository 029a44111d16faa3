"""From a gate's scores to its result: the verdict, what it rests on, the samples' lines, and any new snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from spatialtests.baselines.likeness import Conditions, Subject
from spatialtests.baselines.snapshot import snapshot_text
from spatialtests.baselines.update import BaselineUpdate
from spatialtests.gate import ALARM, Gate, Threshold
from spatialtests.gating.diagnosis import better_frame
from spatialtests.gating.pools import pooled_baseline, pooled_scores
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
from spatialtests.scoring.chance import with_chance
from spatialtests.scoring.changes import Baseline
from spatialtests.scoring.metrics import Scores
from spatialtests.task import Task


@dataclass(frozen=True)
class Evidence:
    """All that a gate is judged on. A pool is judged on that of its members."""

    gate: Gate
    scores: Scores
    """By subset, with what the probes found."""
    parts: Scores
    """As they were asked, the probes' own scores too."""
    provenance: dict[str, Provenance]
    """By task name."""
    baseline: Baseline | None
    total: int
    broken_probes: str | None


@dataclass(frozen=True)
class Concluder:
    model: ResolvedModel
    planner: Planner
    ledger: Ledger
    curator: Curator | None
    update: BaselineUpdate

    @cached_property
    def _subject(self) -> Subject:
        return Subject.model_validate(facts_of(self.model))

    def evidence(self, gate: Gate, parts: Scores) -> Evidence:
        """For a gate that is no pool. `parts` has the scores of its probes too."""
        used = {task.name: self._provenance(gate, task, parts[task.part]) for task in gate.all_tasks}
        broken_probes = breakage({task.part: parts[task.part] for task in gate.probes})
        own = folded(replace(gate, probes=()) if broken_probes else gate, parts)
        scores = {subset: with_chance(part) for subset, part in own.items()}
        conditions = {task.part: Conditions.of(used[task.name]) for task in gate.tasks}
        baseline = self.planner.baselines.baseline(gate, self._subject, conditions)
        return Evidence(gate, scores, parts, used, baseline, self._total(gate), broken_probes)

    def conclude(self, gate: Gate, members: Sequence[Evidence]) -> GateResult:
        """`members` has the evidence of each of the gate's members."""
        result = self._of_a_pool(gate, members) if gate.is_pooled else self._of_a_gate(members[0])
        used = {name: provenance for member in members for name, provenance in member.provenance.items()}
        result.provenance = {task.name: used[task.name] for task in gate.tasks}
        result.probes = {task.name: used[task.name] for task in gate.probes}
        for member in members:
            self._enter_samples(gate, member, result)
        return result

    def _of_a_pool(self, pool: Gate, members: Sequence[Evidence]) -> GateResult:
        scores = pooled_scores(pool, [member.scores for member in members])
        baseline = pooled_baseline(pool, [member.baseline for member in members])
        return self._judged(pool, scores, baseline, total=sum(member.total for member in members))

    def _of_a_gate(self, evidence: Evidence) -> GateResult:
        gate, scores = evidence.gate, evidence.scores
        result = self._judged(gate, scores, evidence.baseline, total=evidence.total)
        if evidence.broken_probes and not breakage(scores):
            error = evidence.broken_probes
            result = GateResult(name=gate.name, verdict="error", n=result.n, total=result.total, error=error)
        result.frame_hints = [hint for task in gate.tasks if (hint := better_frame(task.name, scores[task.subset]))]
        if reason := self.planner.baselines.why_passed_over(gate):
            result.warnings.append(printable(f"{gate.name}: {reason}"))
        if self.planner.baselines.updating and not (result.error or gate.is_fresh):
            conditions = {task.part: Conditions.of(evidence.provenance[task.name]) for task in gate.all_tasks}
            pictures = (picture for part in evidence.parts.values() for score in part for picture in score.pictures)
            self.update.stage(gate, snapshot_text(gate.name, self._subject, conditions, evidence.parts), pictures)
        return result

    def _judged(self, gate: Gate, scores: Scores, baseline: Baseline | None, *, total: int) -> GateResult:
        if not self.planner.baselines.updating:
            return judge(gate, scores, total=total, baseline=baseline)
        if baseline is None:
            proven_worse = self._proven_worse_on_unchanged_samples(gate, scores, total=total)
            return proven_worse or judge(gate.without_baseline(), scores, total=total)
        result = judge(gate, scores, total=total, baseline=baseline)
        if result.verdict != "measured" or any(one.kind == ALARM and not one.where for one in gate.thresholds):
            return result
        # No threshold guards this baseline, and a model that is proven worse must not take its place unasked.
        guarded = replace(gate, thresholds=(*gate.thresholds, Threshold("accuracy", ALARM, 0)))
        return judge(guarded, scores, total=total, baseline=baseline)

    def _proven_worse_on_unchanged_samples(self, gate: Gate, scores: Scores, *, total: int) -> GateResult | None:
        """One new row must not let a worse model become the baseline."""
        baseline = self.planner.baselines.on_unchanged_samples(gate)
        if baseline is None:
            return None
        ids = {subset: {score.sample.id for score in part} for subset, part in baseline.scores.items()}
        shared = {subset: [one for one in part if one.sample.id in ids[subset]] for subset, part in scores.items()}
        if not all(shared.values()):
            return None
        alarms = tuple(one for one in gate.thresholds if one.kind == ALARM and not one.where)
        guarded = replace(gate, thresholds=alarms or (Threshold("accuracy", ALARM, 0),))
        result = judge(guarded, shared, total=total, baseline=baseline)
        return result if result.verdict == "fail" else None

    def _provenance(self, gate: Gate, task: Task, scores: Sequence[Score]) -> Provenance:
        rows, weights = self.planner.material[task.name].rows, self.planner.poser.depth.weights(task)
        provenance = provenance_of(task, rows, scores, model=self.model, depth_weights=weights)
        return self.planner.graders.sign(provenance, gate, task, scores)

    def _total(self, gate: Gate) -> int:
        """The published size, or the data's if that is more."""
        surplus = (len(self.planner.material[task.name].ids) - task.definition.size for task in gate.tasks)
        return gate.definition.size + sum(max(count, 0) for count in surplus)

    def _enter_samples(self, gate: Gate, member: Evidence, result: GateResult) -> None:
        baseline = None if result.error else member.baseline
        for task in member.gate.tasks:
            part, before = member.scores[task.subset], baseline.scores[task.subset] if baseline else None
            labels, extras = self.planner.poser.labels(task), extra_keys(task, part, before)
            self.ledger.enter_samples(task.name, part, labels, extras=extras, of_own_gate=task.name == gate.name)
            if self.curator and (exhibit := self.curator.exhibit(task, result, part, before)):
                self.ledger.enter_exhibit(exhibit)
        for task in gate.probes:
            self.ledger.enter_samples(task.name, member.parts[task.part], self.planner.poser.labels(task))
