"""The baseline's scores, and how each sample changed from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from spatialtests.answers.form import AnswerForm, Reading
from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Score
from spatialtests.core.records import Reply

Change = Literal["broke", "fixed", "changed", "reworded", "same"]

_SAME_PLACE = 9
"""The decimals to which answers are compared. One place written in two frames differs in its last bits."""


@dataclass(frozen=True)
class Baseline:
    """The accepted model's scores, which a run is compared with."""

    model: str
    scores: Scores
    """Its scores on the run's samples, in the same order."""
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

    def shared_with(self, scores: Scores) -> Scores:
        """Those of the run's scores whose samples the baseline has too."""
        ids = {subset: {score.sample.id for score in part} for subset, part in self.scores.items()}
        return {subset: [score for score in part if score.sample.id in ids[subset]] for subset, part in scores.items()}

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
    if not both_right and any(answers_differ(*pair, after.sample.form) for pair in pairs):
        return "changed"
    return "reworded" if any(text_of(old) != text_of(new) for old, new in pairs) else "same"


def became_unparsed(before: Score, after: Score) -> bool:
    pairs = zip(before.readings, after.readings, strict=True)
    return any(new.outcome == "unparsed" != old.outcome for old, new in pairs)


def answers_differ(before: Reading, after: Reading, form: AnswerForm) -> bool:
    if before.answer is None or after.answer is None:
        return (before.answer, before.outcome) != (after.answer, after.outcome)
    return bool(form.rounded(before.answer, _SAME_PLACE) != form.rounded(after.answer, _SAME_PLACE))


def text_of(reading: Reading) -> str:
    assert isinstance(reading.reply, Reply)
    return str(reading.reply.picture or reading.reply.text)
