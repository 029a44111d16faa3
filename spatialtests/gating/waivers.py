"""Waivers: a known failure does not block, passes nothing, and hides no other failure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import fsum

from spatialtests.answers.metrics import Group, Metric, Scores
from spatialtests.answers.sample import Score
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import DROPS, SAMPLES, SUITE, Gate, Threshold
from spatialtests.gating.results import GateResult
from spatialtests.gating.wrong_frame import blocked_if_misread

Evaluate = Callable[[Gate, Scores], GateResult]


def with_waived_tasks(gate: Gate, in_the_file: Iterable[Gate]) -> Gate:
    """The gate, knowing which of its tasks a narrower gate's waiver covers."""
    narrower = (other for other in in_the_file if other.is_waived and _breadth(other) < _breadth(gate))
    waivers = {task.name: other.waiver for other in narrower for task in other.tasks if other.waiver}
    return replace(gate, waived_tasks={task.name: waivers[task.name] for task in gate.tasks if task.name in waivers})


def _breadth(gate: Gate) -> tuple[bool, bool, bool]:
    return gate.benchmark.name == SUITE, gate.is_pooled, gate.is_overall


def with_waivers(
    result: GateResult, gate: Gate, scores: Scores, baseline: Baseline | None, evaluate: Evaluate
) -> GateResult:
    """The result with its waivers, and with the verdict `waived` if they cover all that makes it block."""
    is_covered = result.blocks and (
        gate.is_waived or _blocks_only_where_waived(result, gate, scores, baseline, evaluate)
    )
    return result.model_copy(update={"waivers": gate.waivers, "verdict": "waived" if is_covered else result.verdict})


def known_to_fail(results: Mapping[str, GateResult], gates: Mapping[str, Gate]) -> set[str]:
    """The names of the tasks whose failure a waiver has let through. They must not become the standard."""
    waived = (gates[name] for name, result in results.items() if result.verdict == "waived" and name in gates)
    return {task.name for gate in waived for task in gate.tasks if gate.is_waived or task.name in gate.waived_tasks}


def _blocks_only_where_waived(
    result: GateResult, gate: Gate, scores: Scores, baseline: Baseline | None, evaluate: Evaluate
) -> bool:
    """Whether the gate would not block, had the model done just as the baseline did on the tasks that are waived.

    Leaving those out would not do: a floor is for the mean of all, and the rest may score more or less than that.
    """
    waived = {gate.key_of(task) for task in gate.tasks if task.name in gate.waived_tasks}
    if len(waived) == len(gate.tasks):
        return True
    if not (waived and baseline) or any(check.figure == SAMPLES and not check.passed for check in result.checks):
        return False
    level = {key: _as_the_baseline(key, part, baseline) if key in waived else part for key, part in scores.items()}
    rest = evaluate(replace(gate, thresholds=tuple(_on_the_rest(gate, level, waived))), level)
    provenance = {task: asked for task, asked in result.provenance.items() if task not in gate.waived_tasks}
    hints = [hint for hint in result.frame_hints if hint.task in provenance]
    rest = blocked_if_misread(rest.model_copy(update={"provenance": provenance, "frame_hints": hints}))
    return not (rest.error or rest.blocks)


def _as_the_baseline(key: str, scores: Sequence[Score], baseline: Baseline) -> list[Score]:
    return [replace(before, chance=now.chance) for _, before, now in baseline.pairs({key: scores})]


def _on_the_rest(gate: Gate, scores: Scores, waived: set[str]) -> Iterator[Threshold]:
    """The gate's thresholds, with each allowed drop cut to the others' share, or the waived would water it down."""
    marks = {key: [Score(one.sample, (), float(key not in waived)) for one in part] for key, part in scores.items()}
    for threshold in gate.thresholds:
        if threshold.kind in DROPS:
            average = Metric(gate.metrics_in(threshold.where)[threshold.figure].average)
            terms = average.terms(Group(where=threshold.where).select(marks))
            if share := fsum(term.value * term.weight for term in terms):
                yield replace(threshold, bound=threshold.bound * share)
        elif threshold.figure != SAMPLES:
            yield threshold
