"""A gate's snapshot file: a header, then a line of JSON per sample."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, Field, PositiveInt, ValidationError, field_validator

from spatialtests.baselines.likeness import Conditions, Facts, Subject, prompt_digest
from spatialtests.benchmarks import stored_id
from spatialtests.drawings import Drawing
from spatialtests.errors import BaselineError, first_problem
from spatialtests.files import read_json_lines, read_text
from spatialtests.options import SNAPSHOT_EXTENSION
from spatialtests.reading import Places, read_reply
from spatialtests.reading.frames import FRAMES
from spatialtests.records import AnswerForm, Area, NoReply, Quantity, Question, Reading, Reply, Sample, Scene, Score
from spatialtests.scoring.metrics import Scores
from spatialtests.scoring.samples import score_sample

if TYPE_CHECKING:
    from spatialtests.pictures.protocol import VisualProtocol

FORMAT = 1
_NOT_PLAIN = re.compile(r"[^ -~]")
Record = TypeVar("Record", bound=BaseModel)
DrawnForm = Callable[[Question, "VisualProtocol"], AnswerForm]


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

    @cached_property
    def protocol_then(self) -> "VisualProtocol | None":
        if self.protocol is None:
            return None
        from spatialtests.pictures.protocol import VisualProtocol

        return _checked(VisualProtocol, self.protocol.definition, "the snapshot's protocol")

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
    forced: bool = False
    """Whether `--force-update` stored it, although its run failed."""


class StoredPicture(BaseModel):
    picture: str
    """Its path, from the folder of the file that names it."""


class StoredReply(BaseModel):
    reply: str | StoredPicture
    judge_reply: str | None = None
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
    pictures: Path = Path()

    def rescored(self, subset: str, sample: Sample, drawn: DrawnForm | None = None) -> Score:
        """What the stored replies score under today's reader and scorer. Pictures keep the protocol of their day."""
        part, line = self.header.subsets[subset], self.lines[subset][sample.id]
        if len(line.replies) != len(sample.questions):
            counts = f"{len(sample.questions)} option orders, not {len(line.replies)}"
            raise BaselineError(f"{subset} {sample.id} has {counts}.")
        plain, protocol = (sample.unposed or sample).questions, part.protocol_then
        forms = [drawn(one, protocol) if drawn and protocol else part.form_then(one.form) for one in plain]
        questions = tuple(replace(one, form=form) for one, form in zip(sample.questions, forms, strict=True))
        readings = [read_reply(self._reply(one), form) for one, form in zip(line.replies, forms, strict=True)]
        score = score_sample(replace(sample, questions=questions), readings)
        if protocol and protocol.fallback and score.value is not None:
            score = _with_stored_verdicts(score, line)
        if score.value is None:
            broken = (one.parsing.note for one in score.readings if one.parsing and one.outcome == "error")
            problem = next(broken, "it lacks the input_size that its frame needs")
            raise BaselineError(f"the stored reply to {subset} {sample.id} cannot be read: {problem.rstrip('.')}.")
        return replace(score, judge_reply=Reply(line.judge_reply)) if line.judge_reply else score

    def _reply(self, stored: StoredReply) -> Reply:
        if isinstance(stored.reply, str):
            return Reply(stored.reply, stored.truncated, stored.refused, stored.input_size)
        name = stored.reply.picture.rpartition("/")[2]
        if (picture := Drawing.kept_in(self.pictures, name)) is None:
            raise BaselineError(f"the picture {self.pictures / name} is missing or damaged.")
        return Reply("", stored.truncated, stored.refused, picture=picture)


def pictures_of(snapshot: Path) -> Path:
    """The folder beside it."""
    return snapshot.with_suffix(".pictures")


def _with_stored_verdicts(score: Score, line: Line) -> Score:
    from spatialtests.grading.picture_reading import read_by

    def stored(order: int, _: Question) -> Reply | NoReply:
        said = line.replies[order].judge_reply
        return Reply(said) if said else NoReply("it has no verdict from a judge")

    return read_by(stored, score)


def snapshot_text(gate: str, model: Subject, conditions: Mapping[str, Conditions], scores: Scores) -> str:
    """The same replies give the same text, whatever the order of the rows."""
    parts = {subset: Part(n=len(scores[subset]), **dict(one)) for subset, one in conditions.items()}
    header = Header(format=1, gate=gate, model=model, subsets=parts)
    records = [header.model_dump(exclude_defaults=True)]
    pictures = pictures_of(Path(f"{gate}.{SNAPSHOT_EXTENSION}")).name
    for subset, part in scores.items():
        named = {"subset": subset} if len(scores) > 1 else {}
        in_order = sorted(part, key=lambda one: _natural(one.sample.id))
        records += [named | _record(score, pictures) for score in in_order]
    return "".join(f"{_readable(record)}\n" for record in records)


def marked_as_forced(header: str) -> str:
    """The first line of a snapshot's text. The mark stands early in it, where a reader of `git diff` sees it."""
    return f"{_readable({'format': FORMAT, 'forced': True} | json.loads(header))}\n"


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
    return Snapshot(header, by_subset, pictures_of(path))


def samples_left_in(damaged: Path) -> int:
    try:
        return read_text(damaged, BaselineError).count('"prompt_hash"')
    except BaselineError:
        return 0


def _lines(path: Path, header: Header, records: Iterator[tuple[int, dict[str, Any]]]) -> Iterator[Line]:
    for number, record in records:
        implied = {"subset": next(iter(header.subsets)), "replies": [record]}
        line = _checked(Line, implied | record, f"{path}, line {number}")
        line.id = stored_id(header.gate, line.id)
        yield line


def _checked(kind: type[Record], record: Mapping[str, Any], place: str) -> Record:
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        raise BaselineError(f"{place} is damaged ({first_problem(error)}).") from None


def _record(score: Score, pictures: str) -> dict[str, Any]:
    """What a reader of `git diff` wants comes first."""
    orders = [_order(reading, pictures) for reading in score.readings]
    said = orders[0] if len(orders) == 1 else {"replies": orders}
    said |= {"judge_reply": score.judge_reply.text} if isinstance(score.judge_reply, Reply) else {}
    facts = {**dict(Facts.of(score.sample)), "prompt_hash": prompt_digest(score.sample)}
    return {"id": score.sample.id, "score": round(score.value or 0.0, 4), **said, **facts}


def _order(reading: Reading, pictures: str) -> dict[str, Any]:
    reply, answer = reading.reply, reading.answer
    assert isinstance(reply, Reply)
    shown: object = (
        [[round(number, 4) for number in place] for place in answer] if isinstance(answer, tuple) else answer
    )
    if isinstance(answer, Scene | Area | Quantity):
        shown = str(answer)
    known = {"truncated": reply.truncated, "refused": reply.refused, "input_size": reply.input_size}
    verdict = {"judge_reply": reading.parsing.verdict.text} if reading.parsing and reading.parsing.verdict else {}
    said = {"picture": f"{pictures}/{reply.picture.name}"} if reply.picture else reply.text
    return {"answer": shown, "reply": said, **verdict, **{key: one for key, one in known.items() if one}}


def _natural(sample_id: str) -> tuple[str, str]:
    """So that 9 comes before 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), sample_id), sample_id


def _readable(record: Mapping[str, Any]) -> str:
    """JSON in which letters of any script stand as they are, and nothing that a terminal would act on."""
    text = json.dumps(record, ensure_ascii=False)
    return _NOT_PLAIN.sub(lambda char: char[0] if char[0].isprintable() else json.dumps(char[0])[1:-1], text)
