"""Chooses the samples that the page shows. Each worker makes its own gates' cards, since it has the images."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count, islice
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from spatialtests.answers.drawn.faults import failure_of
from spatialtests.answers.form import Overlay
from spatialtests.answers.sample import Medium, Question, Score
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.geometry import Size
from spatialtests.core.printable import printable, shortened
from spatialtests.core.records import Reply
from spatialtests.gating.changes import Change, change_of, text_of
from spatialtests.gating.gate import Gate
from spatialtests.gating.misses import main_measures
from spatialtests.gating.results import GateResult
from spatialtests.reporting.page.thumbnails import BLUE, FRAMES_SHOWN, frame_sheet, overlay, thumbnail
from spatialtests.running.task import Task

MAX_CARDS = 500

MAX_MEGABYTES = 20

MAX_REPLY_CHARACTERS = 2000

MAX_PROMPT_CHARACTERS = 20_000

MAX_MARKS = 50

MAX_VIDEOS = 32
"""How many are decoded for the page. The cards of any others only name them."""

_FEWEST_CARDS, _FEWEST_VIDEOS = 6, 3

_IF_NOT_PASSED = 4
"""How many times the cards a gate gets if it failed or is inconclusive."""

INTEREST = {"broke": 16, "fixed": 4, "changed": 2, "unread": 2, "wrong": 2, "inexact": 2, "reworded": 1, "right": 1}
"""Each kind's share of the cards, while it has samples left."""


class ShownReply(BaseModel):
    """A reply and what was read from it, as the page shows them."""

    text: str
    read: str
    judge_reply: str | None = None
    picture: str | None = None


class Turn(BaseModel):
    """The prompt and the replies for one order of the options."""

    prompt: list[str | int]
    """Its text. If pictures stand within that, they are here too, by their number from 0."""
    now: ShownReply
    before: ShownReply | None


class Picture(BaseModel):
    """An image, or some frames of a video."""

    url: str | None
    """None for a video that was not decoded."""
    caption: str | None = None
    """Only a video has one."""


Sheets = Mapping[str, tuple[Picture, Size]]
"""Videos' frames, by the digest of the video."""


class Sketch(BaseModel):
    """SVG paths to lay over a picture, in thousandths of its width and height."""

    truth: str
    now: str
    before: str
    errors: str


class Card(BaseModel):
    """One sample, as the page shows it."""

    id: str
    kind: str
    """One of `INTEREST`."""
    change: Change | None
    result: str
    score: float
    score_before: float | None
    truth: str
    slices: list[str]
    turns: list[Turn]
    pictures: list[Picture] = []
    is_interleaved: bool = False
    """Whether its pictures stand within the first prompt."""
    shape: Size = Size(1, 1)
    """The size of the first picture, over which the target and the marks go."""
    target: str | None = None
    marks: list[list[float]] = []
    marks_before: list[list[float]] = []
    note: str | None = None
    sketch: Sketch | None = None
    measures: dict[str, float] = {}
    found: str | None = None
    """What the parser took for the drawing, to lay over the first picture."""
    failure: str | None = None


class Gallery(BaseModel):
    """The cards of one task."""

    task: str
    counts: dict[str, int]
    """How many samples of each kind the task has, shown or not."""
    cards: list[Card]
    """The most telling first."""


class GalleryBuilder:
    """Shares the page's cards out among a run's tasks, and makes them."""

    def __init__(self, gates: Sequence[Gate], *, cache: Path) -> None:
        self._cache = cache
        # A subset is shown by its own gate, or else by the smallest that takes it in.
        largest_first = sorted(gates, key=lambda gate: (gate.is_pooled, len(gate.tasks), gate.is_overall), reverse=True)
        self._shown_by = {task.name: gate.name for gate in largest_first for task in gate.tasks}
        self._share = max(MAX_CARDS // max(len(self._shown_by), 1), _FEWEST_CARDS)
        self._share_of_videos = max(MAX_VIDEOS // max(len(self._shown_by), 1), _FEWEST_VIDEOS)

    def gallery(
        self, task: Task, result: GateResult, scores: Sequence[Score], before: Sequence[Score | None] | None
    ) -> Gallery | None:
        """The task's gallery, or None after an error or if another gate shows the task."""
        if result.error or self._shown_by[task.name] != result.name:
            return None
        earlier: Sequence[Score | None] = before or [None] * len(scores)
        kinds = list(map(_kind, earlier, scores))
        quota = min(self._share * (_IF_NOT_PASSED if result.verdict in ("fail", "inconclusive") else 1), MAX_CARDS)
        counts: Counter[str] = Counter()
        places = {}
        for number, kind in enumerate(kinds):
            if counts[kind] < quota:
                places[number] = counts[kind] / INTEREST[kind], -INTEREST[kind]
            counts[kind] += 1
        chosen = sorted(places, key=places.__getitem__)[:quota]
        sheets = self._sheets([scores[number] for number in chosen])
        # Made in the order of the rows, since parquet is read forwards.
        cards = {row: self._card(kinds[row], earlier[row], scores[row], sheets) for row in sorted(chosen)}
        return Gallery(task=task.name, counts=counts, cards=[cards[number] for number in chosen])

    def _sheets(self, scores: Sequence[Score]) -> Sheets:
        """The frames of the first few videos."""
        clips = {clip.digest: clip for score in scores for clip in score.sample.original_questions[0].clips}
        sheets = {}
        for digest, clip in islice(clips.items(), self._share_of_videos):
            try:
                url, size = frame_sheet(clip, self._cache)
            except DataError as error:
                sheets[digest] = Picture(url=None, caption=shortened(str(error), 400)), Size(1, 1)
            else:
                frames = f"{min(FRAMES_SHOWN, len(clip.frames))} of {len(clip.frames)} frames"
                sheets[digest] = Picture(url=url, caption=f"{_name_of(clip)}: {frames}"), size
        return sheets

    def _picture(self, medium: Medium, sheets: Sheets) -> tuple[Picture, Size]:
        if isinstance(medium, LazyClip):
            left_out = Picture(url=None, caption=f"{_name_of(medium)}: this video's frames are left out")
            return sheets.get(medium.digest, (left_out, Size(1, 1)))
        url, size = thumbnail(medium, self._cache)
        return Picture(url=url), size

    def _card(self, kind: str, before: Score | None, score: Score, sheets: Sheets) -> Card:
        sample, question = score.sample, score.sample.questions[0]
        old = [_said(before, order) if before else None for order in range(len(score.readings))]
        drawn = sample.form.overlay(score.readings[0].answer, sample.truth)
        drawn_before = sample.form.overlay(before.readings[0].answer, sample.truth) if before else Overlay()
        card = Card(
            id=shortened(sample.id),
            kind=kind,
            change=change_of(before, score) if before else None,
            result=_result(score),
            score=score.value or 0,
            score_before=before.value if before else None,
            truth=shortened(str(sample.truth)),
            slices=[shortened(f"{key}={value}") for key, value in sample.slices.items()],
            turns=[
                Turn(prompt=_prompt(asked), now=_said(score, order), before=old[order])
                for order, asked in enumerate(sample.questions)
            ],
            sketch=_sketch(drawn, drawn_before),
            measures=main_measures(score),
            failure=failure_of(score) if score.was_drawn else None,
            marks=_marks(drawn),
            marks_before=_marks(drawn_before),
            # Estimating one again would load the depth model.
            note="The model was also shown the depth." if question.depths else None,
        )
        try:
            media = sample.original_questions[0].media
            small = [self._picture(medium, sheets) for medium in media]
            if not small:
                return card
            card.pictures, card.shape = [picture for picture, _ in small], small[0][1]
            card.is_interleaved = question.is_interleaved and question.media[: len(media)] == media
            card.target = overlay(drawn.target, card.shape) if drawn.target else None
            parsing = score.readings[0].parsing
            if parsing and parsing.found:
                card.found = overlay(parsing.found, card.shape, BLUE)
            for order, turn in enumerate(card.turns):
                self._add_picture(turn.now, score, order)
                if turn.before and before:
                    self._add_picture(turn.before, before, order)
        except DataError as error:
            card.note = shortened(str(error), 400)
        return card

    def _add_picture(self, said: ShownReply, score: Score, order: int) -> None:
        reply = score.readings[order].reply
        if isinstance(reply, Reply) and reply.picture:
            said.picture, _ = thumbnail(reply.picture.image, self._cache)


def within_limits(galleries: Sequence[Gallery]) -> list[Gallery]:
    """The galleries cut to fit the page. Each gives up the same share of its cards, from its least telling ones."""
    ranked = [(rank / len(one.cards), one.task, card) for one in galleries for rank, card in enumerate(one.cards)]
    kept: Counter[str] = Counter()
    bytes_left = MAX_MEGABYTES * 10**6
    for _, task, card in sorted(ranked, key=lambda entry: entry[0])[:MAX_CARDS]:
        bytes_left -= len(card.model_dump_json())
        if bytes_left < 0:
            break
        kept[task] += 1
    return [gallery.model_copy(update={"cards": gallery.cards[: kept[gallery.task]]}) for gallery in galleries]


def _kind(before: Score | None, score: Score) -> str:
    change, result = change_of(before, score) if before else "same", _result(score)
    return result if change == "same" or (change == "reworded" and result != "right") else change


def _result(score: Score) -> str:
    if any(reading.outcome != "answered" for reading in score.readings):
        return "unread"
    if score.value and round(score.value, 3) < 1 and score.sample.form.is_approximate(score.readings[0].answer):
        return "inexact"
    return "right" if round(score.value or 0, 3) == 1 else "wrong"


def _said(score: Score, order: int) -> ShownReply:
    reading, verdict = score.readings[order], score.judge_reply
    form, parsing = score.sample.form, reading.parsing
    answer = None if reading.answer is None else str(form.describe(reading.answer))
    if parsing:
        parsed = "" if answer is None else f"parsed as {shortened(answer, 80)}"
        read = "; ".join(filter(None, [parsed, "" if parsing.judge_reply and parsed else parsing.note]))
        verdict = parsing.judge_reply
    elif answer is None:
        read = reading.outcome
    else:
        read = "" if verdict and not form.is_long else f"read as {shortened(answer)}"
    judged = _cut(verdict.text, MAX_REPLY_CHARACTERS) if isinstance(verdict, Reply) else None
    return ShownReply(text=_cut(text_of(reading), MAX_REPLY_CHARACTERS), read=read, judge_reply=judged)


def _prompt(question: Question) -> list[str | int]:
    if not question.is_interleaved:
        return [_cut(question.prompt, MAX_PROMPT_CHARACTERS)]
    numbers, each = count(), max(MAX_PROMPT_CHARACTERS // (len(question.content) - len(question.media)), 2)
    return [_cut(part, each) if isinstance(part, str) else next(numbers) for part in question.content]


def _name_of(clip: LazyClip) -> str:
    path = PurePath(clip.name)
    return shortened(path.name if path.is_absolute() else clip.name, 100)


def _cut(text: str, length: int) -> str:
    if len(text) > length:
        text = f"{text[: length // 2]}\n[{len(text) - length:,} characters left out]\n{text[-length // 2 :]}"
    return printable(text)


def _marks(drawn: Overlay) -> list[list[float]]:
    """The places to mark. One that lies far off the image is brought nearer, and stays off it."""
    return [[min(max(number, -1), 2) for number in place] for place in drawn.marks[:MAX_MARKS]]


def _sketch(now: Overlay, before: Overlay) -> Sketch | None:
    if not now.true_lines:
        return None
    lines = now.true_lines, now.answered_lines, before.answered_lines, now.error_lines
    return Sketch(**{name: "".join(map(_svg_path, one)) for name, one in zip(Sketch.model_fields, lines, strict=True)})


def _svg_path(line: ArrayLike) -> str:
    points = (np.asarray(line).clip(-100, 100) * 1000).round().astype(int)
    return "M" + "L".join(f"{x} {y}" for x, y in points)
