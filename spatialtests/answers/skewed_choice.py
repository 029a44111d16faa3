"""Choices whose guessing level is that of the best constant letter."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spatialtests.answers.choice import Choice

_FEWEST_MISSES = 3
"""Where a constant letter misses fewer questions, not even a perfect score can be told from its own."""


def best_letter_score(truths: Sequence[str]) -> float | None:
    """How often the commonest of these letters is right, or None if it misses too few."""
    hits = max(Counter(truths).values())
    return hits / len(truths) if len(truths) - hits >= _FEWEST_MISSES else None


@dataclass(frozen=True, kw_only=True)
class SkewedChoice(Choice):
    """A choice of a kind in which some letters are true more often than others."""

    letter_score: float | None
    """What the best constant letter scores on questions of its kind."""

    def chance(self, truth: str, guess: str | None) -> dict[str, float]:
        return {"accuracy": self.letter_score or 1 / len(self.options)}
