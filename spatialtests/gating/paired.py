"""Compares two models on the same samples. The photo is the unit of evidence, and nothing is drawn at random.

docs/reference/statistics.md has the formulas.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import fsum, log, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from spatialtests.answers.metrics import Term
from spatialtests.gating.results import Decision, Estimate
from spatialtests.gating.statistics import ROUNDING, TAIL, by_cluster

ONE_SIDED_95 = 1.645

UNSEEN_PHOTOS = 1.4
"""How many lost photos an upper bound allows for, beyond its standard errors."""

_POWER_80 = 0.84

_MOST_GROWTH = 1000
"""Nobody is told to collect more than this many times their samples."""


def z_score(tail: float) -> float:
    """The normal quantile with that upper tail."""
    return -NormalDist().inv_cdf(tail)


class Drop:
    """How much worse a model scores than its baseline. It is negative for a gain."""

    def __init__(self, losses: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
        """For each photo, the weighted sum of its samples' losses and the sum of their weights, which add up to 1."""
        self.value = round(float(losses.sum()), 14) + 0.0  # Gains and losses that cancel give 0, not -1e-18.
        self._variance = float(losses @ losses)
        self._fixed = -float(losses.clip(max=0).sum())
        self.photo_weight = float(weights @ weights)
        """The weight of the photo that a sample taken at random lies on: 1/n for n equal photos."""
        self.extra = max(self.photo_weight, _unseen_loss(weights) / -log(TAIL))
        """The weight of one more photo, taken as lost, so that a small run with no change does not look certain."""

    @classmethod
    def of(cls, losses: Sequence[Term]) -> "Drop":
        """The drop, from each sample's loss, which lies in -1 to 1."""
        photos = by_cluster(losses)
        return cls(
            np.array([fsum(term.value * term.weight for term in photo) for photo in photos]),
            np.array([fsum(term.weight for term in photo) for photo in photos]),
        )

    @property
    def upper_bound(self) -> float:
        """The drop above which all are ruled out with 95% confidence."""
        return _upper_bound(self.value, self._variance, self.extra)

    @property
    def lower_bound(self) -> float:
        return -_upper_bound(-self.value, self._variance, self.extra)

    @property
    def estimate(self) -> Estimate:
        """The drop with both bounds, each of which is one-sided."""
        return Estimate(value=self.value, low=self.lower_bound, high=self.upper_bound)

    @property
    def two_sided(self) -> Estimate:
        """The drop with a 95% interval, for a difference that is shown as a score."""
        reach = 1.8 * self.extra + 1.96 * sqrt(self._variance + self.extra**2)
        return Estimate(value=self.value, low=max(self.value - reach, -1), high=min(self.value + reach, 1))

    def against_margin(self, margin: float) -> Decision:
        """The decision on a `max_drop`."""
        if self.upper_bound <= margin + ROUNDING:
            return "pass"
        return "fail" if self.value > margin + ROUNDING else "inconclusive"

    def is_proven_above(self, allowed: float, *, level: float) -> bool:
        """Whether the alarm, `max_proven_drop`, goes off. With nothing allowed it is McNemar's test, by photo."""
        return self.value - allowed > z_score(level) * sqrt(self._variance) + ROUNDING

    def p_value(self, allowed: float = 0) -> float:
        """The chance of so large a drop if the true one were only `allowed`."""
        return NormalDist().cdf((allowed - self.value) / sqrt(self._variance)) if self._variance else 1.0

    def detectable(self, allowed: float = 0, *, level: float) -> float:
        """The least true drop that would set the alarm off in four runs of five."""
        noise = (z_score(level) + _POWER_80) ** 2 * self.photo_weight
        flips = 2 * self._fixed + allowed
        return min(allowed + (noise + sqrt(noise**2 + 4 * noise * flips)) / 2, 1.0)

    @property
    def least_margin(self) -> float:
        """The narrowest `max_drop` that the baseline's own replies would meet."""
        return _upper_bound(0, 0, self.extra)

    def decidable_margin(self, *, flip_rate: float, level: float) -> float:
        """The margin that an equally good model meets, unless its luck is bad enough to set the alarm off."""
        variance = flip_rate * self.photo_weight
        return _upper_bound(z_score(level) * sqrt(variance), variance, self.extra)

    def growth_to_meet(self, margin: float) -> float | None:
        """How many times as many photos would meet the margin, if they went like these. None if no number would."""
        steps = range(100, 100 * _MOST_GROWTH)

        def meets(percent: int) -> bool:
            return _upper_bound(self.value, self._variance * 100 / percent, self.extra * 100 / percent) <= margin

        first = bisect_left(steps, True, key=meets)
        return steps[first] / 100 if first < len(steps) else None


def _upper_bound(drop: float, variance: float, extra: float) -> float:
    return min(drop + UNSEEN_PHOTOS * extra + ONE_SIDED_95 * sqrt(variance + extra**2), 1.0)


def _unseen_loss(weights: NDArray[np.float64]) -> float:
    """The largest expected loss at which no photo is lost in `TAIL` of all runs.

    It is reached when each photo above some weight is lost with the chance 1 - that weight / its own.
    """
    logs = np.log(np.sort(weights)[::-1])
    cutoff = np.exp(np.max((logs.cumsum() + log(TAIL)) / np.arange(1, len(logs) + 1)))
    return float((weights - cutoff).clip(min=0).sum())
