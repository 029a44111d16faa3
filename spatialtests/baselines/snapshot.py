"""A gate's snapshot file: a header, then a line of JSON per sample."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, PositiveInt, ValidationError, field_validator

from spatialtests.baselines.likeness import Conditions, Facts, Subject, prompt_digest
from spatialtests.errors import BaselineError, first_problem
from spatialtests.files import read_json_lines, read_text
from spatialtests.reading import Places, read_reply
from spatialtests.reading.frames import FRAMES
from spatialtests.records import AnswerForm, Reading, Reply, Sample, Scene, Score
from spatialtests.scoring.metrics import Scores
from spatialtests.scoring.samples import score_sample

FORMAT = 1
_NOT_PLAIN = re.compile(r"[^ -~]")
Record = TypeVar("Record", bound=BaseModel)


class NewerFormatError(BaselineError):
    """A later release wrote the snapshot, so it is not ours to replace."""


class Part(Conditions):
    """One subset of the gate."""

    n: PositiveInt
    ask_for: Literal["point", "box"] | None = None

    @field_validator("coordinates")
    @classmethod
    def _is_a_frame(cls, name: str | None) -> str | None:
        if name is not None and name not in FRAMES:
            raise ValueError(f"{name!r} is no frame")
        return name

    def form_then(self, form: AnswerForm) -> AnswerForm:
        """Old replies are read in the frame that the old model wrote in."""
        if not isinstance(form, Places) or self.coordinates is None:
            return form
        return replace(form, frame=FRAMES[self.coordinates], wanted=self.ask_for or "point")


class Header(BaseModel):
    format: Literal[1]
    gate: str
    model: Subject
    subsets: dict[str, Part] = Field(min_length=1)


class StoredReply(BaseModel):
    reply: str
    truncated: bool = False
    refused: bool = False
    input_size: tuple[PositiveInt, PositiveInt] | None = None


class Line(Facts):
    """Its `score` and `answer` are for people, and are never read back."""

    subset: str
    id: str
    prompt_hash: str
    replies: list[StoredReply] = Field(min_length=1)
    judge_reply: str | None = None


@dataclass(frozen=True)
class Snapshot:
    header: Header
    lines: Mapping[str, Mapping[str, Line]]
    """By subset and id."""

    def rescored(self, subset: str, sample: Sample) -> Score:
        """What the stored replies score under today's reader and scorer."""
        part, stored = self.header.subsets[subset], self.lines[subset][sample.id].replies
        if len(stored) != len(sample.questions):
            raise BaselineError(f"{subset} {sample.id} has {len(sample.questions)} option orders, not {len(stored)}.")
        questions = tuple(replace(one, form=part.form_then(one.form)) for one in sample.questions)
        replies = (Reply(one.reply, one.truncated, one.refused, one.input_size) for one in stored)
        readings = [read_reply(reply, question.form) for reply, question in zip(replies, questions, strict=True)]
        score = score_sample(replace(sample, questions=questions), readings)
        if score.value is None:
            raise BaselineError(f"the stored reply to {subset} {sample.id} lacks the input_size that its frame needs.")
        verdict = self.lines[subset][sample.id].judge_reply
        return replace(score, judge_reply=Reply(verdict)) if verdict else score


def snapshot_text(gate: str, model: Subject, conditions: Mapping[str, Conditions], scores: Scores) -> str:
    """The same replies give the same text, whatever the order of the rows."""
    parts = {subset: Part(n=len(scores[subset]), **dict(one)) for subset, one in conditions.items()}
    header = Header(format=1, gate=gate, model=model, subsets=parts)
    records = [header.model_dump(exclude_defaults=True)]
    for subset, part in scores.items():
        named = {"subset": subset} if len(scores) > 1 else {}
        records += [named | _record(score) for score in sorted(part, key=lambda one: _natural(one.sample.id))]
    return "".join(f"{_readable(record)}\n" for record in records)


def read_snapshot(path: Path, gate: str) -> Snapshot:
    records = read_json_lines(path, BaselineError)
    number, first = next(records, (1, {}))
    if isinstance(version := first.get("format"), int) and version > FORMAT:
        raise NewerFormatError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade spatialtests.")
    header = _checked(Header, first, f"{path}, line {number}")
    if header.gate.lower() != gate.lower():
        raise BaselineError(f"{path} is the snapshot of {header.gate}, not of {gate}.")
    lines = list(_lines(path, header, records))
    by_subset = {subset: {line.id: line for line in lines if line.subset == subset} for subset in header.subsets}
    counts = Counter(line.subset for line in lines)
    for subset, part in header.subsets.items():
        if not part.n == counts[subset] == len(by_subset[subset]):
            raise BaselineError(
                f"{path} should have {part.n} samples of {subset}, and has {len(by_subset[subset])} on "
                f"{counts[subset]} lines. It was cut short, or badly merged."
            )
    return Snapshot(header, by_subset)


def samples_left_in(damaged: Path) -> int:
    try:
        return read_text(damaged, BaselineError).count('"prompt_hash"')
    except BaselineError:
        return 0


def _lines(path: Path, header: Header, records: Iterator[tuple[int, dict[str, Any]]]) -> Iterator[Line]:
    for number, record in records:
        implied = {"subset": next(iter(header.subsets)), "replies": [record]}
        yield _checked(Line, implied | record, f"{path}, line {number}")


def _checked(kind: type[Record], record: Mapping[str, Any], place: str) -> Record:
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        raise BaselineError(f"{place} is damaged ({first_problem(error)}).") from None


def _record(score: Score) -> dict[str, Any]:
    """What a reader of `git diff` wants comes first."""
    orders = [_order(reading) for reading in score.readings]
    said = orders[0] if len(orders) == 1 else {"replies": orders}
    said |= {"judge_reply": score.judge_reply.text} if isinstance(score.judge_reply, Reply) else {}
    facts = {**dict(Facts.of(score.sample)), "prompt_hash": prompt_digest(score.sample)}
    return {"id": score.sample.id, "score": round(score.value or 0.0, 4), **said, **facts}


def _order(reading: Reading) -> dict[str, Any]:
    reply, answer = reading.reply, reading.answer
    assert isinstance(reply, Reply)
    shown: object = (
        [[round(number, 4) for number in place] for place in answer] if isinstance(answer, tuple) else answer
    )
    if isinstance(answer, Scene):
        shown = str(answer)
    known = {"truncated": reply.truncated, "refused": reply.refused, "input_size": reply.input_size}
    return {"answer": shown, "reply": reply.text, **{key: one for key, one in known.items() if one}}


def _natural(sample_id: str) -> tuple[str, str]:
    """So that 9 comes before 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), sample_id), sample_id


def _readable(record: Mapping[str, Any]) -> str:
    """JSON in which letters of any script stand as they are, and nothing that a terminal would act on."""
    text = json.dumps(record, ensure_ascii=False)
    return _NOT_PLAIN.sub(lambda char: char[0] if char[0].isprintable() else json.dumps(char[0])[1:-1], text)
