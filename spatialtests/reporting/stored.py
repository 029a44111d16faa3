"""Reads a report folder back. Scores are taken as they stand, so neither the model nor the data is needed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from spatialtests.baselines.likeness import Facts, Subject
from spatialtests.baselines.snapshot import StoredPicture
from spatialtests.errors import UsageError, first_problem
from spatialtests.files import read_json, read_json_lines
from spatialtests.gate import Gate
from spatialtests.provenance import Provenance
from spatialtests.records import Box, Point, Question, Reading, Reply, Sample, Scene, Score
from spatialtests.reporting.report import Report
from spatialtests.scoring.metrics import Scores

RESCORE = "pytest --model=replay:FOLDER/samples.jsonl --report=DIR"
_FIX = "Name a folder that --report=DIR wrote."
_Fraction = Annotated[float, Field(ge=0, le=1)]


class _Area(BaseModel):
    mask: str
    share: float

    def __str__(self) -> str:
        return f"{self.share:.1%} of the image (mask {self.mask[:12]})"


class _Order(BaseModel):
    prompt: str
    reply: str | StoredPicture
    answer: str | int | tuple[Point | Box, ...] | Scene | _Area | None
    outcome: Literal["answered", "unparsed", "truncated", "refused"]

    def reading(self) -> Reading:
        reply = Reply(self.reply if isinstance(self.reply, str) else f"[{self.reply.picture}]")
        return Reading(reply, str(self.answer) if isinstance(self.answer, _Area) else self.answer, self.outcome)


class StoredSample(_Order, Facts):
    id: str
    score: _Fraction
    cluster: str
    slices: dict[str, str]
    measures: dict[str, Annotated[float, Field(ge=-1, le=1)]] = {}
    replies: list[_Order] = []
    judge_reply: str | None = None

    def recalled(self) -> Score:
        orders = self.replies or [self]
        questions = tuple(Question(order.prompt, (), _AlreadyRead()) for order in orders)
        truth = (
            self.truth
            if isinstance(self.truth, str | int)
            else "a scene"
            if "valid_rate" in self.measures
            else "a region"
        )
        readings = tuple(order.reading() for order in orders)
        sample, said = Sample(self.id, questions, truth, self.cluster, self.slices), self.judge_reply
        return Score(sample, readings, self.score, self.measures, Reply(said) if said else None)


class _AlreadyRead:
    def read(self, text: str, *, cut_short: bool = False) -> None:
        """A question's options are not stored, so its replies cannot be read anew."""


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    report: Report
    model: Subject
    samples: Mapping[str, Mapping[str, StoredSample]]
    """By task and id. A sample that got no reply is not among them."""

    @property
    def provenance(self) -> dict[str, Provenance]:
        """Of each task that has scores."""
        scored = (result for result in self.report.gates.values() if not result.error)
        return {task: one for result in scored for task, one in result.provenance.items()}

    def has_scores(self, gate: Gate) -> bool:
        return gate.name in self.report.gates and not self.report.gates[gate.name].error

    def scores(self, gate: Gate) -> Scores:
        """Raises unless they are the ones that report.json was made from."""
        scores = {task.subset: [one.recalled() for one in self.samples[task.name].values()] for task in gate.tasks}
        accuracy, result = gate.definition.metrics["accuracy"], self.report.gates[gate.name]
        size = sum(map(len, accuracy.counted(scores).values()))
        stated = result.metrics.get("accuracy")
        if size != result.n or (
            stated and abs(sum(term.value * term.weight for term in accuracy.terms(scores)) - stated.value) > 1e-9
        ):
            raise UsageError(
                f"{self.folder}: samples.jsonl does not give the n and accuracy that report.json has for {gate.name}. "
                "One was cut short or edited, or they come from two runs. Run the gates again."
            )
        aided = {name for name, metric in gate.definition.metrics.items() if metric.needs or metric.probe}
        for name in {one.figure for one in gate.thresholds} & (result.metrics.keys() | aided):
            if all(gate.definition.metrics[name].value_of(one) is None for part in scores.values() for one in part):
                raise UsageError(f"{self.folder} does not hold each sample's {name}. Score it again: {RESCORE}")
        return scores


def read_run(named: Path) -> StoredRun:
    """`named` is a report's folder, or its report.json."""
    path = named / "report.json" if named.is_dir() else named
    if not path.is_file():
        raise UsageError(f"{path} does not exist. {_FIX}")
    written = read_json(path, UsageError, fix=_FIX)
    if isinstance(written, dict) and isinstance(version := written.get("format"), int) and version > 1:
        raise UsageError(f"{path} has format {version}, and this release reads 1. Upgrade spatialtests.")
    try:
        report = Report.model_validate(written)
        model = Subject.model_validate(report.model)
    except ValidationError as error:
        raise UsageError(f"{path} is not a report ({first_problem(error)}). {_FIX}") from None
    return StoredRun(path.parent, report, model, _read_samples(path.with_name("samples.jsonl")))


def _read_samples(path: Path) -> dict[str, dict[str, StoredSample]]:
    samples: dict[str, dict[str, StoredSample]] = defaultdict(dict)
    for number, line in read_json_lines(path, UsageError):
        if line.get("score", 0) is None:
            continue
        try:
            sample = StoredSample.model_validate(line)
        except ValidationError as error:
            raise UsageError(
                f"{path}, line {number} is damaged ({first_problem(error)}). Run the gates again."
            ) from None
        samples[str(line.get("gate"))][sample.id] = sample
    return samples
