"""Tries a protocol on other samples than it was planned with. A painter need not be right, only readable."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from PIL import Image, ImageDraw

from spatialtests.answers.drawn.canvas import Encoder
from spatialtests.answers.drawn.fallback import questions_on, read_by, verdict_in
from spatialtests.answers.drawn.form import Drawn
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.drawn.synthetic import CannotDrawError, answer_to, drawn, source_of
from spatialtests.answers.sample import Sample, Score, score_sample
from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import ModelError
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply, Reply
from spatialtests.running.builder.contracts import PlanningData
from spatialtests.running.builder.plans import PlanError
from spatialtests.running.helper_model import HelperModel
from spatialtests.running.judging.judge import Judge
from spatialtests.running.retry import UNREADABLE

ENOUGH = 2 / 3 - 1e-9

_MAX_NEW_TOKENS = 1024

_FEWEST_WORDS = 3


class SmokeError(PlanError):
    """A protocol failed its smoke test. `pictures` are those that could not be read."""

    def __init__(self, problem: str, pictures: Sequence[LazyImage] = ()) -> None:
        super().__init__(problem)
        self.pictures = pictures


class GenerationError(Exception):
    """Too few pictures came. That says nothing of the protocol, so it costs no revision."""


@dataclass(frozen=True)
class SmokeTest:
    """Tries a protocol on synthetic drawings, on decoys and, given a painter, on generated pictures."""

    painter: HelperModel | None
    judge: Judge | None
    encoder: Encoder | None

    def passed(self, protocol: VisualProtocol, data: PlanningData) -> dict[str, int]:
        """Raise unless the protocol passes. Return how many pictures of each kind it was tried on."""
        samples = [_as_drawn(sample, protocol, self.encoder) for sample in data.for_smoke]
        tried = {"samples": len(samples), "synthetic": _check_synthetic(samples)}
        for sample in samples:
            _check_copy(sample)
        if protocol.fallback and self.judge:
            tried["decoys"] = self._check_decoys(samples, data.name)
        if self.painter:
            tried["generated"] = self._check_generated(self.painter, samples, data.name)
        return tried

    def _check_decoys(self, samples: Sequence[Sample], task: str) -> int:
        """Refuse a fallback whose reader takes a written label for evidence: that is an answer code."""
        scores = self._read([_scored(sample, _labelled(_form(sample))) for sample in samples], task)
        if taken := sum(score.readings[0].answer is not None for score in scores):
            raise SmokeError(f"the reader took a bare written label for evidence in {taken} of {len(scores)} pictures")
        return len(scores)

    def _check_generated(self, painter: HelperModel, samples: Sequence[Sample], task: str) -> int:
        replies = _painted(painter, samples, task)
        came = [
            (sample, reply.picture)
            for sample, reply in zip(samples, replies, strict=True)
            if isinstance(reply, Reply) and reply.picture
        ]
        if len(came) < ENOUGH * len(samples):
            reason = next((reply.reason for reply in replies if isinstance(reply, NoReply)), "the others were words")
            raise GenerationError(f"{len(came)} of {len(samples)} pictures came: {shortened(reason, 300)}")
        first = self._read([_scored(sample, picture) for sample, picture in came], task)
        second = self._read([_scored(sample, _degraded(picture)) for sample, picture in came], task)
        _check_readable(first)
        steady = sum(map(_alike, first, second))
        if steady < ENOUGH * len(came):
            raise SmokeError(f"only {steady} of {len(came)} pictures were read alike after resizing and JPEG")
        return len(came)

    def _read(self, scores: list[Score], task: str) -> list[Score]:
        judge = self.judge
        if not (judge and _form(scores[0].sample).protocol.fallback):
            return scores
        if self.painter:
            self.painter.unload()
        judge.ask((task, question) for score in scores for _, _, question in questions_on(score))
        read = [read_by(lambda _, question: judge.reply_to(question), score) for score in scores]
        for reply in (score.judge_reply for score in read):
            if isinstance(reply, NoReply) and not reply.reason.startswith(UNREADABLE):
                raise ModelError(f"the judge failed: {reply.reason}")
        return read


def _check_synthetic(samples: Sequence[Sample]) -> int:
    """Check that synthetic drawings are read back. One may be lost on scenery of its own colour, but none misread.

    The messages do not tell right drawings from wrong ones, since the planner may see them.
    """
    scores = []
    for sample, right in product(samples, (True, False)):
        form = _form(sample)
        with suppress(CannotDrawError):
            picture = drawn(form.protocol, form.view, answer_to(sample, form, right=right))
            score = _scored(sample, Drawing.of(picture))
            scores.append(score)
            if score.readings[0].answer is not None and round(score.value or 0) != right:
                raise SmokeError("a synthetic drawing of the primitive was read as another answer")
    protocol = _form(samples[0]).protocol
    if not scores and protocol.primitive and "clip" not in protocol.needs:
        raise SmokeError(f"no answer of a sample can be drawn as the primitive {protocol.primitive.shape}")
    unread = [score for score in scores if score.readings[0].answer is None]
    if len(scores) - len(unread) < ENOUGH * len(scores):
        raise SmokeError(f"synthetic drawings of the primitive were not read back ({_codes(unread)})")
    return len(scores)


def _codes(scores: Sequence[Score]) -> str:
    parsings = (score.readings[0].parsing for score in scores)
    return ", ".join(sorted({parsing.code for parsing in parsings if parsing and parsing.code}))


def _check_copy(sample: Sample) -> None:
    copy = _degraded(Drawing.of(source_of(_form(sample).view)))
    if _scored(sample, copy).readings[0].answer is not None:
        raise SmokeError("a copy of the input was read as an answer")


def _check_readable(scores: Sequence[Score]) -> None:
    unread = [score for score in scores if score.readings[0].answer is None]
    answered, is_fallback = len(scores) - len(unread), _form(scores[0].sample).protocol.fallback
    # A judge that rejects a picture has done its job.
    usable = sum(score.value is not None for score in scores) if is_fallback else answered
    if usable < ENOUGH * len(scores) or not answered:
        problem = f"only {answered} of {len(scores)} generated pictures gave an answer ({_codes(scores)})"
        raise SmokeError(problem, [picture.image for score in unread for picture in score.pictures])
    verdicts = (verdict_in(score.judge_reply, _form(score.sample).written) for score in scores if score.judge_reply)
    evidence = [verdict.evidence for verdict in verdicts if verdict and verdict.answer is not None]
    if sum(len(text.split()) >= _FEWEST_WORDS for text in evidence) < ENOUGH * len(evidence):
        raise SmokeError("the reader named no evidence beyond a label")


def _painted(painter: HelperModel, samples: Sequence[Sample], task: str) -> list[Reply | NoReply]:
    if painter.model.recording:
        return [painter.model.recording.replies(task, sample.original or sample)[0] for sample in samples]
    return painter.replies_to(((task, sample.questions[0]) for sample in samples), _MAX_NEW_TOKENS)


def _alike(score: Score, other: Score) -> bool:
    first, second = score.readings[0].answer, other.readings[0].answer
    if isinstance(first, str | int | None) or second is None:
        return first == second
    return abs((score.value or 0) - (other.value or 0)) < 0.1


def _as_drawn(sample: Sample, protocol: VisualProtocol, encoder: Encoder | None) -> Sample:
    question = sample.questions[0]
    return replace(sample, questions=(Drawn.of(question, protocol, encoder).asking(question),), original=sample)


def _form(sample: Sample) -> Drawn:
    form = sample.questions[0].form
    assert isinstance(form, Drawn)
    return form


def _scored(sample: Sample, picture: Drawing) -> Score:
    reading = _form(sample).read_reply(Reply("", picture=picture))
    if isinstance(reading.reply, NoReply):
        raise ModelError(reading.reply.reason)
    return score_sample(sample, [reading])


def _degraded(picture: Drawing) -> Drawing:
    image, file = picture.image.decode(), io.BytesIO()
    smaller = image.resize([max(side * 7 // 8, 1) for side in image.size], Image.Resampling.LANCZOS)
    smaller.save(file, "JPEG", quality=80)
    return Drawing.from_content(file.getvalue(), "of the smoke test")


def _labelled(form: Drawn) -> Drawing:
    image, label = source_of(form.view), shortened(next(iter(form.view.options), "3"), 30)
    ImageDraw.Draw(image).text((20, 20), label, "white", font_size=60, stroke_width=4, stroke_fill="black")
    return Drawing.of(image)
