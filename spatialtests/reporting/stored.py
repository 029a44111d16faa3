"""Reads a report folder back. Scores are taken as they stand, so neither the model nor the data is needed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError, field_validator

from spatialtests.answers.form import Reading
from spatialtests.answers.metrics import Scores
from spatialtests.answers.sample import Question, Sample, Score
from spatialtests.answers.scene.measures import with_unpaired
from spatialtests.answers.stored import AlreadyRead, StoredAnswer, StoredReply
from spatialtests.benchmarks.registry import stored_id
from spatialtests.core.errors import UsageError, first_problem
from spatialtests.core.files import read_json, read_json_lines
from spatialtests.core.records import Reply
from spatialtests.gating.baselines.same_data import ModelIdentity, SampleData
from spatialtests.gating.gate import POOLED, SUITE, Gate
from spatialtests.gating.pools import pooled_scores
from spatialtests.gating.results import GateResult
from spatialtests.reporting.report import Report
from spatialtests.reporting.stale import EARLIER
from spatialtests.running.provenance import Provenance
from spatialtests.running.task import Task

RESCORE = "pytest --model=replay:FOLDER/samples.jsonl --report=DIR"

_FIX = "Name a folder that --report=DIR wrote."

_Fraction = Annotated[float, Field(ge=0, le=1)]


class _Order(StoredReply):
    """The reply to one order of a sample's options, and what was read from it."""

    prompt: str
    answer: StoredAnswer
    outcome: Literal["answered", "unparsed", "truncated", "refused"]

    def reading(self) -> Reading:
        reply = Reply(self.reply if isinstance(self.reply, str) else f"[{self.reply.picture}]", self.truncated)
        return Reading(reply, self.answer, self.outcome)


class StoredSample(_Order, SampleData):
    """A line of samples.jsonl."""

    id: str
    score: _Fraction
    cluster: str
    slices: dict[str, str]
    measures: dict[str, Annotated[float, Field(ge=-1, le=1)]] = Field(default_factory=dict)
    replies: list[_Order] = Field(default_factory=list)
    chance: dict[str, float] = Field(default_factory=dict)
    draw: int | None = None
    """The least limit under which it is asked. None in a report that does not say."""

    @field_validator("measures")
    @classmethod
    def _with_both_distances(cls, measures: dict[str, float]) -> dict[str, float]:
        """A scene's line without `paired_distance` has that under the name `pixel_distance`."""
        if "paired_distance" in measures or not measures.keys() >= {"pixel_distance", "recall", "precision"}:
            return measures
        paired, share = measures["pixel_distance"], min(measures["recall"], measures["precision"])
        return measures | {"paired_distance": paired, "pixel_distance": with_unpaired(paired, share)}

    def recalled(self, gates_chance: float | None = None) -> Score:
        """The line as a `Score`. `gates_chance` is its gate's chance accuracy, for a line that lacks its own."""
        orders = self.replies or [self]
        questions = tuple(Question(order.prompt, (), AlreadyRead()) for order in orders)
        described = "a scene" if "valid_rate" in self.measures else "a region"
        truth = self.truth if isinstance(self.truth, str | int) else described
        readings = tuple(order.reading() for order in orders)
        sample, said = Sample(self.id, questions, truth, self.cluster, self.slices), self.judge_reply
        chance = self.chance or ({} if gates_chance is None else {"accuracy": gates_chance})
        if chance and "pixel_distance" in self.measures:
            chance = {"pixel_distance": 1 - chance["accuracy"], **chance}
        return Score(sample, readings, self.score, self.measures, Reply(said) if said else None, chance=chance)


@dataclass(frozen=True)
class StoredRun:
    """A report folder, as it was read back."""

    folder: Path
    report: Report
    model: ModelIdentity
    samples: Mapping[str, Mapping[str, StoredSample]]
    """The lines of samples.jsonl, by task and id. A sample that got no reply is not among them."""

    @property
    def provenance(self) -> dict[str, Provenance]:
        """The provenance of each task that has scores."""
        scored = (result for result in self.report.gates.values() if not result.error)
        return {task: asked for result in scored for task, asked in result.provenance.items()}

    def covers(self, gate: Gate) -> bool:
        """Whether the run had the gate, or for a pool all of its members, by themselves or within a pool."""
        return all(self.result_holding(member) for member in gate.members) and (
            gate.is_pooled or gate.name in self.report.gates
        )

    def result_holding(self, gate: Gate) -> GateResult | None:
        """The gate's own result, or else that of a pool which took it in."""
        pools = (self.report.gates.get(f"{name}/{POOLED}") for name in (gate.benchmark.name, SUITE))
        tasks = {task.name for task in gate.tasks}
        holding = (pool for pool in pools if pool and (pool.error or tasks <= pool.provenance.keys()))
        return self.report.gates.get(gate.name) or next(holding, None)

    def has_scores(self, gate: Gate) -> bool:
        return all(result and not result.error for result in map(self.result_holding, gate.members))

    def scores(self, gate: Gate) -> Scores:
        """The gate's scores. Raises unless they are the ones that report.json was made from."""
        if gate.is_pooled:
            scores = pooled_scores(gate, list(map(self.scores, gate.members)))
        else:
            holder = self.result_holding(gate)
            chance = holder.chance.get("accuracy") if holder else None
            scores = {
                task.subset: [line.recalled(chance) for line in self.samples[task.name].values()] for task in gate.tasks
            }
        result = self.report.gates.get(gate.name)
        # A pool of that name may have had other members.
        if result and not result.error and result.provenance.keys() == {task.name for task in gate.tasks}:
            self._check_they_give(result, gate, scores)
        return scores

    def limit_of(self, task: Task) -> int | None:
        """The limit under which the task was asked."""
        asked = self.provenance.get(task.name)
        return asked.limit if asked else None

    def smaller_limit_of(self, task: Task) -> int | None:
        return min(filter(None, (self.limit_of(task), task.settings.limit)), default=None)

    def holds_the_draw_of(self, task: Task) -> bool:
        """Whether it has all the samples that the task's limit draws, and tells which those are."""
        if task.settings.limit == self.limit_of(task):
            return True
        is_enough = task.settings.limit == self.smaller_limit_of(task)
        return is_enough and all(line.draw for line in self.samples[task.name].values())

    def ids_of(self, task: Task) -> set[str]:
        """The ids that the run asked or excluded."""
        return {*self.samples[task.name], *self.provenance[task.name].excluded}

    def excluded_from(self, task: Task) -> dict[str, str]:
        """What the run excluded, and what the task excludes now."""
        return self.provenance[task.name].excluded | task.excluded_among(self.ids_of(task))

    def lines_within(self, task: Task) -> dict[str, StoredSample]:
        """The lines that the task's limit draws, and that it does not exclude."""
        if not self.holds_the_draw_of(task):
            raise UsageError(f"{self.folder} does not tell which samples a limit draws. Score it again: {RESCORE}")
        excluded, limit = self.excluded_from(task), task.settings.limit
        lines = ((row, line) for row, line in self.samples[task.name].items() if row not in excluded)
        return {row: line for row, line in lines if not (limit and line.draw and line.draw > limit)}

    def scores_within(self, gate: Gate) -> Scores:
        """Like `scores`, under the gate's limits and exclusions."""
        scores, kept = self.scores(gate), {gate.key_of(task): self.lines_within(task) for task in gate.tasks}
        if not all(kept.values()):
            raise UsageError(f"exclude leaves a subset of {gate.name} no sample. To stop gating on it, use waive.")
        return {key: [one for one in part if one.sample.id in kept[key]] for key, part in scores.items()}

    def places_of_excluded(self, gate: Gate) -> int:
        """How many more samples `scores_within` would have, had none been excluded."""
        counts = ((task, len(self.excluded_from(task)), len(self.lines_within(task))) for task in gate.tasks)
        return sum(task.places_of_excluded(excluded=excluded, asked=asked) for task, excluded, asked in counts)

    def _check_they_give(self, result: GateResult, gate: Gate, scores: Scores) -> None:
        accuracy = gate.definition.metrics["accuracy"]
        size = sum(map(len, accuracy.counted(scores).values()))
        stated = result.metrics.get("accuracy")
        if size != result.n or (
            stated and abs(sum(term.value * term.weight for term in accuracy.terms(scores)) - stated.value) > 1e-9
        ):
            raise UsageError(
                f"{self.folder}: samples.jsonl does not give the n and accuracy that report.json has for {gate.name}. "
                "One was cut short or edited, or they come from two runs. Run the gates again."
            )
        indirect = {name for name, metric in gate.definition.metrics.items() if metric.needs or metric.probe}
        for name in {threshold.figure for threshold in gate.thresholds} & (result.metrics.keys() | indirect):
            if all(gate.definition.metrics[name].value_of(score) is None for part in scores.values() for score in part):
                raise UsageError(f"{self.folder} does not hold each sample's {name}. Score it again: {RESCORE}")


def read_run(named: Path) -> StoredRun:
    """Read a report with its samples, given its folder or its report.json."""
    path, report, model = read_report(named)
    if any(result.stopped for result in report.gates.values()):
        raise UsageError(f"{path.parent} is of a run that stopped early, whose scores are biased. Run it in full.")
    return StoredRun(path.parent, report, model, _read_samples(path.with_name("samples.jsonl")))


def read_report(named: Path) -> tuple[Path, Report, ModelIdentity]:
    """Read report.json alone. Returns its path, its content and its model."""
    path = named / "report.json" if named.is_dir() else named
    earlier = path.parent / EARLIER["report.json"]
    if not path.is_file() and earlier.is_file():
        raise UsageError(
            f"{path.parent} has no verdict: its last run was refused or cut off, or is still going. Run the gates "
            f"again. The run before that one is in {earlier}."
        )
    if not path.is_file():
        raise UsageError(f"{path} does not exist. {_FIX}")
    written = read_json(path, UsageError, fix=_FIX)
    version = written.get("format") if isinstance(written, dict) else None
    if isinstance(version, int) and version > 1:
        raise UsageError(f"{path} has format {version}, and this release reads 1. Upgrade spatialtests.")
    try:
        report = Report.model_validate(written)
        model = ModelIdentity.model_validate(report.model)
    except ValidationError as error:
        raise UsageError(f"{path} is not a report ({first_problem(error)}). {_FIX}") from None
    return path, report, model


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
        gate = str(line.get("gate"))
        sample.id = stored_id(gate, sample.id)
        samples[gate][sample.id] = sample
    return samples
