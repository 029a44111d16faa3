"""The easy cases that a judge must get right before it grades: a few answers, scenes or pictures.

They catch a judge that says the same to everything, or guesses. How good it is beyond that, `check-judge` measures.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image, ImageDraw

from spatialtests.answers.choice import Choice
from spatialtests.answers.sample import Question
from spatialtests.answers.text.rubric import Rubric
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.running.retry import UNREADABLE

if TYPE_CHECKING:
    from spatialtests.answers.drawn.protocol import Fallback


class Case(NamedTuple):
    """An easy question for a judge, and the test of its reply."""

    question: Question
    is_met_by: Callable[[Reply | NoReply], bool]


class SelfCheck(NamedTuple):
    """The right answers that a judge must accept, and the wrong ones that it must reject."""

    to_accept: Sequence[Case]
    to_reject: Sequence[Case]

    @property
    def questions(self) -> list[Question]:
        return [case.question for case in (*self.to_accept, *self.to_reject)]

    def failure(self, replies: Sequence[Reply | NoReply]) -> str | None:
        """Why a judge that gave these replies to the `questions` must not grade, if it must not."""
        reasons = [reply.reason for reply in replies if isinstance(reply, NoReply)]
        if outage := next((reason for reason in reasons if not reason.startswith(UNREADABLE)), None):
            return outage
        cases = zip((*self.to_accept, *self.to_reject), replies, strict=True)
        met = [case.is_met_by(reply) for case, reply in cases]
        accepted, rejected = sum(met[: len(self.to_accept)]), sum(met[len(self.to_accept) :])
        # To let a wrong answer through is the worse mistake.
        if accepted >= len(self.to_accept) * 3 / 4 and rejected >= len(self.to_reject) * 7 / 8:
            return None
        unread = f" On {len(reasons)}, {shortened(reasons[0], 300)}" if reasons else ""
        return (
            f"in its self-check on easy cases, it accepted {accepted} of {len(self.to_accept)} right ones and rejected "
            f"{rejected} of {len(self.to_reject)} wrong ones.{unread} Use a better judge, or pass --judge-check=off "
            "to trust it anyway."
        )


def for_rubric(rubric: Rubric) -> SelfCheck:
    """The self-check for a judge of text, under the very prompt with which it will grade."""
    pairs = rubric.easy_cases

    def is_graded(right: bool, said: Reply | NoReply) -> bool:
        grades = rubric.grades(said)
        if grades is None:
            return False
        return right == (fmean(dict(grades.scores).values()) > 0.5 if grades.correct is None else grades.correct)

    return SelfCheck(
        [Case(rubric.question(asked, truth, reply), partial(is_graded, True)) for asked, truth, reply, _ in pairs],
        [Case(rubric.question(asked, truth, reply), partial(is_graded, False)) for asked, truth, _, reply in pairs],
    )


def for_pictures(own: "Fallback") -> SelfCheck:
    """The self-check for a judge of pictures. Right ones need a simple protocol; an unmarked one suits any."""
    from spatialtests.answers.drawn.fallback import question_about, verdict_in

    sides = Choice(("left", "right"))
    ring = own.model_copy(
        update={
            "instruction": "The answer is the side on which a grey square has a red ring around it.",
            "evidence": "a red ring around the left or the right square",
            "invalid_if": ("neither square has a ring",),
        }
    )

    def is_read_as(answer: str | None, said: Reply | NoReply) -> bool:
        verdict = verdict_in(said, sides)
        return verdict is not None and verdict.answer == answer

    def case(fallback: "Fallback", side: str | None) -> Case:
        return Case(question_about(_squares(side), fallback, sides, "left\nright"), partial(is_read_as, side))

    return SelfCheck([case(ring, side) for side in sides.options], [case(ring, None), case(own, None)])


def _squares(ringed: str | None) -> LazyImage:
    picture = Image.new("RGB", (448, 224), "white")
    pen = ImageDraw.Draw(picture)
    for side, middle in (("left", 112), ("right", 336)):
        pen.rectangle((middle - 40, 72, middle + 40, 152), fill="grey")
        if side == ringed:
            pen.ellipse((middle - 85, 27, middle + 85, 197), outline="red", width=10)
    return LazyImage.from_image(picture)
