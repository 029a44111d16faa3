"""Choices on which a constant reply, be it a letter or an option's words, beats a random one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from spatialtests.answers.choice import Choice

_FEWEST_MISSES = 3
"""Where a constant reply misses fewer questions, not even a perfect score can be told from its own."""


def best_constant_score(answers: Sequence[tuple[str, str]]) -> float:
    """How often the best letter or option is right. `answers` has the true letter and option of each question."""
    hits = max(Counter(reply for answer in answers for reply in set(answer)).values(), default=0)
    return hits / len(answers) if len(answers) - hits >= _FEWEST_MISSES else 0


@dataclass(frozen=True, kw_only=True)
class SkewedChoice(Choice):
    """A choice among options of which some are true more often than others, whatever their letters."""

    constant_score: float
    """What the best constant reply scores on questions of its kind."""

    def chance(self, truth: str, guess: str | None) -> dict[str, float]:
        return {"accuracy": self.constant_score or 1 / len(self.options)}
