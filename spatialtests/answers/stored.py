"""How a reply and its answer stand in a snapshot and in samples.jsonl, and how they are read back."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, Field, JsonValue, PositiveInt, StrictInt, StrictStr

from spatialtests.answers.form import Answer, AnswerForm, Reading, Truth, plainly
from spatialtests.answers.places.form import listed_places, rounded_places
from spatialtests.answers.scene.objects import Scene
from spatialtests.core.drawings import Drawing
from spatialtests.core.geometry import Box, Point
from spatialtests.core.records import Reply


class StoredPicture(BaseModel):
    """A reply that is a picture."""

    picture: str
    """Its path, from the folder of the file that names it."""


class StoredReply(BaseModel):
    """One reply, as snapshots, samples.jsonl and recordings hold it."""

    reply: str | StoredPicture
    judge_reply: str | None = None
    truncated: bool = False
    refused: bool = False
    input_size: tuple[PositiveInt, PositiveInt] | None = None

    @staticmethod
    def record_of(reading: Reading, pictures: str) -> dict[str, Any]:
        """The keys to write for a reading that has a reply. `pictures` is the folder that holds the file's pictures."""
        reply, judge_reply = reading.reply, reading.parsing and reading.parsing.judge_reply
        assert isinstance(reply, Reply)
        said = {"picture": f"{pictures}/{reply.picture.name}"} if reply.picture else reply.text
        judged = {"judge_reply": judge_reply.text} if judge_reply else {}
        flags = {"truncated": reply.truncated, "refused": reply.refused, "input_size": reply.input_size}
        return {"reply": said, **judged, **{key: value for key, value in flags.items() if value}}

    def restored(self, load: Callable[[str], Drawing]) -> Reply:
        """The reply as the model gave it. `load` gets a picture by its path."""
        if isinstance(self.reply, str):
            return Reply(self.reply, self.truncated, self.refused, self.input_size)
        return Reply("", self.truncated, self.refused, picture=load(self.reply.picture))


class StoredArea(BaseModel, frozen=True):
    """A painted area, of which a report keeps only the hash and the size."""

    mask: str
    share: float

    def __str__(self) -> str:
        return f"{self.share:.1%} of the image (mask {self.mask[:12]})"


StoredAnswer = Annotated[
    StrictStr | StrictInt | tuple[Point | Box, ...] | Scene | StoredArea | JsonValue, Field(union_mode="left_to_right")
]


class AlreadyRead(AnswerForm):
    """Stands in for the form of a sample that is loaded from a report, which does not store its options."""

    def read(self, text: str, *, cut_short: bool = False) -> None:
        """Its replies cannot be read anew."""

    def measure(self, answer: Answer | None, truth: Truth) -> dict[str, float]:
        return {"accuracy": float(answer == truth)}

    def rounded(self, answer: Answer, digits: int) -> Any:
        return rounded_places(answer, digits) if isinstance(answer, tuple) else answer

    def describe(self, answer: Answer) -> str | int:
        return listed_places(answer) if isinstance(answer, tuple) else plainly(answer)
