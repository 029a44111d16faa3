"""All that a protocol's prompt and parser may know of a sample. It is made from a question, which has no truth."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, cast

from spatialtests.answers.sample import Question
from spatialtests.core.geometry import Point
from spatialtests.core.images import LazyImage

DrawableForm = Literal["choice", "count", "yes_no", "point", "path", "length", "other"]

FIELDS = ("question", "choices", "slots", "subject", "reference", "start")


@dataclass(frozen=True)
class View:
    """What a protocol may know of a sample."""

    question: str
    form: DrawableForm
    images: tuple[LazyImage, ...]
    """The first is the one to draw on."""
    options: Mapping[str, str]
    """The text of each answer that may be given."""
    option_images: tuple[LazyImage, ...]
    anchors: Mapping[str, Point]
    subject: str
    reference: str

    @classmethod
    def of(cls, question: Question) -> "View":
        form, parts = question.form, question.parts
        return cls(
            question=parts.get("task") or parts.get("question") or getattr(form, "question", "") or question.prompt,
            form=cast(DrawableForm, form.name),
            images=question.images,
            options=form.labels,
            option_images=question.option_images,
            anchors=question.anchors,
            subject=parts.get("subject", "the thing that is asked about"),
            reference=parts.get("reference", "the thing that it is related to"),
        )

    @property
    def asks_for_the_farthest(self) -> bool:
        farther = re.search(r"\bf[au]rthe", self.question, re.IGNORECASE)
        nearer = re.search(r"\b(clos|near)e", self.question, re.IGNORECASE)
        return bool(farther and not nearer)

    @property
    def choices(self) -> str:
        if all(answer == text for answer, text in self.options.items()):
            return "; ".join(self.options)
        return "\n".join(f"{answer}. {text}" for answer, text in self.options.items())

    @property
    def fields(self) -> dict[str, str]:
        """What each of `FIELDS` stands for in a prompt."""
        start = self.anchors.get("start")
        return {
            "question": self.question,
            "choices": self.choices,
            "slots": str(len(self.options)),
            "subject": self.subject,
            "reference": self.reference,
            "start": f"x = {start.x:.3f}, y = {start.y:.3f}" if start else "",
        }
