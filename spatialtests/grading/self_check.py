"""The easy cases that a judge must get right before it grades: a few answers, scenes or pictures.

They catch a judge that says the same to everything, or guesses. How good it is beyond that, `check-judge` measures.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image, ImageDraw

from spatialtests.grading.rubrics import Rubric, listed_objects
from spatialtests.images import LazyImage
from spatialtests.printable import shortened
from spatialtests.reading import Choice
from spatialtests.reading.verdicts import SceneScoresForm
from spatialtests.records import NoReply, Question, Reply, SceneObject
from spatialtests.running.insisting import UNREADABLE

if TYPE_CHECKING:
    from spatialtests.pictures.protocol import Fallback

_ANSWERS = (
    ("What animal is on the sofa?", "cat", "cat", "dog"),
    ("How many cups are on the table?", "3", "3", "8"),
    ("Is the lamp left or right of the bed?", "left", "left", "right"),
    ("What colour is the car?", "blue", "blue", "yellow"),
    ("Is there a bicycle in the picture?", "yes", "yes", "no"),
    ("Is the shelf above or below the window?", "above", "above", "I cannot tell."),
    ("What is the man holding?", "umbrella", "He is holding an umbrella.", "He is holding a guitar."),
    ("Which is nearer, the tree or the house?", "tree", "The tree is nearer.", "The house is nearer."),
)
"""A question, its truth, a right reply and a wrong one."""
_SCENES = (
    (("red large metal cube", -2, 1), ("blue small rubber sphere", 2, -1)),
    (("green large rubber cylinder", 0, 2), ("gray small metal cube", -2, -2), ("purple large metal sphere", 3, 0)),
)
_UNLIKE_BOTH = tuple(("yellow small rubber cylinder", 9 + 2 * number, -9) for number in range(6))


class Case(NamedTuple):
    question: Question
    is_met_by: Callable[[Reply | NoReply], bool]


class SelfCheck(NamedTuple):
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
    """Under the very prompt with which it will grade."""
    if isinstance(rubric.form, SceneScoresForm):
        pairs = [("Describe the 3D scene.", _scene(one), _scene(one), _scene(_UNLIKE_BOTH)) for one in _SCENES]
    else:
        pairs = list(_ANSWERS)

    def is_graded(right: bool, said: Reply | NoReply) -> bool:
        if (grades := rubric.grades(said)) is None:
            return False
        return right == (fmean(dict(grades.scores).values()) > 0.5 if grades.correct is None else grades.correct)

    return SelfCheck(
        [Case(rubric.question(asked, truth, reply), partial(is_graded, True)) for asked, truth, reply, _ in pairs],
        [Case(rubric.question(asked, truth, reply), partial(is_graded, False)) for asked, truth, _, reply in pairs],
    )


def for_pictures(own: "Fallback") -> SelfCheck:
    """No right picture can be drawn for any protocol, so those are of a simple one. An unmarked one suits all."""
    from spatialtests.pictures.fallback import question_about, verdict_in

    sides = Choice(("left", "right"))
    ring = own.model_copy(
        update={
            "instruction": "The answer is the side on which a grey square has a red ring around it.",
            "evidence": "a red ring around the left or the right square",
            "invalid_if": ("neither square has a ring",),
        }
    )

    def is_read_as(answer: str | None, said: Reply | NoReply) -> bool:
        return (verdict := verdict_in(said, sides)) is not None and verdict.answer == answer

    def case(fallback: "Fallback", side: str | None) -> Case:
        return Case(question_about(_squares(side), fallback, sides, "left\nright"), partial(is_read_as, side))

    return SelfCheck([case(ring, side) for side in sides.options], [case(ring, None), case(own, None)])


def _scene(objects: Sequence[tuple[str, int, int]]) -> str:
    solid = SceneObject("", ("", "", "", ""), (0, 0, 0), (0, 0, 0), 0.5, 1)
    return listed_objects(tuple(replace(solid, name=name, location=(x, y, 0.5)) for name, x, y in objects))


def _squares(ringed: str | None) -> LazyImage:
    picture = Image.new("RGB", (448, 224), "white")
    pen = ImageDraw.Draw(picture)
    for side, middle in (("left", 112), ("right", 336)):
        pen.rectangle((middle - 40, 72, middle + 40, 152), fill="grey")
        if side == ringed:
            pen.ellipse((middle - 85, 27, middle + 85, 197), outline="red", width=10)
    return LazyImage.from_image(picture)
