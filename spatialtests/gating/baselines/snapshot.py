"""A gate's snapshot file: a header, then a line of JSON per sample."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, Field, PositiveInt, ValidationError, field_validator

from spatialtests.answers.form import AnswerForm, Reading, plainly, read_reply
from spatialtests.answers.metrics import Scores
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.sample import Question, Sample, Score, score_sample
from spatialtests.answers.stored import StoredReply
from spatialtests.benchmarks.registry import stored_id
from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import BaselineError, first_problem
from spatialtests.core.extras import require
from spatialtests.core.files import read_json_lines, read_text
from spatialtests.core.options import SNAPSHOT_EXTENSION
from spatialtests.core.records import NoReply, Reply
from spatialtests.gating.baselines.same_data import (
    BaselineProvenance,
    Conditions,
    ModelIdentity,
    SampleData,
    prompt_digest,
)
from spatialtests.models.runtime import main_versions

if TYPE_CHECKING:
    from spatialtests.answers.drawn.protocol import VisualProtocol

FORMAT = 1

_NOT_PLAIN = re.compile(r"[^ -~]")

Checkable = TypeVar("Checkable", bound=BaseModel)

DrawnForm = Callable[[Question, "VisualProtocol"], AnswerForm]


class NewerSnapshotError(BaselineError):
    """A later release wrote the snapshot, so it is not ours to replace."""


class SnapshotPart(Conditions):
    """The header's entry for one subset of the gate."""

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
        require("pictures", "a baseline that was drawn")
        from spatialtests.answers.drawn.protocol import VisualProtocol

        return _checked(VisualProtocol, self.protocol.definition, "the snapshot's protocol")

    def form_then(self, form: AnswerForm) -> AnswerForm:
        """The form in the frame that the old model wrote in, for reading its replies."""
        return form.in_frame(self.coordinates, self.ask_for or "point") if self.coordinates else form


class SnapshotHeader(BaseModel):
    """A snapshot's first line: whose replies it holds, and how they were asked for."""

    format: Literal[1]
    gate: str
    model: ModelIdentity
    subsets: dict[str, SnapshotPart] = Field(min_length=1)
    forced: bool = False
    """Whether `--force-update` stored it, although its run failed."""
    versions: dict[str, str] = {}

    def provenance_of(self, subset: str) -> BaselineProvenance:
        return BaselineProvenance(model=self.model, versions=self.versions, **self.subsets[subset].model_dump())


class SnapshotLine(SampleData):
    """One sample's line. The `answer` in the file is for people, and is never read back."""

    subset: str
    id: str
    prompt_hash: str
    score: float | None = None
    """By the label of its day. It counts in no verdict, and only shows what a new label has cost the baseline."""
    replies: list[StoredReply] = Field(min_length=1)
    judge_reply: str | None = None


@dataclass(frozen=True)
class Snapshot:
    """A snapshot file, as it was read."""

    header: SnapshotHeader
    lines: Mapping[str, Mapping[str, SnapshotLine]]
    """The samples' lines, by subset and id."""
    pictures: Path

    def rescored(self, subset: str, sample: Sample, row: str, drawn: DrawnForm | None = None) -> Score:
        """What that row's replies score under today's reader, scorer and label. Pictures keep their day's protocol."""
        part, line = self.header.subsets[subset], self.lines[subset][row]
        if len(line.replies) != len(sample.questions):
            counts = f"{len(sample.questions)} option orders, not {len(line.replies)}"
            raise BaselineError(f"{subset} {sample.id} has {counts}.")
        plain, protocol = sample.original_questions, part.protocol_then
        forms = [drawn(asked, protocol) if drawn and protocol else part.form_then(asked.form) for asked in plain]
        questions = tuple(replace(asked, form=form) for asked, form in zip(sample.questions, forms, strict=True))
        replies = zip(line.replies, forms, strict=True)
        readings = [read_reply(reply.restored(self._picture), form) for reply, form in replies]
        score = score_sample(replace(sample, questions=questions), readings)
        if protocol and protocol.fallback and score.value is not None:
            score = _with_stored_verdicts(score, line)
        if score.value is None:
            broken = (read.parsing.note for read in score.readings if read.parsing and read.outcome == "error")
            problem = next(broken, "it lacks the input_size that its frame needs")
            raise BaselineError(f"the stored reply to {subset} {sample.id} cannot be read: {problem.rstrip('.')}.")
        if line.judge_reply and line.truth == SampleData.of(sample).truth:  # A verdict is on the label of its day.
            return replace(score, judge_reply=Reply(line.judge_reply))
        return score

    def _picture(self, path: str) -> Drawing:
        name = path.rpartition("/")[2]
        picture = Drawing.kept_in(self.pictures, name)
        if picture is None:
            raise BaselineError(f"the picture {self.pictures / name} is missing or damaged.")
        return picture


def pictures_of(snapshot: Path) -> Path:
    """The folder beside a snapshot that holds its pictures."""
    return snapshot.with_suffix(".pictures")


def _with_stored_verdicts(score: Score, line: SnapshotLine) -> Score:
    from spatialtests.answers.drawn.fallback import read_by

    def stored(order: int, _: Question) -> Reply | NoReply:
        said = line.replies[order].judge_reply
        return Reply(said) if said else NoReply("it has no verdict from a judge")

    return read_by(stored, score)


def snapshot_text(gate: str, model: ModelIdentity, conditions: Mapping[str, Conditions], scores: Scores) -> str:
    """The text of a snapshot. The same replies give the same text, whatever the order of the rows."""
    parts = {subset: SnapshotPart(n=len(scores[subset]), **dict(how)) for subset, how in conditions.items()}
    header = SnapshotHeader(format=1, gate=gate, model=model, subsets=parts, versions=main_versions())
    records = [header.model_dump(exclude_defaults=True)]
    pictures = pictures_of(Path(f"{gate}.{SNAPSHOT_EXTENSION}")).name
    for subset, part in scores.items():
        named = {"subset": subset} if len(scores) > 1 else {}
        in_order = sorted(part, key=lambda score: _natural(score.sample.id))
        records += [named | _record(score, pictures) for score in in_order]
    return "".join(f"{_readable(record)}\n" for record in records)


def marked_as_forced(header: str) -> str:
    """A snapshot's first line with the mark `forced`, which stands early, where a reader of `git diff` sees it."""
    return f"{_readable({'format': FORMAT, 'forced': True} | json.loads(header))}\n"


def read_snapshot(path: Path, gate: str) -> Snapshot:
    records = read_json_lines(path, BaselineError)
    number, first = next(records, (1, {}))
    version = first.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise NewerSnapshotError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade spatialtests.")
    header = _checked(SnapshotHeader, first, f"{path}, line {number}")
    if header.gate.lower() != gate.lower():
        raise BaselineError(f"{path} is the snapshot of {header.gate}, not of {gate}.")
    lines = []
    for number, record in records:
        implied = {"subset": next(iter(header.subsets)), "replies": [record]}
        line = _checked(SnapshotLine, implied | record, f"{path}, line {number}")
        line.id = stored_id(header.gate, line.id)
        lines.append(line)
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


def _checked(kind: type[Checkable], record: Mapping[str, Any], place: str) -> Checkable:
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        raise BaselineError(f"{place} is damaged ({first_problem(error)}).") from None


def _record(score: Score, pictures: str) -> dict[str, Any]:
    """A sample's line, with what a reader of `git diff` wants first."""
    orders = [_order(reading, score.sample.form, pictures) for reading in score.readings]
    said = orders[0] if len(orders) == 1 else {"replies": orders}
    said |= {"judge_reply": score.judge_reply.text} if isinstance(score.judge_reply, Reply) else {}
    facts = {**dict(SampleData.of(score.sample)), "prompt_hash": prompt_digest(score.sample)}
    return {"id": score.sample.id, "score": round(score.value or 0.0, 4), **said, **facts}


def _order(reading: Reading, form: AnswerForm, pictures: str) -> dict[str, Any]:
    answer = None if reading.answer is None else form.rounded(reading.answer, 4)
    shown = answer if isinstance(answer, list | None) else plainly(answer)
    return {"answer": shown, **StoredReply.record_of(reading, pictures)}


def _natural(sample_id: str) -> tuple[str, str]:
    """A sort key by which 9 comes before 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), sample_id), sample_id


def _readable(record: Mapping[str, Any]) -> str:
    """JSON in which letters of any script stand as they are, and nothing that a terminal would act on."""
    text = json.dumps(record, ensure_ascii=False)
    return _NOT_PLAIN.sub(lambda char: char[0] if char[0].isprintable() else json.dumps(char[0])[1:-1], text)
