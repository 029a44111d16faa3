"""The records that flow from benchmark to report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from PIL.Image import Image

    from spatialtests.images import LazyImage

Answer = str | int
Outcome = Literal["answered", "unparsed", "truncated", "refused", "error"]


class AnswerForm(Protocol):
    """What kind of answer a question wants, and how to find it in a reply. It never holds the truth."""

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        """The one answer that `text` gives, or None. A text that was `cut_short` must state it outright."""


@dataclass(frozen=True)
class Question:
    """One way of asking a sample."""

    prompt: str
    images: tuple[LazyImage, ...]
    form: AnswerForm


@dataclass(frozen=True)
class Sample:
    """One row of a benchmark, with a question for each order of its options."""

    id: str
    questions: tuple[Question, ...]
    truth: Answer
    cluster: str
    """Names the photo. Samples of one photo are not independent evidence."""
    slices: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """All that a model is shown. The images are upright, 8-bit RGB."""

    prompt: str
    images: Sequence[Image]
    max_new_tokens: int


@dataclass(frozen=True)
class Reply:
    """What a model said, and whether it hit the token cap or declined."""

    text: str
    truncated: bool = False
    refused: bool = False


@dataclass(frozen=True)
class NoReply:
    """Stands where a reply should be when the run broke. It is never scored and never cached."""

    reason: str


@dataclass(frozen=True)
class Reading:
    """A reply, and the answer that was read from it."""

    reply: Reply | NoReply
    answer: Answer | None
    outcome: Outcome


@dataclass(frozen=True)
class Score:
    """How a sample went: a reading per question, and their mean score, which is None after an error."""

    sample: Sample
    readings: tuple[Reading, ...]
    value: float | None
