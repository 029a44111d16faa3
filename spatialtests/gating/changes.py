"""The baseline's scores, and how each sample changed from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from spatialtests.answers.form import AnswerForm, Reading
from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Score
from spatialtests.core.records import Reply

Change = Literal["broke", "fixed", "changed", "reworded", "same"]

_SAME_PLACE = 9
"""The decimals to which answers are compared. One place written in two frames differs in its last bits."""


@dataclass(frozen=True)
class RowChanges:
    """How a subset's data has changed since the baseline answered it, apart from rows that are new."""

    relabelled: Mapping[str, tuple[Any, Any]]
    """The old and the new truth, by id."""
    altered: Sequence[str]
    """The rows whose question or images have changed."""
    removed: Sequence[str]


@dataclass(frozen=True)
class Baseline:
    """The accepted model's scores, which a run is compared with."""

    model: str
    scores: Scores
    """Its scores on those of the run's samples that it has, in the same order."""
    unlike: tuple[str, ...] = ()
    other_weights: bool = False
    """Whether the run's model is known to be another."""
    forced: bool = False
    """Whether it was stored by `--force-update`, although its run failed."""
    changes: Mapping[str, RowChanges] = field(default_factory=dict)

    def pairs(self, scores: Scores) -> Iterator[tuple[str, Score, Score]]:
        """The subset, the baseline's score and the run's, for those of these samples that the baseline has."""
        for subset, part in scores.items():
            in_line = zip(self.in_line_with(subset, part), part, strict=True)
            yield from ((subset, before, score) for before, score in in_line if before is not None)

    def shared_with(self, scores: Scores) -> Scores:
        """Those of the run's scores whose samples the baseline has too."""
        ids = {subset: {score.sample.id for score in part} for subset, part in self.scores.items()}
        return {subset: [score for score in part if score.sample.id in ids[subset]] for subset, part in scores.items()}

    def lacks(self, scores: Scores) -> bool:
        """Whether it has no reply to some of these samples."""
        return sum(map(len, self.shared_with(scores).values())) < sum(map(len, scores.values()))

    def in_line_with(self, subset: str, scores: Sequence[Score]) -> list[Score | None]:
        """For each of a subset's scores the baseline's, or None."""
        before = {score.sample.id: score for score in self.scores[subset]}
        return [before.get(score.sample.id) for score in scores]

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
