"""Sequential tests by betting (Waudby-Smith and Ramdas 2024), which stay valid however often they are looked at."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spatialtests.gating.statistics import ROUNDING

Floats = NDArray[np.float64]

Side = Literal["holds", "fails"]

_BETS = np.array([0.9, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02])
"""The shares of its wealth that each bettor stakes. Their mean does nearly as well as the best of them."""


@dataclass(frozen=True)
class Inequality:
    """S + z·√(Q + extra²) ≤ limit, where S is the sum of all photos' weighted losses and Q that of their squares."""

    limit: float
    z: float = 0
    extra: float = 0
    has_gains: bool = True
    """Whether a loss can be negative. It is never further from 0 than its photo's weight."""
    is_on_the_mean: bool = False
    """Whether it speaks of the mean loss of all scenes that could be drawn, and not of the sum of these."""

    def holds(self, losses: Floats) -> bool:
        return float(losses.sum()) + self.z * sqrt(float(losses @ losses) + self.extra**2) <= self.limit + ROUNDING


class BettingTest:
    """Tries to prove one side of an inequality. It proves a wrong one with a chance of at most `risk`."""

    def __init__(self, inequality: Inequality, side: Side, weights: Floats, *, risk: float) -> None:
        """`weights` has each photo's, in the random order in which their losses will come."""
        self._inequality, self._sign, self._weights = inequality, 1 if side == "holds" else -1, weights
        self._largest, self._wanted = float(weights.max()), np.log(len(_BETS) / risk)
        self._seen, self._sum, self._squares = 0, 0.0, inequality.extra**2
        self._log_wealth = np.zeros(len(_BETS))

    def feed(self, losses: Floats) -> int | None:
        """Take the next photos' losses. Returns how many photos in all it took, once the proof is there.

        Every sum runs on from the last, so the result does not depend on how the photos are split among calls.
        """
        numbers = np.arange(self._seen + 1, self._seen + len(losses) + 1)
        sums, squares = np.append(self._sum, losses).cumsum(), np.append(self._squares, losses**2).cumsum()
        if self._inequality.is_on_the_mean:
            value, mean, top = self._with_replacement(losses, numbers)
        else:
            value, mean, top = self._without_replacement(losses, numbers, sums[:-1], squares[:-1])
        gains = np.divide(mean - value, top - mean, out=np.zeros(len(losses)), where=mean < top)
        log_wealth = np.vstack([self._log_wealth, np.log1p(np.outer(gains, _BETS))]).cumsum(axis=0)
        is_proven = (mean > top) | (np.logaddexp.reduce(log_wealth[1:], axis=1) >= self._wanted)
        self._seen, self._sum, self._squares = self._seen + len(losses), sums[-1], squares[-1]
        self._log_wealth = log_wealth[-1]
        return int(numbers[is_proven.argmax()]) if is_proven.any() else None

    def _without_replacement(
        self, losses: Floats, numbers: NDArray[np.int_], sums: Floats, squares: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """What is bet on, the least mean that it has over the remaining photos if this side is wrong, and its top."""
        sign, largest, count = self._sign, self._largest, len(self._weights)
        room, left = sign * (self._inequality.limit + ROUNDING - sums), count - numbers + 1
        z, top = sign * self._inequality.z, np.full(len(losses), largest * (sign > 0 or self._inequality.has_gains))
        if z <= 0:  # The squares can only grow, which helps this side.
            return sign * losses, (room - z * np.sqrt(squares)) / left, top
        # The root is bounded by its tangent at the value that it is heading for, which makes it a sum over photos.
        root = np.sqrt((squares + largest**2) * count / numbers)
        mean = (room - z * (squares / root + root) / 2) / left
        return sign * losses + z * losses**2 / (2 * root), mean, top + z * largest**2 / (2 * root)

    def _with_replacement(self, losses: Floats, numbers: NDArray[np.int_]) -> tuple[Floats, Floats, Floats]:
        limit, sign = self._inequality.limit, self._sign
        top = np.full(len(losses), self._largest * max(1 - sign * limit, 0))
        return sign * (losses - limit * self._weights[numbers - 1]), np.zeros(len(losses)), top
