"""Asks a question under a protocol, and reads the picture that comes back."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

from spatialtests.answers.drawn.answers import as_answer
from spatialtests.answers.drawn.canvas import Canvas, Encoder
from spatialtests.answers.drawn.faults import NO_PICTURE, PARSER_FAILED, UNREAD, DrawingError
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.drawn.view import View
from spatialtests.answers.form import Answer, AnswerForm, Parsing, Reading, Truth
from spatialtests.answers.places.targets import Area
from spatialtests.answers.sample import Question
from spatialtests.core.errors import describe
from spatialtests.core.images import LazyImage
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.regions import Mask
from spatialtests.core.templates import filled


@dataclass(frozen=True, eq=False)
class Drawn(AnswerForm):
    """The answer is a picture, which is parsed into an answer of the form `written`."""

    protocol: VisualProtocol
    view: View
    written: AnswerForm
    """The form of the same question when it is answered in words."""
    encoder: Encoder | None = None
    _parsed: dict[Reply, Reading] = field(default_factory=dict)
    """A subset is scored for its own gate, and again for `overall`."""
    is_drawn: ClassVar[bool] = True

    @classmethod
    def of(cls, question: Question, protocol: VisualProtocol, encoder: Encoder | None = None) -> "Drawn":
        return cls(protocol, View.of(question), question.form, encoder)

    @property
    def wants_an_area(self) -> bool:
        return self.protocol.output is Area

    @property
    def images(self) -> tuple[LazyImage, ...]:
        """The images that the model is given."""
        return self.view.images[:1] if self.protocol.images == "first" else self.view.images

    def asking(self, question: Question) -> Question:
        return replace(question, content=(*self.images, filled(self.protocol.prompt, self.view.fields)), form=self)

    def text_form(self) -> AnswerForm:
        return self.written

    def measure(self, answer: Answer | None, truth: Truth) -> dict[str, float]:
        unpainted = {"mask_recall": 0.0, "mask_iou": 0.0} if self.wants_an_area else {}
        return unpainted | self.written.measure(answer, truth)

    def chance(self, truth: Truth, guess: Answer | None) -> dict[str, float]:
        chance = self.written.chance(truth, guess)
        return {**chance, "mask_iou": chance["accuracy"]} if self.wants_an_area else chance

    def read(self, text: str, *, cut_short: bool = False) -> None:
        """Words are no answer."""

    def read_reply(self, reply: Reply) -> Reading:
        if reply not in self._parsed:
            self._parsed[reply] = self._reading(reply)
        return self._parsed[reply]

    def _reading(self, reply: Reply) -> Reading:
        if reply.refused or reply.picture is None:
            parsing = Parsing("no picture came", NO_PICTURE)
            return Reading(reply, None, "refused" if reply.refused else "unparsed", parsing)
        canvas = None
        try:
            canvas = self._edited(reply.picture.image)
            if self.protocol.fallback:
                return Reading(reply, None, "unparsed", Parsing("no judge has read it", UNREAD))
            value = self.protocol.run(canvas)
            answer = as_answer(value, self.view)
        except DrawingError as error:
            return Reading(reply, None, "unparsed", Parsing(str(error), error.code, _found_on(canvas)))
        except Exception as error:  # Ours or a library's, and so no fault of the model's.
            problem = f"the parser of {self.protocol.name} failed: {describe(error)}"
            return Reading(NoReply(problem), None, "error", Parsing(problem, PARSER_FAILED))
        found = value.mask if isinstance(value, Area) else _found_on(canvas)
        return Reading(reply, answer, "answered", Parsing("; ".join(canvas.notes), None, found))

    def _edited(self, picture: LazyImage) -> Canvas:
        """The picture's canvas, once it is known to differ from the input. No protocol can leave this check out."""
        canvases = [Canvas(picture, self.view, self.encoder, source=index) for index in range(len(self.images))]
        if self.protocol.fallback and canvases[0].is_blank:
            raise DrawingError("no_answer_drawn", "the picture is blank")
        # A judge or CLIP would find an answer in any picture. Where the next view is asked for, to move is to answer.
        strictly = self.protocol.fallback or "clip" in self.protocol.needs
        may_move = "option_images" in self.protocol.needs
        for canvas in (canvas for canvas in canvases if not (may_move and canvas.moved)):
            if canvas.is_unedited or (strictly and canvas.is_only_filtered):
                raise DrawingError("no_answer_drawn", "the picture is the model's input")
        return canvases[0]


def _found_on(canvas: Canvas | None) -> Mask | None:
    return Mask.of(canvas.found) if canvas and canvas.found.any() else None
