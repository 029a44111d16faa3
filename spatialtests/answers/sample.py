"""A benchmark's sample with its questions, and the score that the replies to them get."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Self

from spatialtests.answers.form import AnswerForm, Reading, Truth
from spatialtests.core.clips import LazyClip
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Point
from spatialtests.core.hashing import short_digest
from spatialtests.core.images import LazyImage
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.sharing import EMPTY, empty, shared
from spatialtests.core.templates import filled

PLAIN_ACCURACY = "plain_accuracy"
"""The measure of a sample that `needs_every_order`, for its first order alone."""

Medium = LazyImage | LazyClip

Segment = str | Medium


@dataclass(frozen=True, slots=True, init=False)
class Question:
    """One way of asking a sample: text, images and clips in order, and the form of the answer."""

    content: tuple[Segment, ...]
    form: AnswerForm
    parts: Mapping[str, str]
    """What another wording can be built from: the `question` without its format instruction, and the `object`."""
    depths: tuple[DepthMap, ...]
    """With depth input, a map for each photo. Their pictures are the last of the `images`."""
    anchors: Mapping[str, Point]
    """Places that the question speaks of: the `start` of a path, or the marks that its options stand for."""
    option_images: tuple[LazyImage, ...]
    """Where the options are pictures, one for each. They are among the `images`."""

    def __init__(
        self,
        prompt: str | None = None,
        images: Sequence[Medium] | None = None,
        form: AnswerForm | None = None,
        parts: Mapping[str, str] | None = None,
        *,
        content: Sequence[Segment] | None = None,
        depths: tuple[DepthMap, ...] = (),
        anchors: Mapping[str, Point] | None = None,
        option_images: tuple[LazyImage, ...] = (),
    ) -> None:
        """The images and clips come first, and then the prompt. For any other order, give `content` in their place."""
        if not isinstance(images, tuple | list | None) or any(isinstance(image, str) for image in images or ()):
            raise DataError("a Question's images must be a tuple, such as (LazyImage.from_file(path),).")
        content = tuple(content or ())
        if prompt is not None or images is not None:  # `dataclasses.replace` gives them beside the former content.
            images = [part for part in content if not isinstance(part, str)] if images is None else images
            prompt = "".join(part for part in content if isinstance(part, str)) if prompt is None else prompt
            content = (*images, prompt)
        values = content, form, parts or EMPTY, depths, anchors or EMPTY, option_images
        for name, value in zip(Question.__dataclass_fields__, values, strict=True):
            object.__setattr__(self, name, value)

    @property
    def prompt(self) -> str:
        """All of the question's text."""
        return "".join([part for part in self.content if isinstance(part, str)])

    @property
    def media(self) -> tuple[Medium, ...]:
        return tuple([part for part in self.content if not isinstance(part, str)])

    @property
    def clips(self) -> list[LazyClip]:
        return [part for part in self.content if isinstance(part, LazyClip)]

    @property
    def images(self) -> tuple[LazyImage, ...]:
        """Its images, with each clip's frames in the clip's place."""
        return tuple([one for part in self.media for one in (part.frames if isinstance(part, LazyClip) else [part])])

    @property
    def is_interleaved(self) -> bool:
        """Whether some text comes before an image or a clip."""
        return any(isinstance(part, str) for part in self.content[: len(self.media)])

    @property
    def layout(self) -> list[str | tuple[str] | None]:
        """The content with None for each image, and for each clip its hash in a tuple."""
        return [
            part if isinstance(part, str) else (part.digest,) if isinstance(part, LazyClip) else None
            for part in self.content
        ]

    def map_text(self, change: Callable[[str], str]) -> Self:
        return replace(self, content=tuple(change(part) if isinstance(part, str) else part for part in self.content))

    def map_images(self, change: Callable[[LazyImage], LazyImage]) -> Self:
        """The question with each image and each frame changed."""
        changed = (part.map_frames(change) if isinstance(part, LazyClip) else change(part) for part in self.media)
        return replace(self, content=tuple(part if isinstance(part, str) else next(changed) for part in self.content))

    def with_frames(self, count: int) -> Self:
        """The question with that many frames of each clip."""
        content = tuple(part.sampled(count) if isinstance(part, LazyClip) else part for part in self.content)
        return self if content == self.content else replace(self, content=content)

    def with_images_added(self, images: Sequence[LazyImage], legend: str) -> Self:
        """The question with these images after its own, and the legend before its text."""
        if self.is_interleaved:
            return replace(self, content=(legend, *self.content, *images))
        return replace(self, content=(*self.media, *images, legend + self.prompt))

    def reworded(self, template: str) -> Self:
        """The question in the template's words. Interleaved images keep their places within its `{prompt}`."""
        values = {**self.parts, "prompt": self.prompt}
        before, *after = re.split(r"(?i)\{\s*prompt\s*\}", template, maxsplit=1)
        if not (self.is_interleaved and after):
            return replace(self, content=(*self.media, filled(template, values)))
        content = filled(before, values), *self.content, filled(after[0], values)
        return replace(self, content=tuple(filter(None, content)))


@dataclass(frozen=True, slots=True)
class Sample:
    """One row of a benchmark, with a question for each order of its options."""

    id: str
    questions: tuple[Question, ...]
    truth: Truth
    cluster: str
    """Names the photo or video. Samples of one are not independent evidence."""
    slices: Mapping[str, str] = field(default_factory=empty)
    depth: DepthMap | None = None
    """The benchmark's own map of the photo."""
    original: "Sample | None" = None
    """The sample as the benchmark has it, once it has been reworded for a model or given depth."""
    needs_every_order: bool = False
    """Whether it is right only if all its questions are. Otherwise it scores their mean."""
    blind_score: float | None = None
    """What a rule that never looks, and goes by the options' words, scores on it."""

    @property
    def form(self) -> AnswerForm:
        """The form that scores and shows its answers."""
        return self.questions[0].form.text_form()

    @property
    def has_video(self) -> bool:
        return any(isinstance(part, LazyClip) for part in self.questions[0].content)

    @property
    def original_questions(self) -> tuple[Question, ...]:
        return (self.original or self).questions

    @property
    def stored_truth(self) -> Any:
        return self.form.stored_truth(self.truth)

    @property
    def images_hash(self) -> str:
        return short_digest([medium.digest for medium in self.original_questions[0].media])

    @property
    def question_hash(self) -> str:
        questions = self.original_questions
        texts = [question.layout if question.is_interleaved else question.prompt for question in questions]
        return short_digest([*texts, *questions[0].anchors.items()])


@dataclass(frozen=True, slots=True)
class Score:
    """How a sample went: a reading per question, and their mean score, which is None after an error."""

    sample: Sample
    readings: tuple[Reading, ...]
    value: float | None
    measures: Mapping[str, float] = field(default_factory=empty)
    """Its other measures by name, each from 0 to 1."""
    judge_reply: Reply | NoReply | None = None
    """What the judge said of its answer, if one was asked."""
    probed: Mapping[str, "Score"] = field(default_factory=empty)
    """How the sample went when it was asked in another way, by the name of that probe."""
    chance: Mapping[str, float] = field(default_factory=empty)
    """What a guess would get: its `accuracy`, and those other measures for which that is known."""

    @property
    def pictures(self) -> list[Drawing]:
        return [one.reply.picture for one in self.readings if isinstance(one.reply, Reply) and one.reply.picture]

    @property
    def was_drawn(self) -> bool:
        return self.sample.questions[0].form.is_drawn


def score_sample(sample: Sample, readings: Sequence[Reading]) -> Score:
    """The mean accuracy of the sample's readings, with the first one's other measures."""
    if any(reading.outcome == "error" for reading in readings):
        return Score(sample, tuple(readings), None)
    measures = [sample.questions[0].form.measure(reading.answer, sample.truth) for reading in readings]
    accuracies = [measured.pop("accuracy") for measured in measures]
    if sample.needs_every_order:
        return Score(sample, tuple(readings), min(accuracies), {**measures[0], PLAIN_ACCURACY: accuracies[0]})
    value = fmean(accuracies)
    return Score(sample, tuple(readings), shared(value), measures[0] or EMPTY)
