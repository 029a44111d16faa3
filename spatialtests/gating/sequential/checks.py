"""Words a gate's thresholds as inequalities on the sum of its samples' losses, which a sequential test can decide."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum
from statistics import fmean

from spatialtests.answers.chance import blind_level
from spatialtests.answers.metrics import Group, Metric, Scores, UndefinedMetricError, accuracy
from spatialtests.answers.sample import Score
from spatialtests.core.settings import BLOCK
from spatialtests.gating.changes import Baseline, change_of
from spatialtests.gating.gate import ALARM, CHANGED, CHANGES, SAMPLES, SHARES, Gate, Threshold
from spatialtests.gating.paired import ONE_SIDED_95, UNSEEN_PHOTOS, Drop, z_score
from spatialtests.gating.passing import NEARLY_ALL, guessing_level, why_it_cannot_pass
from spatialtests.gating.results import GateResult
from spatialtests.gating.sequential.betting import Inequality

Place = tuple[str, str]
"""A sample's subset and id."""


class NotSequentialError(Exception):
    """Only all of a gate's samples can decide it."""


@dataclass(frozen=True)
class Losses:
    """The samples that a check counts, and how much worse than some fixed level a reply to each is."""

    weights: Mapping[Place, float]
    photos: Mapping[Place, str]
    of: Callable[[Place, Score], float]
    """From -1 to 1."""
    groups: Sequence[Sequence[Place]]
    """Its figure can be shown once each of these has a sample."""


@dataclass(frozen=True)
class SequentialCheck:
    """One thing that must be known of a gate before it can stop."""

    threshold: Threshold | None
    """None for the proof of skill, which stands for the rules in `gating/passing.py`."""
    losses: Losses
    to_pass: Inequality | None
    """It passes if this holds. None for an alarm that only has to stay quiet."""
    to_block: Inequality | None
    """It blocks if this fails."""
    too_lax: str | None = None
    """Why its threshold could not pass the gate, whatever the replies."""


def sequential_checks(
    gate: Gate, reference: Scores, result: GateResult, baseline: Baseline | None
) -> list[SequentialCheck]:
    """The gate's checks. `result` is that of the `reference` scores: the baseline's, or else those of empty replies."""
    if result.error or any(check.figure == SAMPLES and not check.passed for check in result.checks):
        raise NotSequentialError
    counted = gate.definition.metrics["accuracy"].counted(reference)
    checks, can_pass = [], []
    for threshold, check in zip(gate.thresholds, result.checks, strict=True):
        part = Group(where=threshold.where).select(counted)
        figures = result.figures_in(check.where)
        too_lax = why_it_cannot_pass(gate, threshold, figures, part, baseline)
        if threshold.figure != SAMPLES:
            checks.append(replace(_check(gate, threshold, part, is_paired=baseline is not None), too_lax=too_lax))
        if not too_lax:
            can_pass.append((threshold, part, figures.chance))
    if can_pass:
        easiest = max(can_pass, key=lambda found: (found[0].needs_baseline, not found[0].where))
        checks += _proof_of_skill(gate, *easiest, is_paired=baseline is not None)
    return checks


def _check(gate: Gate, threshold: Threshold, scores: Scores, *, is_paired: bool) -> SequentialCheck:
    metric = gate.metrics_in(threshold.where).get(threshold.figure)
    if threshold.confident or threshold.kind == ("min" if not metric or metric.lower_is_better else "max"):
        raise NotSequentialError
    if metric is None:
        losses, limit = _budget(threshold, scores)
        return SequentialCheck(threshold, losses, limit, limit)
    if not threshold.needs_baseline:
        losses, limit = _floor(metric, threshold.bound, scores, is_paired=is_paired)
        return SequentialCheck(threshold, losses, limit, limit)
    losses = paired_losses(metric, scores)
    return SequentialCheck(threshold, losses, *_on_the_drop(gate, threshold, metric, scores))


def _on_the_drop(
    gate: Gate, threshold: Threshold, metric: Metric, scores: Scores
) -> tuple[Inequality | None, Inequality | None]:
    bound = threshold.bound / metric.span
    if gate.has_unlimited_scenes:
        on_the_mean = Inequality(bound, is_on_the_mean=True)
        return None if threshold.kind == ALARM else on_the_mean, on_the_mean
    if threshold.kind == ALARM:
        quiet = Inequality(bound, -z_score(gate.alarm_level))
        return quiet, quiet
    extra = Drop.of(metric.terms(scores)).extra
    ruled_out = Inequality(bound - UNSEEN_PHOTOS * extra, ONE_SIDED_95, extra)
    return ruled_out, ruled_out if gate.settings.inconclusive == BLOCK else Inequality(bound)


def _floor(metric: Metric, bound: float, scores: Scores, *, is_paired: bool) -> tuple[Losses, Inequality]:
    """Losses against the baseline vary less than those against a perfect score, and so decide sooner."""
    if is_paired:
        own = fsum(term.value * term.weight for term in metric.terms(scores))
        return paired_losses(metric, scores), Inequality(metric.loss(own, bound / metric.scale))
    best = 1 - metric.worst
    limit = Inequality(metric.loss(best, bound / metric.scale), has_gains=False)
    return _losses(metric, scores, lambda score: best), limit


def _budget(threshold: Threshold, scores: Scores) -> tuple[Losses, Inequality]:
    """For a share of the replies, or for the answers that differ from the baseline's."""
    before = dict(_by_place(scores))
    sizes = {place: len(score.readings) if threshold.figure in SHARES else 1 for place, score in before.items()}
    total = sum(sizes.values())

    def loss(place: Place, score: Score) -> float:
        if threshold.figure in CHANGES:
            return change_of(before[place], score) not in ("same", "reworded")
        return fmean(reading.counts_as(threshold.figure) for reading in score.readings)

    photos = {place: score.sample.cluster for place, score in before.items()}
    losses = Losses({place: size / total for place, size in sizes.items()}, photos, loss, [list(before)])
    return losses, Inequality(threshold.bound / (total if threshold.figure == CHANGED else 1), has_gains=False)


def _proof_of_skill(
    gate: Gate, threshold: Threshold, scores: Scores, chance: Mapping[str, float], *, is_paired: bool
) -> Iterator[SequentialCheck]:
    """A floor above which no rule on blind or constant answers could keep the threshold from passing its gate."""
    name = "accuracy" if threshold.figure in CHANGES else threshold.figure
    metric = gate.metrics_in(threshold.where)[name]
    if metric.lower_is_better or metric.signed or metric.scale != 1:
        return
    terms = metric.terms(scores)
    photo_weight = Drop.of(terms).photo_weight
    if threshold.needs_baseline:
        level = guessing_level(chance.get(name, 0), photo_weight)
        is_needed = name in chance and fsum(term.value * term.weight for term in terms) > level
    else:
        constant = max(chance.get(name, 0), _best_constant(metric, scores))
        level = max(guessing_level(max(constant, blind_level(metric, scores)), photo_weight), constant + 1 - NEARLY_ALL)
        is_needed = threshold.bound <= level
    if is_needed:
        losses, limit = _floor(metric, level + 1e-9, scores, is_paired=is_paired)
        yield SequentialCheck(None, losses, limit, None)


def _best_constant(metric: Metric, scores: Scores) -> float:
    """What always giving each subset's commonest truth scores, where answers are right by being equal to it."""
    if metric.of_sample is not accuracy:
        return 0
    constant = {}
    for subset, part in scores.items():
        truths = Counter(score.sample.truth for score in part if isinstance(score.sample.truth, str | int))
        commonest = [truth for truth, _ in truths.most_common(1)]
        constant[subset] = [replace(score, value=float(score.sample.truth in commonest)) for score in part]
    return fsum(term.value * term.weight for term in metric.terms(constant))


def paired_losses(metric: Metric, scores: Scores) -> Losses:
    """How much worse than those scores a reply is."""
    return _losses(metric, scores, metric.value_of)


def _losses(metric: Metric, scores: Scores, level: Callable[[Score], float | None]) -> Losses:
    weights: dict[Place, float] = defaultdict(float)
    photos: dict[Place, str] = {}
    levels: dict[Place, float | None] = {}
    groups = []
    for group, share in metric.average.groups():
        members = dict(_by_place(group.select(scores)))
        photos |= {place: score.sample.cluster for place, score in members.items()}
        counted = {place: level(score) for place, score in members.items() if metric.value_of(score) is not None}
        levels |= counted
        groups.append(list(counted))
        for place in counted:
            weights[place] += share / len(counted)

    def loss(place: Place, score: Score) -> float:
        before, after = levels.get(place), metric.value_of(score)
        if (before is None) != (after is None):
            raise UndefinedMetricError("the samples that it applies to depend on the replies")
        return 0 if before is None or after is None else metric.loss(before, after)

    return Losses(dict(weights), photos, loss, groups)


def _by_place(scores: Scores) -> Iterator[tuple[Place, Score]]:
    return (((subset, score.sample.id), score) for subset, part in scores.items() for score in part)
