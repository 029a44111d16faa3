"""How a sample went, beside the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from spatialtests.records import Reading, Reply, Score
from spatialtests.scoring.metrics import Scores

Change = Literal["broke", "fixed", "changed", "reworded", "same"]
_SAME_PLACE = 9
"""Decimals. One place written in two frames differs in its last bits."""


@dataclass(frozen=True)
class Baseline:
    model: str
    scores: Scores
    """For the same samples as the run that it is compared with, in the same order."""
    unlike: tuple[str, ...] = ()
    other_weights: bool = False
    """Whether the run's model is known to be another."""
    forced: bool = False
    """Whether it was stored by `--force-update`, although its run failed."""

    def pairs(self, scores: Scores) -> Iterator[tuple[str, Score, Score]]:
        """The subset, the baseline's score and the run's, for some or all of the run's samples."""
        for subset, part in scores.items():
            before = {score.sample.id: score for score in self.scores[subset]}
            yield from ((subset, before[score.sample.id], score) for score in part)

    def beside(self, scores: Scores) -> Scores:
        """The baseline's scores on those samples."""
        return {subset: [old for _, old, _ in self.pairs({subset: part})] for subset, part in scores.items()}


def change_of(before: Score, after: Score) -> Change:
    assert before.value is not None
    assert after.value is not None
    if loss := round(before.value - after.value, _SAME_PLACE):
        return "broke" if loss > 0 else "fixed"
    pairs = list(zip(before.readings, after.readings, strict=True))
    # Two texts that a judge found right both mean the truth. Two wrong ones may mean anything.
    both_right = after.judge_reply and after.value == 1 and isinstance(after.readings[0].answer, str)
    if not both_right and any(answers_differ(*pair) for pair in pairs):
        return "changed"
    return "reworded" if any(text_of(old) != text_of(new) for old, new in pairs) else "same"


def answers_differ(before: Reading, after: Reading) -> bool:
    return _meaning(before) != _meaning(after)


def text_of(reading: Reading) -> str:
    assert isinstance(reading.reply, Reply)
    return str(reading.reply.picture or reading.reply.text)


def _meaning(reading: Reading) -> object:
    if isinstance(reading.answer, tuple):
        return [[round(number, _SAME_PLACE) for number in place] for place in reading.answer]
    return reading.answer, reading.outcome
