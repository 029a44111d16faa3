"""Compares two models on the same samples. The image is the unit of evidence, and nothing is drawn at random."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import fsum, log, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from spatialtests.gating.results import Decision, Estimate
from spatialtests.gating.statistics import ROUNDING, TAIL
from spatialtests.scoring.metrics import Term

POWER = 0.8
_FINEST_PART = 60
_WORK = 10**8
"""About how many additions a p-value may take."""
_normal_quantile = NormalDist().inv_cdf


class Drop:
    """The weighted mean of each sample's loss, which lies in -1 to 1 and is negative for a gain."""

    def __init__(self, losses: Sequence[Term]) -> None:
        clusters = defaultdict(list)
        for term in losses:
            clusters[term.cluster].append(term)
        self._losses = np.array([fsum(term.value * term.weight for term in one) for one in clusters.values()])
        self._weights = np.array([fsum(term.weight for term in one) for one in clusters.values()])
        self.value = round(fsum(self._losses), 14) + 0.0  # Gains and losses that cancel give 0, not -1e-18.
        self._typical = fsum(self._weights**2)
        """The weight of the image that a sample taken at random lies on."""
        self._extra = max(self._typical, _unseen_loss(self._weights) / -log(TAIL))
        """That of the interval's extra image. It is heavier where a few heavy images could all have been lucky."""

    def decide(self, margin: float, *, alarm_level: float) -> Decision:
        if self.estimate.high <= margin + ROUNDING:
            return "pass"
        return "fail" if self.value > margin + ROUNDING and self.p_value <= alarm_level else "inconclusive"

    @cached_property
    def estimate(self) -> Estimate:
        """With a 95% interval."""
        return Estimate(value=self.value, low=-self._upper_end(-self._losses), high=self._upper_end(self._losses))

    @cached_property
    def p_value(self) -> float:
        """The chance of a drop this large if each image's net change were as likely a gain as a loss.

        With one right-or-wrong sample per image, this is McNemar's exact test.
        """
        moved = self._losses[abs(self._losses) > ROUNDING]
        if not len(moved):
            return 1.0
        steps = _whole_steps(abs(moved))
        # The chance of each total of gains, up to the total that was seen.
        chances = np.zeros(steps[moved < 0].sum() + 1)
        chances[0] = 1
        for step in steps:
            chances[step:] += chances[:-step]
            chances /= 2
        return min(float(chances.sum()), 1.0)

    def detectable(self, margin: float, *, alarm_level: float) -> float:
        """About the least true drop that would fail in four runs of five, amid as many chance flips as were seen."""
        noise = 2 * min(fsum(side[side > 0] ** 2) for side in (self._losses, -self._losses))
        # Further losses are taken to come in clumps of the size that was seen, or else to take whole images.
        moved = fsum(abs(self._losses))
        clump = min(fsum(self._losses**2) / moved, self._typical) if moved > ROUNDING else self._typical
        alarm, sure = _normal_quantile(alarm_level) ** 2, _normal_quantile(POWER) ** 2
        # The drop that must be seen: (seen - clump)^2 = alarm * (noise + seen * clump + seen^2 * (typical - clump)).
        lead = 1 - alarm * (self._typical - clump)
        if lead <= 0:
            return 1.0
        seen = max(_larger_root(lead, -(2 + alarm) * clump, clump**2 - alarm * noise), margin)
        # The true drop that shows as much often enough: (true - seen)^2 = sure * (noise + true * clump).
        return min(_larger_root(1, -2 * seen - sure * clump, seen**2 - sure * noise), 1.0)

    def decidable_margin(self, *, flip_rate: float, alarm_level: float) -> float:
        """The margin within which an equally good model passes, unless it has bad luck at the `alarm_level`."""
        error = sqrt(flip_rate * self._typical + self._extra**2)
        # The interval's extra image counts about twice: once in its centre, and once through its spread and skew.
        return 2 * self._extra - error * (_normal_quantile(TAIL) + _normal_quantile(alarm_level))

    def _upper_end(self, losses: NDArray[np.float64]) -> float:
        """Gaffke's bound: the Bayesian bootstrap, with one more image on which everything is lost.

        That image keeps a small run in which nothing changed from looking certain. The bootstrap's quantile comes
        from its first three cumulants, as that of a shifted gamma distribution.
        """
        from scipy.special import gammaincinv

        whole = 1 + self._extra
        centre = (fsum(losses) + self._extra) / whole
        residuals = np.append(losses - centre * self._weights, (1 - centre) * self._extra) / whole
        spread = sqrt(fsum(residuals**2))
        skew = 2 * fsum(residuals**3) / spread**3 if spread > ROUNDING else 0
        if abs(skew) < 1e-3:
            errors = -_normal_quantile(TAIL)
        else:
            shape = 4 / skew**2
            errors = (float(gammaincinv(shape, 1 - TAIL if skew > 0 else TAIL)) - shape) * skew / 2
        return min(centre + errors * spread, 1.0)


def _unseen_loss(weights: NDArray[np.float64]) -> float:
    """The largest expected loss at which no image is lost in `TAIL` of all runs.

    It is reached when each image above some weight is lost with the chance 1 - that weight / its own.
    """
    logs = np.log(np.sort(weights)[::-1])
    waterline = np.exp(np.max((logs.cumsum() + log(TAIL)) / np.arange(1, len(logs) + 1)))
    return fsum((weights - waterline).clip(min=0))


def _larger_root(square: float, linear: float, constant: float) -> float:
    return (sqrt(max(linear**2 - 4 * square * constant, 0)) - linear) / (2 * square)


def _whole_steps(sizes: NDArray[np.float64]) -> NDArray[np.int64]:
    """Whole numbers in the sizes' proportions. Rounding looks at no sign, so the test on them is still exact."""
    mean_step = min(max(_WORK / len(sizes) ** 2, 4), 10_000)
    for parts in range(1, _FINEST_PART + 1):
        steps = sizes * parts / sizes.min()
        if steps.mean() > mean_step:
            break
        if np.allclose(steps, steps.round(), rtol=1e-9, atol=0):
            return np.array(steps.round(), dtype=np.int64)
    return np.array((sizes * mean_step / sizes.mean()).round().clip(min=1), dtype=np.int64)
