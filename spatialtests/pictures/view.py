"""All that a protocol's prompt and parser may know of a sample. It is made from a question, which has no truth."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from spatialtests.images import LazyImage
from spatialtests.reading import Choice, Count, Places, YesNo
from spatialtests.records import Point, Question

Form = Literal["choice", "count", "yes_no", "point", "path", "other"]
FIELDS = ("question", "choices", "slots", "subject", "reference", "start")


@dataclass(frozen=True)
class View:
    question: str
    form: Form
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
        kind: Form = "other"
        options: dict[str, str] = {}
        if isinstance(form, Choice):
            kind, options = "choice", dict(zip(form.answers, form.options, strict=True))
        elif isinstance(form, YesNo):
            kind, options = "yes_no", {"yes": "yes", "no": "no"}
        elif isinstance(form, Count):
            kind = "count"
        elif isinstance(form, Places) and form.wanted == "point":
            kind = "path" if form.is_path else "point"
        return cls(
            question=parts.get("task") or parts.get("question") or getattr(form, "question", "") or question.prompt,
            form=kind,
            images=question.images,
            options=options,
            option_images=question.option_images,
            anchors=question.anchors,
            subject=parts.get("subject", "the thing that is asked about"),
            reference=parts.get("reference", "the thing that it is related to"),
        )

    @property
    def asks_for_the_farthest(self) -> bool:
        farther, nearer = (
            re.search(word, self.question, re.IGNORECASE) for word in (r"\bf[au]rthe", r"\b(clos|near)e")
        )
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
