"""`AnswerForm`, the protocol that every kind of answer follows, and `read_reply`, where every reply is read."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from numpy.typing import ArrayLike

from spatialtests.answers.reading.reasoning import after_reasoning, has_ended
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Place
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.regions import Mask, Region

READER_VERSION = 2
"""Raise it when some reply would be read as another answer."""
SCORER_VERSION = 1
"""Raise it when some answer would get another score."""
MAX_ANSWER_CHARACTERS = 50_000
"""A reply that is longer than this, reasoning aside, is not read."""
_NOT_TEXT = NoReply("the model drew a picture, and was asked for text. To have it draw, pass --interface=picture.")

Answer: TypeAlias = Any
"""What a form reads from a reply. Each form has its own type, which is immutable."""
Truth: TypeAlias = Any
"""What a form scores an answer against."""
Outcome = Literal["answered", "unparsed", "truncated", "refused", "error"]


@dataclass(frozen=True)
class Parsing:
    """How a picture was read."""

    note: str = ""
    code: str | None = None
    """Why the picture gave no answer."""
    found: Mask | None = None
    """What was taken for the drawing, laid over the source image."""
    judge_reply: Reply | None = None
    """What the fallback parser said."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A reply, and the answer that was read from it."""

    reply: Reply | NoReply
    answer: Answer | None
    outcome: Outcome
    parsing: Parsing | None = None

    def counts_as(self, outcome: str) -> bool:
        """A reply that hit the token cap counts as truncated, even if its answer could be read."""
        hit_the_cap = isinstance(self.reply, Reply) and self.reply.truncated
        return self.outcome == outcome or (outcome == "truncated" and hit_the_cap)


class Overlay(NamedTuple):
    """What the report page draws over a sample's first image. Places are in fractions of its width and height."""

    target: Region | None = None
    marks: Sequence[Place] = ()
    true_lines: Sequence[ArrayLike] = ()
    answered_lines: Sequence[ArrayLike] = ()
    error_lines: Sequence[ArrayLike] = ()
    """From each answered centre to the true one that it is paired with."""


class AnswerForm(Protocol):
    """One kind of answer: how it is asked for, read, scored, guessed at and shown.

    A form subclasses this and implements `read`. The other methods suit an answer that is a word or a whole number,
    and is right if it equals the truth. A form never holds the truth, so that no reader can be led by it.
    """

    instruction: ClassVar[str] = ""
    """What is added to a question from a team's own file."""
    needs_judge: ClassVar[bool] = False
    has_coordinates: ClassVar[bool] = False
    is_drawn: ClassVar[bool] = False
    is_long: ClassVar[bool] = False
    """Whether an answer is too long to print, so that a failure shows its measures instead."""

    # Reading

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        """The one answer that `text` gives, or None. A text that was `cut_short` must state it outright."""

    def read_reply(self, reply: Reply) -> Reading:
        """Set the reply's reasoning aside, and `read` the rest."""
        if reply.picture:
            return Reading(_NOT_TEXT, None, "error")
        if reply.refused:
            return Reading(reply, None, "refused")
        cut_short = is_cut_short(reply)
        text = after_reasoning(reply.text, cut_short=cut_short)
        if text is None:
            return Reading(reply, None, "truncated")
        answer = self.read(text, cut_short=cut_short) if len(text) <= MAX_ANSWER_CHARACTERS else None
        if answer is None:
            return Reading(reply, None, "truncated" if reply.truncated else "unparsed")
        return Reading(reply, answer, "answered")

    # Scoring

    def measure(self, answer: Answer | None, truth: Truth) -> dict[str, float]:
        """The answer's `accuracy` and any further measures, each from 0 to 1. No answer is a wrong answer."""
        if not isinstance(truth, str | int):
            raise DataError(
                f"no answer can be scored against the truth {shortened(repr(truth), 60)}. Give a str or an int."
            )
        return {"accuracy": float(answer == truth)}

    def guess(self, truths: Sequence[Truth]) -> Answer | None:
        """The best single answer to a subset with these truths."""
        return Counter(truths).most_common(1)[0][0]

    def chance(self, truth: Truth, guess: Answer | None) -> dict[str, float]:
        """What a model that cannot see would get on a sample, on those measures for which that is known."""
        return self.measure(guess, truth)

    def for_judge(self, answer: Answer, truth: Truth) -> tuple[str, str]:
        """The truth and the answer, as a judge is shown them."""
        return str(truth), str(answer)

    # Checking data

    @classmethod
    def parse_truth(cls, text: str) -> Truth:
        """The truth that a cell of a team's own file gives. Raises ValueError, with the reason, if it gives none."""
        return text

    def expected_truth(self, truth: Truth) -> str | None:
        """The kind of truth to give instead, or None if some reply could match this one."""
        return None if isinstance(truth, str | int) else "a str or an int"

    def truth_warning(self, truth: Truth) -> str | None:
        """What looks wrong about a truth that can still be scored."""
        return None

    # Storing and showing

    def stored_truth(self, truth: Truth) -> Any:
        """The truth as JSON."""
        return truth

    def stored_answer(self, answer: Answer) -> Any:
        """The answer as JSON."""
        return answer

    def rounded(self, answer: Answer, digits: int) -> Any:
        """The answer without the last digits of its numbers, for comparing two answers and for a snapshot."""
        return answer

    def describe(self, answer: Answer) -> str | int:
        """The answer in a few words."""
        return plainly(answer)

    def is_approximate(self, answer: Answer) -> bool:
        """Whether even a good answer of this kind scores a little below 1."""
        return False

    def overlay(self, answer: Answer | None, truth: Truth) -> Overlay:
        """What the report page draws over the sample's first image."""
        return Overlay()

    # Asking in other ways

    @property
    def name(self) -> str:
        """The name by which a drawing protocol knows this kind, or "other" if none can draw it."""
        return "other"

    @property
    def labels(self) -> Mapping[str, str]:
        """The text of each answer, where there are only a few."""
        return {}

    def text_form(self) -> "AnswerForm":
        """The form that scores and shows its answers: itself, unless they are drawn."""
        return self

    def in_frame(self, frame: str, wanted: Literal["point", "box"]) -> "AnswerForm":
        """The form that reads coordinates in that frame."""
        return self

    def rotations(self, prompt: str) -> list[tuple["AnswerForm", Callable[[str], str]]]:
        """For each other order of its options, the form that reads it and a function that rewrites the prompt."""
        return []

    @property
    def asks_for_a_side(self) -> bool:
        """Whether left or right is the answer. A mirror then changes the truth, and not the question."""
        return False

    def mirrored(self, truth: Truth, image: LazyImage) -> tuple["AnswerForm", Truth]:
        """The form and the truth for `image`, which is the mirror image of the sample's."""
        return self, truth

    def agree_in_mirror(self, plain: Answer, mirror: Answer, *, both_right: bool) -> bool:
        """Whether the answers to a scene and to its mirror image say the same."""
        return bool(plain == mirror)


def read_reply(reply: Reply | NoReply, form: AnswerForm) -> Reading:
    """Read the answer in a reply. Readers never see the truth and never guess: in doubt, they read nothing."""
    return Reading(reply, None, "error") if isinstance(reply, NoReply) else form.read_reply(reply)


def is_cut_short(reply: Reply) -> bool:
    """Whether the token cap fell before the end of the model's turn."""
    return reply.truncated and not has_ended(reply.text)


def plainly(value: object) -> str | int:
    """A word or a whole number as it is, and anything else as its text."""
    return value if isinstance(value, str | int) else str(value)


def swap_sides(text: str) -> str:
    """The text with left for right, and right for left."""
    return re.sub(r"\b(?:left|right)\b", lambda side: "left" if side[0] == "right" else "right", text)
