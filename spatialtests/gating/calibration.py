"""Derives a gate's thresholds from a run that was accepted."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, floor

from spatialtests.gate import SAMPLES, SHARES, Gate, Threshold, slice_name
from spatialtests.gating.figures import figures_of
from spatialtests.gating.regression import drop_in
from spatialtests.gating.results import Figures
from spatialtests.gating.statistics import ROUNDING
from spatialtests.scoring.metrics import Metric, Pool, Scores

DEFAULT_FLIP_RATE = 0.1
_STEPS = 100
"""Thresholds are whole hundredths."""


class TooFewSamplesError(Exception):
    """No margin below 1 can be decided, so any threshold would pass every model."""


def paired_tests_after(gate: Gate) -> int:
    """How many `max_drop` thresholds it has once it is calibrated."""
    return (not gate.is_fresh) + sum(
        one.kind == "max_drop" and (one.figure, one.where) != ("accuracy", {}) for one in gate.thresholds
    )


def calibrated(
    gate: Gate, scores: Scores, *, flip_rate: float, alarm_level: float, chance: float | None = None
) -> list[Threshold]:
    """Accuracy's floor and margin, the budgets and the sample count, and whatever else the gate has thresholds on."""
    scores = gate.definition.metrics["accuracy"].counted(scores)
    places: dict[str, Mapping[str, str]] = {"": {}} | {slice_name(one.where): one.where for one in gate.thresholds}
    derived = []
    pile = chance if gate.definition.main != "accuracy" else None
    for where in places.values():
        part, own = Pool(where=where).select(scores), [one for one in gate.thresholds if one.where == where]
        if not any(part.values()):
            raise TooFewSamplesError(f"the run has no sample in {slice_name(where)}")
        metrics = gate.metrics_in(where)
        figures, gated = figures_of(metrics, part), {(one.figure, one.kind) for one in own}
        for threshold, always in _candidates(metrics, figures, part, flip_rate, alarm_level, pile):
            if threshold.needs_baseline and gate.is_fresh:
                continue
            if (always and not where) or (threshold.figure, threshold.kind) in gated:
                scale = metrics[threshold.figure].span if threshold.figure in metrics else 1
                if threshold.kind == "max_drop" and threshold.bound >= _up(scale, scale):
                    raise TooFewSamplesError(f"{figures.n} samples can decide no margin")
                derived.append(_or_stricter(replace(threshold, where=where), own, figures, scale))
    return derived


def _candidates(
    metrics: Mapping[str, Metric],
    figures: Figures,
    scores: Scores,
    flip_rate: float,
    alarm_level: float,
    pile: float | None,
) -> Iterator[tuple[Threshold, bool]]:
    """Each threshold that could be set, and whether every gate gets it."""
    for name, estimate in figures.metrics.items():
        metric, always = metrics[name], name == "accuracy"
        share = drop_in(metric, scores, scores).decidable_margin(flip_rate=flip_rate, alarm_level=alarm_level)
        margin = _up(share * metric.span, metric.span)
        # One margin from today's score. Releases that each pass max_drop could otherwise slide down for ever.
        if metric.lower_is_better:
            yield Threshold(name, "max", _up(estimate.value + margin, metric.scale)), always
        else:
            least = _above(pile, estimate.value) if always and pile else metric.signed / _STEPS
            yield Threshold(name, "min", max(_down(estimate.value - margin), least)), always
        yield Threshold(name, "max_drop", margin), always
    yield from ((Threshold(share, "max", _up(figures.shares[share].high)), True) for share in SHARES)
    yield Threshold(SAMPLES, "min", figures.n), True


def _above(pile: float, accuracy: float) -> float:
    """A scene earns about 0.8 with no sense of place, so one margin below a good score would let that pass."""
    return min(_up(pile + 1 / _STEPS), _down(accuracy))


def _or_stricter(derived: Threshold, own: list[Threshold], figures: Figures, scale: float) -> Threshold:
    """A stricter floor or budget stays, as long as the accepted run clears it."""
    present = next((one for one in own if (one.figure, one.kind) == (derived.figure, derived.kind)), None)
    found = figures.estimate(derived.figure)
    if present is None or found is None or derived.kind == "max_drop":
        return derived
    if present.confident:  # The end of the interval must clear it, so it moves by as much.
        shift = found.compared_by(present) - found.value
        bound = derived.bound + shift
        derived = replace(derived, bound=_down(bound) if derived.kind == "min" else _up(bound, scale))
    sign = 1 if derived.kind == "min" else -1
    stays = sign * derived.bound <= sign * present.bound <= sign * found.compared_by(present) + ROUNDING
    return present if stays else derived


def _up(value: float, most: float = 1) -> float:
    return min(ceil(value * _STEPS - 1e-9) / _STEPS, _down(most))


def _down(share: float) -> float:
    return max(floor(share * _STEPS + 1e-9) / _STEPS, 0.0)
