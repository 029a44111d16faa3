"""From a gate's scores to its result: the verdict, and all that it rests on. Nothing is asked or written here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Self

from spatialtests.answers.metrics import Scores
from spatialtests.answers.places.diagnosis import better_frame
from spatialtests.core.printable import printable
from spatialtests.engine.plan import RunPlan, require_baselines
from spatialtests.engine.run import GateScores
from spatialtests.gating.baselines.same_data import BaselineProvenance, Conditions, ModelIdentity
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import Gate
from spatialtests.gating.pools import pooled_baseline, pooled_scores
from spatialtests.gating.results import GateResult
from spatialtests.gating.verdict import evaluate, evaluate_update, why_unscored
from spatialtests.gating.waivers import with_waivers
from spatialtests.gating.wrong_frame import blocked_if_misread


@dataclass(frozen=True)
class Evidence:
    """A gate's scores as its thresholds see them, beside the baseline's."""

    gate_scores: GateScores
    scores: Scores
    """By subset, with chance and with what the probes found."""
    baseline: Baseline | None
    probe_error: str | None

    @property
    def baseline_in_part(self) -> Baseline:
        """The baseline on those samples that are still asked as they were, which may be none."""
        stored = self.gate_scores.baseline
        model = str(stored.snapshot.header.model) if stored.snapshot else ""
        return Baseline(model, stored.unchanged or {subset: [] for subset in self.scores})

    @classmethod
    def of(cls, plan: RunPlan, gate_scores: GateScores) -> Self:
        gate, parts = gate_scores.gate, gate_scores.parts
        probe_error = why_unscored({task.part: parts[task.part] for task in gate.probes})
        own = (replace(gate, probes=()) if probe_error else gate).with_probes(parts)
        conditions = {task.part: Conditions.of(gate_scores.provenance[task.name]) for task in gate.tasks}
        baseline = gate_scores.baseline.for_comparison(gate, ModelIdentity(**plan.setup.model.facts), conditions)
        return cls(gate_scores, own, baseline, probe_error)


def samples_in(plan: RunPlan, gate: Gate) -> int:
    """How many samples the gate has in a full run."""
    data = [(task.definition.size, plan.data[task.name].planned) for task in gate.tasks]
    beyond_the_published = sum(max(planned.rows - size, 0) - len(planned.excluded) for size, planned in data)
    return sum(member.definition.size for member in gate.members) + beyond_the_published


def conclude(plan: RunPlan, gate: Gate, members: Sequence[Evidence]) -> GateResult:
    """The gate's result. `members` has the evidence of each of its members: itself, unless it is a pool."""
    require_baselines(plan.setup, gate, [member.gate_scores.baseline for member in members])
    scores, baseline = members[0].scores, members[0].baseline
    in_part: Baseline | None = members[0].baseline_in_part
    if gate.is_pooled:
        scores = pooled_scores(gate, [member.scores for member in members])
        baseline = pooled_baseline(gate, [member.baseline for member in members])
        in_part = pooled_baseline(gate, [member.baseline or member.baseline_in_part for member in members])
    rule = partial(evaluate_update, in_part=in_part) if plan.setup.baselines.updating else evaluate
    decide = partial(rule, total=samples_in(plan, gate), baseline=baseline, excluded=plan.places_of_excluded(gate))
    result = decide(gate, scores)
    if not gate.is_pooled:
        result = _with_remarks(result, gate, members[0])
    used = {name: provenance for member in members for name, provenance in member.gate_scores.provenance.items()}
    own, probes = ({task.name: used[task.name] for task in tasks} for tasks in (gate.tasks, gate.probes))
    parts = ((task.name, one.scores[task.subset]) for one in members for task in one.gate_scores.gate.tasks)
    hints = list(filter(None, starmap(better_frame, parts)))
    if result.baseline:
        compared = result.baseline.model_copy(update={"provenance": _provenance_of_baselines(members)})
        result = result.model_copy(update={"baseline": compared})
    result = result.model_copy(update={"provenance": own, "probes": probes, "frame_hints": hints})
    result = blocked_if_misread(result, updating=plan.setup.baselines.updating)
    return with_waivers(result, gate, scores, baseline, decide)


def _provenance_of_baselines(members: Sequence[Evidence]) -> dict[str, BaselineProvenance]:
    found: dict[str, BaselineProvenance] = {}
    for member in members:
        if snapshot := member.gate_scores.baseline.snapshot:
            tasks = (task for task in member.gate_scores.gate.tasks if task.part in snapshot.header.subsets)
            found |= {task.name: snapshot.header.provenance_of(task.part) for task in tasks}
    return found


def _with_remarks(result: GateResult, gate: Gate, evidence: Evidence) -> GateResult:
    """The result with what only a gate that is no pool has: a probe's error, or a baseline's fault."""
    if evidence.probe_error and not why_unscored(evidence.scores):
        result = GateResult.of_error(gate.name, evidence.probe_error, n=result.n, total=result.total)
    stored = evidence.gate_scores.baseline
    remarks = filter(None, [stored.why_unusable, stored.why_partial])
    return result.with_warnings(printable(f"{gate.name}: {remark}") for remark in remarks)
