"""Pools: the mean accuracy of a benchmark's gates, and the mean of those over all benchmarks.

A pool has the samples to hold a margin that none of its subsets could. This module also shares the false-alarm rate
out among a file's alarms, since pools get a part of their own.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

from spatialtests.answers.metrics import Group, Mean, Metric, Scores, accuracy
from spatialtests.benchmarks.definition import Benchmark, Source, Subset
from spatialtests.core.settings import Settings
from spatialtests.gating.changes import Baseline
from spatialtests.gating.gate import ALARM, POOLED, SUITE, Gate, PooledGate

_SHARE_OF_ALARMS = 0.4
"""The share of the false-alarm rate for pools, and again for other gates. The rest is for floors and budgets."""


def _no_rows(subset: str, source: Source) -> NoReturn:
    raise AssertionError("a pool has no rows but those of its members")


_SUITE = Benchmark(SUITE, {}, Subset(), _no_rows, max_new_tokens=0)


def members_by_benchmark(gates: Iterable[Gate]) -> dict[str, list[Gate]]:
    """The gates that each benchmark's pool takes in, so that no sample counts twice.

    `overall` stands for its subsets. Variants are left out, and so are fresh scenes, which have no baseline.
    """
    plain = [gate for gate in gates if not (gate.is_pooled or gate.variant or gate.is_fresh)]
    in_overall = {task.name for gate in plain if gate.is_overall for task in gate.tasks}
    members = defaultdict(list)
    for gate in plain:
        if gate.name not in in_overall:
            members[gate.benchmark.name].append(gate)
    return dict(members)


def pool_of(name: str, gates: Iterable[Gate], settings: Settings) -> PooledGate | None:
    """The pool of a benchmark or of the suite, without thresholds. None if no gate would be in it."""
    groups = [group for benchmark, group in members_by_benchmark(gates).items() if name in (benchmark, SUITE)]
    if not groups:
        return None
    members = tuple(gate for group in groups for gate in group)
    means = [Mean(*map(_average_of, group), weights=[len(gate.tasks) for gate in group]) for group in groups]
    definition = Subset(sum(gate.definition.size for gate in members), metrics={"accuracy": Metric(Mean(*means))})
    return PooledGate(
        _SUITE if name == SUITE else members[0].benchmark,
        POOLED,
        settings=settings,
        tasks=tuple(task for gate in members for task in gate.tasks),
        pooled_gates=members,
        pooled_definition=definition,
    )


def pooled_scores(pool: Gate, by_member: Sequence[Scores]) -> Scores:
    """The members' scores by task name, since two benchmarks may have subsets of one name."""
    joined = {}
    for member, scores in zip(pool.members, by_member, strict=True):
        metric = member.definition.metrics["accuracy"]
        for task in member.tasks:
            part = scores[task.subset]
            if metric.of_sample is not accuracy:  # A benchmark from another package may have its own.
                part = [replace(score, value=metric.value_of(score)) if score.readings else score for score in part]
            joined[task.name] = part
    return joined


def pooled_baseline(pool: Gate, by_member: Sequence[Baseline | None]) -> Baseline | None:
    """The members' baselines joined, or None unless all have one. A pool has no snapshot of its own."""
    found = [baseline for baseline in by_member if baseline]
    if len(found) < len(by_member):
        return None
    return Baseline(
        " and ".join(dict.fromkeys(baseline.model for baseline in found if baseline.model)),
        pooled_scores(pool, [baseline.scores for baseline in found]),
        unlike=tuple(dict.fromkeys(line for baseline in found for line in baseline.unlike)),
        forced=any(baseline.forced for baseline in found),
        changes={
            task.name: baseline.changes[task.subset]
            for member, baseline in zip(pool.members, found, strict=True)
            for task in member.tasks
            if task.subset in baseline.changes
        },
    )


def acting_as_pools(gates: Collection[Gate]) -> set[str]:
    """The names of the pools, and of the gates that are all that their benchmark's pool would hold."""
    pooled = {gate.benchmark.name for gate in gates if gate.is_pooled}
    alone = (group[0] for name, group in members_by_benchmark(gates).items() if len(group) == 1 and name not in pooled)
    return {gate.name for gate in (*alone, *(gate for gate in gates if gate.is_pooled))}


def alarm_level(false_alarm_rate: float, *, sharing: int, lone_gate: bool) -> float:
    """Bonferroni's equal share. Holm's would make a verdict depend on which other gates ran."""
    return false_alarm_rate * _SHARE_OF_ALARMS * (2 if lone_gate else 1) / sharing


def with_alarm_levels(gates: Mapping[str, Gate], false_alarm_rate: float) -> dict[str, Gate]:
    """The gates with their alarm levels. Pass all of a file's, so that choosing some with -k changes no verdict."""
    pools = acting_as_pools(gates.values())
    levelled = {}
    for group in ([gate for gate in gates.values() if (gate.name in pools) is wanted] for wanted in (True, False)):
        alarms = sum(threshold.kind == ALARM for gate in group for threshold in gate.thresholds)
        for gate in group:
            # A gate without an alarm gets the level that it would have if each gate had one.
            sharing = alarms if gate.has_an_alarm else max(alarms, len(group))
            level = alarm_level(false_alarm_rate, sharing=sharing, lone_gate=len(gates) == 1)
            levelled[gate.name] = replace(gate, alarm_level=level)
    return {name: levelled[name] for name in gates}


def _average_of(gate: Gate) -> Mean:
    """The gate's own average, over scores that are held by task name."""
    names = {task.subset: task.name for task in gate.tasks}
    parts = list(gate.definition.metrics["accuracy"].average.groups())
    renamed = (Group(tuple(names[subset] for subset in part.subsets or names), part.where) for part, _ in parts)
    return Mean(*renamed, weights=[weight for _, weight in parts])
