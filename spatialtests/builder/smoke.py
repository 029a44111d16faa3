"""Tries a protocol on other samples than it was planned with. A painter need not be right, only readable."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from PIL import Image, ImageDraw

from spatialtests.builder.contracts import Material
from spatialtests.builder.exemplars import answer_to
from spatialtests.builder.plans import PlanError
from spatialtests.builder.synthetic import CannotDrawError, drawn, source_of
from spatialtests.drawings import Drawing
from spatialtests.errors import ModelError
from spatialtests.grading.judge import Judge
from spatialtests.grading.picture_reading import questions_on, read_by
from spatialtests.images import LazyImage
from spatialtests.models import Recording
from spatialtests.pictures.canvas import Encoder
from spatialtests.pictures.fallback import verdict_in
from spatialtests.pictures.form import Drawn
from spatialtests.pictures.protocol import VisualProtocol
from spatialtests.printable import shortened
from spatialtests.records import NoReply, Reply, Sample, Score
from spatialtests.running.consultant import Consultant
from spatialtests.running.insisting import UNREADABLE
from spatialtests.scoring.samples import score_sample

ENOUGH = 2 / 3 - 1e-9
_MAX_NEW_TOKENS = 1024
_FEWEST_WORDS = 3


class SmokeError(PlanError):
    def __init__(self, problem: str, pictures: Sequence[LazyImage] = ()) -> None:
        super().__init__(problem)
        self.pictures = pictures


class GenerationError(Exception):
    """Too few pictures came. That says nothing of the protocol, so it costs no revision."""


@dataclass(frozen=True)
class Smoke:
    painter: Consultant | None
    judge: Judge | None
    encoder: Encoder | None

    def passed(self, protocol: VisualProtocol, material: Material) -> dict[str, int]:
        """Raises unless it passes. Returns how many pictures of each kind it was tried on."""
        samples = [_posed(sample, protocol, self.encoder) for sample in material.for_smoke]
        tried = {"samples": len(samples), "synthetic": _check_synthetic(samples)}
        for sample in samples:
            _check_copy(sample)
        if protocol.fallback and self.judge:
            tried["decoys"] = self._check_decoys(samples, material.name)
        if self.painter:
            tried["generated"] = self._check_generated(self.painter, samples, material.name)
        return tried

    def _check_decoys(self, samples: Sequence[Sample], task: str) -> int:
        """Whatever its wording, a fallback whose reader takes a written label for evidence is an answer code."""
        scores = self._read([_scored(sample, _labelled(_form(sample))) for sample in samples], task)
        if taken := sum(score.readings[0].answer is not None for score in scores):
            raise SmokeError(f"the reader took a bare written label for evidence in {taken} of {len(scores)} pictures")
        return len(scores)

    def _check_generated(self, painter: Consultant, samples: Sequence[Sample], task: str) -> int:
        replies = _painted(painter, samples, task)
        came = [
            (one, said.picture)
            for one, said in zip(samples, replies, strict=True)
            if isinstance(said, Reply) and said.picture
        ]
        if len(came) < ENOUGH * len(samples):
            reason = next((said.reason for said in replies if isinstance(said, NoReply)), "the others were words")
            raise GenerationError(f"{len(came)} of {len(samples)} pictures came: {shortened(reason, 300)}")
        first = self._read([_scored(sample, picture) for sample, picture in came], task)
        second = self._read([_scored(sample, _worn(picture)) for sample, picture in came], task)
        _check_readable(first)
        if (steady := sum(map(_alike, first, second))) < ENOUGH * len(came):
            raise SmokeError(f"only {steady} of {len(came)} pictures were read alike after resizing and JPEG")
        return len(came)

    def _read(self, scores: list[Score], task: str) -> list[Score]:
        if not (judge := self.judge) or not _form(scores[0].sample).protocol.fallback:
            return scores
        if self.painter:
            self.painter.unload()
        judge.ask((task, question) for score in scores for _, _, question in questions_on(score))
        read = [read_by(lambda _, question: judge.reply_to(question), score) for score in scores]
        for said in (score.judge_reply for score in read):
            if isinstance(said, NoReply) and not said.reason.startswith(UNREADABLE):
                raise ModelError(f"the judge failed: {said.reason}")
        return read


def _check_synthetic(samples: Sequence[Sample]) -> int:
    """A mark may be lost on scenery of its own colour, but none may be misread.

    The messages do not tell right drawings from wrong ones, since the planner may see them.
    """
    scores = []
    for sample, right in product(samples, (True, False)):
        form = _form(sample)
        with suppress(CannotDrawError):
            picture = drawn(form.protocol, form.view, answer_to(sample, form, right=right))
            scores.append(score := _scored(sample, Drawing.of(picture)))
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
    copy = _worn(Drawing.of(source_of(_form(sample).view)))
    if _scored(sample, copy).readings[0].answer is not None:
        raise SmokeError("a copy of the input was read as an answer")


def _check_readable(scores: Sequence[Score]) -> None:
    readings, is_fallback = [score.readings[0] for score in scores], _form(scores[0].sample).protocol.fallback
    # A judge that rejects a picture has done its job.
    failed = [one for one in scores if (one.value is None if is_fallback else one.readings[0].answer is None)]
    if len(scores) - len(failed) < ENOUGH * len(scores) or all(one.answer is None for one in readings):
        answered = sum(one.answer is not None for one in readings)
        pictures = [picture.image for one in scores if one.readings[0].answer is None for picture in one.pictures]
        raise SmokeError(
            f"only {answered} of {len(scores)} generated pictures gave an answer ({_codes(scores)})", pictures
        )
    verdicts = (verdict_in(one.judge_reply, _form(one.sample).in_words) for one in scores if one.judge_reply)
    evidence = [len(one.evidence.split()) >= _FEWEST_WORDS for one in verdicts if one and one.answer is not None]
    if sum(evidence) < ENOUGH * len(evidence):
        raise SmokeError("the reader named no evidence beyond a label")


def _painted(painter: Consultant, samples: Sequence[Sample], task: str) -> list[Reply | NoReply]:
    if isinstance(painter.model, Recording):
        return [painter.model.replies(task, sample.unposed or sample)[0] for sample in samples]
    return painter.replies_to(((task, sample.questions[0]) for sample in samples), _MAX_NEW_TOKENS)


def _alike(one: Score, other: Score) -> bool:
    first, second = one.readings[0].answer, other.readings[0].answer
    if isinstance(first, str | int | None) or second is None:
        return first == second
    return abs((one.value or 0) - (other.value or 0)) < 0.1


def _posed(sample: Sample, protocol: VisualProtocol, encoder: Encoder | None) -> Sample:
    question = sample.questions[0]
    return replace(sample, questions=(Drawn.of(question, protocol, encoder).asking(question),), unposed=sample)


def _form(sample: Sample) -> Drawn:
    form = sample.questions[0].form
    assert isinstance(form, Drawn)
    return form


def _scored(sample: Sample, picture: Drawing) -> Score:
    reading = _form(sample).parse(Reply("", picture=picture))
    if isinstance(reading.reply, NoReply):
        raise ModelError(reading.reply.reason)
    return score_sample(sample, [reading])


def _worn(picture: Drawing) -> Drawing:
    image, file = picture.image.decode(), io.BytesIO()
    image.resize([max(side * 7 // 8, 1) for side in image.size], Image.Resampling.LANCZOS).save(
        file, "JPEG", quality=80
    )
    return Drawing.from_content(file.getvalue(), "of the smoke test")


def _labelled(form: Drawn) -> Drawing:
    image, label = source_of(form.view), next(iter(form.view.options), "3")
    ImageDraw.Draw(image).text(
        (20, 20), shortened(label, 30), "white", font_size=60, stroke_width=4, stroke_fill="black"
    )
    return Drawing.of(image)
