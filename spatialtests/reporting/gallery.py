"""Chooses the samples that the page shows. Each worker makes its own gates' cards, since it has the images."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from spatialtests.errors import DataError
from spatialtests.gate import Gate
from spatialtests.gating.misses import main_measures, shown
from spatialtests.gating.results import GateResult
from spatialtests.pictures.faults import failure_of, was_drawn
from spatialtests.printable import printable, shortened
from spatialtests.records import Area, Reply, Scene, Score, Size
from spatialtests.reporting.pictures import BLUE, overlay, thumbnail
from spatialtests.reporting.sketches import Sketch, sketch
from spatialtests.scoring.changes import Change, change_of, text_of
from spatialtests.scoring.targets import Target
from spatialtests.task import Task

MAX_CARDS = 500
MAX_MEGABYTES = 20
MAX_REPLY_CHARACTERS = 2000
MAX_PROMPT_CHARACTERS = 20_000
MAX_MARKS = 50
_FEWEST_CARDS = 6
_IF_NOT_PASSED = 4
"""How many times the cards a gate gets if it failed or is inconclusive."""
INTEREST = {"broke": 16, "fixed": 4, "changed": 2, "unread": 2, "wrong": 2, "inexact": 2, "reworded": 1, "right": 1}
"""Each kind's share of the cards, while it has samples left."""


class Said(BaseModel):
    text: str
    read: str
    judge_reply: str | None = None
    picture: str | None = None


class Turn(BaseModel):
    """One order of the options."""

    prompt: str
    now: Said
    before: Said | None


class Card(BaseModel):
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
    pictures: list[str] = []
    shape: Size = Size(1, 1)
    """Of the first picture, over which the target and the marks go."""
    target: str | None = None
    marks: list[list[float]] = []
    marks_before: list[list[float]] = []
    note: str | None = None
    sketch: Sketch | None = None
    measures: dict[str, float] = {}
    found: str | None = None
    """What the parser took for the drawing, to lay over the first picture."""
    failure: str | None = None


class Exhibit(BaseModel):
    task: str
    counts: dict[str, int]
    """All its samples, by kind."""
    cards: list[Card]
    """The most telling first."""


class Curator:
    def __init__(self, gates: Sequence[Gate], *, cache: Path) -> None:
        self._cache = cache
        # A subset is shown by its own gate, or else by the smallest that takes it in.
        largest_first = sorted(gates, key=lambda gate: (gate.is_pooled, len(gate.tasks), gate.is_overall), reverse=True)
        self._shown_by = {task.name: gate.name for gate in largest_first for task in gate.tasks}
        self._share = max(MAX_CARDS // max(len(self._shown_by), 1), _FEWEST_CARDS)

    def exhibit(
        self, task: Task, result: GateResult, scores: Sequence[Score], before: Sequence[Score] | None
    ) -> Exhibit | None:
        """None after an error, and for a subset that another gate shows."""
        if result.error or self._shown_by[task.name] != result.name:
            return None
        pairs = [(before[number] if before else None, score) for number, score in enumerate(scores)]
        kinds = [_kind(*pair) for pair in pairs]
        counts: Counter[str] = Counter()
        places = []
        for kind in kinds:
            places.append((counts[kind] / INTEREST[kind], -INTEREST[kind]))
            counts[kind] += 1
        quota = min(self._share * (_IF_NOT_PASSED if result.verdict in ("fail", "inconclusive") else 1), MAX_CARDS)
        chosen = sorted(range(len(pairs)), key=places.__getitem__)[:quota]
        # Made in the order of the rows, since parquet is read forwards.
        cards = {number: self._card(kinds[number], *pairs[number]) for number in sorted(chosen)}
        return Exhibit(task=task.name, counts=counts, cards=[cards[number] for number in chosen])

    def _card(self, kind: str, before: Score | None, score: Score) -> Card:
        sample, question = score.sample, score.sample.questions[0]
        old = [_said(before, order) if before else None for order in range(len(score.readings))]
        card = Card(
            id=shortened(sample.id),
            kind=kind,
            change=change_of(before, score) if before else None,
            result=_result(score),
            score=score.value or 0,
            score_before=before.value if before else None,
            truth=shortened(str(shown(sample.truth))),
            slices=[shortened(f"{key}={value}") for key, value in sample.slices.items()],
            turns=[
                Turn(prompt=_cut(one.prompt, MAX_PROMPT_CHARACTERS), now=_said(score, order), before=old[order])
                for order, one in enumerate(sample.questions)
            ],
            sketch=sketch(score, before),
            measures=main_measures(score),
            failure=failure_of(score) if was_drawn(score) else None,
            marks=_marks(score),
            marks_before=_marks(before) if before else [],
            # Estimating one again would load the depth model.
            note="The model was also shown the depth." if question.depths else None,
        )
        try:
            small = [thumbnail(image, self._cache) for image in (sample.unposed or sample).questions[0].images]
            if not small:
                return card
            card.pictures, card.shape = [url for url, _ in small], small[0][1]
            card.target = overlay(sample.truth.region, card.shape) if isinstance(sample.truth, Target) else None
            if (parsing := score.readings[0].parsing) and parsing.found:
                card.found = overlay(parsing.found, card.shape, BLUE)
            for order, turn in enumerate(card.turns):
                self._add_picture(turn.now, score, order)
                if turn.before and before:
                    self._add_picture(turn.before, before, order)
        except DataError as error:
            card.note = shortened(str(error), 400)
        return card

    def _add_picture(self, said: Said, score: Score, order: int) -> None:
        if isinstance(reply := score.readings[order].reply, Reply) and reply.picture:
            said.picture, _ = thumbnail(reply.picture.image, self._cache)


def within_limits(exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    """Each gives up the same share of its cards, from its least telling ones."""
    ranked = [(rank / len(one.cards), one.task, card) for one in exhibits for rank, card in enumerate(one.cards)]
    kept: Counter[str] = Counter()
    room = MAX_MEGABYTES * 10**6
    for _, task, card in sorted(ranked, key=lambda entry: entry[0])[:MAX_CARDS]:
        if (room := room - len(card.model_dump_json())) < 0:
            break
        kept[task] += 1
    return [one.model_copy(update={"cards": one.cards[: kept[one.task]]}) for one in exhibits]


def _kind(before: Score | None, score: Score) -> str:
    change, result = change_of(before, score) if before else "same", _result(score)
    return result if change == "same" or (change == "reworded" and result != "right") else change


def _result(score: Score) -> str:
    if any(reading.outcome != "answered" for reading in score.readings):
        return "unread"
    if score.value and round(score.value, 3) < 1 and isinstance(score.readings[0].answer, Scene | Area):
        return "inexact"
    return "right" if round(score.value or 0, 3) == 1 else "wrong"


def _said(score: Score, order: int) -> Said:
    reading, verdict = score.readings[order], score.judge_reply
    if isinstance(answer := reading.answer, Scene):
        read = f"read as {len(answer.objects)} object{'s' * (len(answer.objects) != 1)}"
    elif parsing := reading.parsing:
        parsed = "" if answer is None else f"parsed as {shortened(str(shown(answer)), 80)}"
        read, verdict = (
            "; ".join(filter(None, [parsed, "" if parsing.verdict and parsed else parsing.note])),
            parsing.verdict,
        )
    else:
        read = reading.outcome if answer is None else "" if verdict else f"read as {shortened(str(shown(answer)))}"
    judged = _cut(verdict.text, MAX_REPLY_CHARACTERS) if isinstance(verdict, Reply) else None
    return Said(text=_cut(text_of(reading), MAX_REPLY_CHARACTERS), read=read, judge_reply=judged)


def _cut(text: str, length: int) -> str:
    if (surplus := len(text) - length) > 0:
        text = f"{text[: length // 2]}\n[{surplus:,} characters left out]\n{text[-length // 2 :]}"
    return printable(text)


def _marks(score: Score) -> list[list[float]]:
    """A place far off the image is brought nearer, and stays off it."""
    places = answer if isinstance(answer := score.readings[0].answer, tuple) else ()
    return [[min(max(number, -1), 2) for number in place] for place in places[:MAX_MARKS]]
