"""Derives a file's thresholds from a run that was accepted. docs/reference/statistics.md has the formulas."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

from spatialtests.answers.chance import blind_level, shuffled_level
from spatialtests.answers.metrics import Group, Metric, Scores
from spatialtests.benchmarks.definition import slice_values
from spatialtests.benchmarks.registry import is_built_in
from spatialtests.core.settings import Settings
from spatialtests.gating.figures import figures_of
from spatialtests.gating.gate import ALARM, CHANGED_SHARE, CHANGES, SAMPLES, SHARES, SUITE, Gate, Threshold, slice_name
from spatialtests.gating.paired import Drop, z_score
from spatialtests.gating.passing import guessing_level
from spatialtests.gating.pools import acting_as_pools, alarm_level, members_by_benchmark, pool_of
from spatialtests.gating.regression import drop_in
from spatialtests.gating.results import Figures
from spatialtests.gating.statistics import ROUNDING, rounded_down, rounded_up

DEFAULT_FLIP_RATE = 0.3
"""Between real models of one family, 17 to 35% of BLINK's answers flip."""

_FLOORS_MISSED = 0.005
"""How often an equally good model may miss any subset's floor, and again any budget of one kind."""


class TooFewSamplesError(Exception):
    """No margin below 1 can be decided, so any threshold would pass every model."""


class Calibrated(NamedTuple):
    """The thresholds that a gate is to have."""

    thresholds: list[Threshold]
    removed: list[Threshold]
    """The thresholds that the gate has now, and is to lose."""
    is_guessing: bool
    """Whether the accepted model itself does no better than guessing."""


@dataclass(frozen=True)
class Calibration:
    """The rules that set one file's margins, floors and budgets."""

    flip_rate: float
    pool_level: float
    """The alarm level of each pool."""
    subsets: int

    @classmethod
    def of(cls, *, false_alarm_rate: float, flip_rate: float, pools: int, subsets: int) -> "Calibration":
        """`pools` also counts the gates that act as one, which are among the `subsets` too."""
        level = alarm_level(false_alarm_rate, sharing=max(pools, 1), lone_gate=subsets == 1)
        return cls(flip_rate, level, subsets)

    def margin(self, drop: Drop) -> float:
        """The `max_drop` for samples with the weights of those in `drop`."""
        return drop.decidable_margin(flip_rate=self.flip_rate, level=self.pool_level)

    def slack(self, drop: Drop) -> float:
        """How far a subset's floor lies below its score."""
        return self._standard_errors * sqrt(self.flip_rate * drop.photo_weight)

    def subset_floor(self, score: float, chance: float, drop: Drop) -> float | None:
        """A subset's floor, or None if guessing could clear it."""
        floor = rounded_down(score - self.slack(drop))
        return floor if floor > guessing_level(chance, drop.photo_weight) else None

    def budget(self, share: float, samples: int) -> float:
        smoothed = (share * samples + 1) / (samples + 2)
        return min(rounded_up(smoothed + self._standard_errors * sqrt(2 * smoothed * (1 - smoothed) / samples)), 1.0)

    @property
    def _standard_errors(self) -> float:
        return z_score(_FLOORS_MISSED / (self.subsets + 1))


def missing_pools(gates: Collection[Gate], settings: Settings) -> list[Gate]:
    """The pools that the file lacks. A pool of one gate is that gate, and a suite of one benchmark is its pool."""
    members = members_by_benchmark(gates)
    names = [name for name, group in members.items() if len(group) > 1 and name != SUITE]
    pools = (pool_of(name, gates, settings) for name in [*names, *([SUITE] if len(members) > 1 else [])])
    taken = {gate.name for gate in gates}
    return [pool for pool in pools if pool and pool.name not in taken]


def given_margins(gates: Collection[Gate]) -> set[str]:
    """The names of the gates that get a `max_drop`: pools, and gates of a benchmark that has none to hold them."""
    pools = acting_as_pools(gates)
    held = {gate.benchmark.name for gate in gates if gate.name in pools}
    return pools | {gate.name for gate in gates if gate.benchmark.name not in held and not gate.is_fresh}


def calibrated(
    gate: Gate, scores: Scores, calibration: Calibration, *, with_margin: bool, excluded: int = 0
) -> Calibrated:
    """The gate's new thresholds, given the accepted run's scores on it. The `excluded` count towards `min_samples`."""
    accuracy = gate.definition.metrics["accuracy"]
    scores = accuracy.counted(scores)
    whole = figures_of(gate.definition.metrics, scores)
    # Such a gate's figures assume that few answers flip, and would block good releases. None of them is a team's own.
    outdated = _is_calibrated_without_alarms(gate)
    present = {_key(old): old for old in gate.thresholds if old.from_defaults or not outdated}
    if empty := [where for where in _places(gate, scores) if not any(Group(where=where).select(scores).values())]:
        raise TooFewSamplesError(f"the run has no sample in {slice_name(empty[0])}")
    derived = list(_derived(gate, scores, calibration, present, with_margin=with_margin, excluded=excluded))
    written = {_key(threshold) for threshold in derived}
    replaced = (old for old in gate.thresholds if old.figure in gate.metrics_in(old.where) and not old.from_defaults)
    removed = [old for old in replaced if _key(old) not in written and _is_calibrated(old, gate)]
    weight = drop_in(accuracy, scores, scores).photo_weight
    blind = max(whole.chance.get("accuracy", 0), shuffled_level(accuracy, scores), blind_level(accuracy, scores))
    is_guessing = whole.metrics["accuracy"].value <= guessing_level(blind, weight)
    return Calibrated(derived, removed, is_guessing)


def resized(
    gate: Gate, scores: Scores, calibration: Calibration, *, with_margin: bool, excluded: int
) -> list[Threshold]:
    """All of the gate's thresholds in a tier. Of its own, those stay that mean the same on any number of samples."""
    scores = gate.definition.metrics["accuracy"].counted(scores)
    is_none_allowed = (old for old in gate.thresholds if old.figure in SHARES and old.bound == 0)
    present = {_key(old): old for old in (*is_none_allowed, *(old for old in gate.thresholds if old.kind == ALARM))}
    found = list(_derived(gate, scores, calibration, present, with_margin=with_margin, excluded=excluded))
    for old in gate.thresholds:
        size = sum(map(len, Group(where=old.where).select(scores).values()))
        is_a_ceiling = old.figure in gate.metrics_in(old.where) and not _is_calibrated(old, gate)
        if size and old.figure == CHANGED_SHARE and old.bound:
            found.append(replace(old, bound=calibration.budget(old.bound, size)))
        elif size and (is_a_ceiling or old.figure in CHANGES):
            found.append(replace(old, confident=False))
    return found


_Key = tuple[str, str, str]


def _derived(
    gate: Gate,
    scores: Scores,
    calibration: Calibration,
    present: Mapping[_Key, Threshold],
    *,
    with_margin: bool,
    excluded: int,
) -> Iterator[Threshold]:
    """The thresholds of the whole gate, and of each slice that has samples."""
    for where in _places(gate, scores):
        part = Group(where=where).select(scores)
        if not any(part.values()):
            continue
        figures = figures_of(gate.metrics_in(where), part)
        for threshold in _thresholds(gate, where, part, figures, calibration, present, with_margin=with_margin):
            if threshold.figure == SAMPLES and not where:
                yield replace(threshold, bound=threshold.bound + excluded)
            elif not (threshold.needs_baseline and gate.is_fresh):
                yield threshold


def _key(threshold: Threshold) -> _Key:
    return threshold.figure, threshold.kind, slice_name(threshold.where)


def _is_calibrated_without_alarms(gate: Gate) -> bool:
    """Whether it has what `calibrate` wrote before there were alarms: a margin, a floor, budgets and a count."""
    kinds = {(threshold.figure, threshold.kind) for threshold in gate.thresholds if not threshold.where}
    has_the_keys = {("accuracy", "max_drop"), ("accuracy", "min"), (SAMPLES, "min"), ("truncated", "max")} <= kinds
    return has_the_keys and ("accuracy", ALARM) not in kinds and "inconclusive" in gate.settings.origins


def _is_calibrated(threshold: Threshold, gate: Gate) -> bool:
    """Whether calibration sets this kind of threshold. It leaves a ceiling on a score alone."""
    lower_is_better = gate.metrics_in(threshold.where)[threshold.figure].lower_is_better
    return threshold.kind != ("min" if lower_is_better else "max")


def _places(gate: Gate, scores: Scores) -> list[Mapping[str, str]]:
    """The whole gate, the slices that have thresholds, and every slice that a team has declared."""
    places = [{}, *(threshold.where for threshold in gate.thresholds), *_declared_slices(gate, scores)]
    return list({slice_name(where): where for where in places}.values())


def _declared_slices(gate: Gate, scores: Scores) -> list[Mapping[str, str]]:
    if is_built_in(gate.benchmark):
        return []
    samples = [score.sample for part in scores.values() for score in part]
    return [{key: value} for key in gate.definition.slices for value in slice_values(samples, key)]


def _thresholds(
    gate: Gate,
    where: Mapping[str, str],
    scores: Scores,
    figures: Figures,
    calibration: Calibration,
    present: Mapping[_Key, Threshold],
    *,
    with_margin: bool,
) -> Iterator[Threshold]:
    """The thresholds of the whole gate or one slice. Beyond accuracy's, it gets only the kinds that it has already."""
    gated = {(threshold.figure, threshold.kind) for threshold in gate.thresholds if threshold.where == where}

    def own(figure: str, kind: str) -> Threshold | None:
        return present.get((figure, kind, slice_name(where)))

    for name in figures.metrics:
        metric, is_main = gate.metrics_in(where)[name], name == "accuracy" and not where
        drop, side = drop_in(metric, scores, scores), "max" if metric.lower_is_better else "min"
        margin = rounded_up(calibration.margin(drop) * metric.span)
        if is_main or (name, side) in gated:
            floor = _floor(gate, name, metric, figures, drop, calibration, margin if is_main and with_margin else None)
            blind = max(shuffled_level(metric, scores), blind_level(metric, scores))
            if floor and blind and figures.metrics[name].value <= guessing_level(blind, drop.photo_weight):
                floor = None  # The accepted model itself would show no skill by it.
            yield from _or_stricter(floor and replace(floor, where=where), own(name, side), figures)
        chosen = own(name, "max_drop")
        if (is_main and with_margin) or (chosen and chosen.bound < drop.least_margin * metric.span):
            if margin >= rounded_down(metric.span):
                raise TooFewSamplesError(f"{figures.n} samples can decide no margin")
            yield Threshold(name, "max_drop", margin, where)
        elif chosen:  # A team that depends on a subset sets its own.
            yield chosen
        is_declared = name == "accuracy" and where in _declared_slices(gate, scores)
        if is_main or is_declared or gated & {(name, "max_drop"), (name, ALARM)}:
            yield own(name, ALARM) or Threshold(name, ALARM, 0, where)

    # Proving a small subset's budget takes most of its samples, and no run could stop early. So its pool has them.
    is_outside_pools = bool(gate.variant) or gate.is_fresh
    has_budgets = not where and (is_outside_pools or (with_margin and gate.benchmark.name != SUITE))
    for share in (share for share in SHARES if has_budgets or (share, "max") in gated):
        budget = Threshold(share, "max", calibration.budget(figures.shares[share].value, figures.n), where)
        yield from _or_stricter(budget, own(share, "max"), figures)
    if not (where or gate.is_pooled) or (SAMPLES, "min") in gated:
        yield Threshold(SAMPLES, "min", figures.n, where)


def _floor(
    gate: Gate, name: str, metric: Metric, figures: Figures, drop: Drop, calibration: Calibration, margin: float | None
) -> Threshold | None:
    """A floor, or a ceiling where lower is better. A pool's is a `margin` down, so that small drops cannot add up."""
    score = figures.metrics[name].value
    if metric.lower_is_better:
        ceiling = rounded_up(score + calibration.slack(drop) * metric.span)
        return Threshold(name, "max", ceiling) if ceiling < figures.chance.get(name, metric.scale) else None
    if metric.signed or metric.scale != 1:
        floor = max(rounded_down(score - calibration.slack(drop) * metric.span), 0.01)
        return Threshold(name, "min", floor) if floor <= score else None
    if margin is not None and (gate.is_pooled or gate.is_overall):
        floor = rounded_down(score - margin)
        return Threshold(name, "min", floor) if floor > 0 else None
    of_a_subset = calibration.subset_floor(score, figures.chance.get(name, 0), drop)
    return None if of_a_subset is None else Threshold(name, "min", of_a_subset)


def _or_stricter(derived: Threshold | None, present: Threshold | None, figures: Figures) -> list[Threshold]:
    """The derived floor or budget, or the present one if that is stricter and the accepted run clears it."""
    found = figures.estimate(present.figure) if present else None
    if present is None or found is None:
        return [derived] if derived else []
    sign = 1 if present.kind == "min" else -1
    if derived and present.confident:  # The end of the interval must clear it, so it moves by as much.
        bound = max(derived.bound + found.compared_by(present) - found.value, 0)
        derived = replace(derived, bound=rounded_down(bound) if sign > 0 else rounded_up(bound), confident=True)
    is_cleared = sign * present.bound <= sign * found.compared_by(present) + ROUNDING
    if is_cleared and (derived is None or sign * derived.bound <= sign * present.bound):
        return [present]
    return [derived] if derived else []
