"""What is known about a gate once it has run. These records are the `gates` of report.json."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field

from spatialtests.answers.drawn.faults import Failure
from spatialtests.answers.form import Outcome
from spatialtests.answers.places.diagnosis import FrameHint
from spatialtests.core.printable import printable
from spatialtests.core.settings import NO_DEPTH
from spatialtests.gating.baselines.same_data import BaselineProvenance
from spatialtests.gating.gate import POOLED, Threshold, ThresholdKind, Waiver, slice_name
from spatialtests.running.provenance import Provenance, Tokens

Decision = Literal["pass", "fail", "inconclusive"]

Verdict = Decision | Literal["measured", "waived", "unsettled", "error"]


def worst(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=("pass", "inconclusive", "fail").index, default="pass")


class Estimate(BaseModel):
    """A value with its interval."""

    value: float
    low: float
    high: float

    def times(self, scale: float) -> "Estimate":
        return Estimate(value=self.value * scale, low=self.low * scale, high=self.high * scale)

    def compared_by(self, threshold: Threshold) -> float:
        if not threshold.confident:
            return self.value
        return self.low if threshold.kind == "min" else self.high


class Figures(BaseModel, frozen=True):
    """The measurements on a gate's samples, or on a slice of them."""

    n: int = 0
    metrics: dict[str, Estimate] = {}
    shares: dict[str, Estimate] = {}
    """The shares of all replies that were unparsed, truncated and refused."""
    chance: dict[str, float] = {}
    """What guessing would score, on the metrics for which that is known."""

    def estimate(self, figure: str) -> Estimate | None:
        return self.metrics.get(figure) or self.shares.get(figure)


class Miss(BaseModel):
    """A reply that did not score, shortened to show."""

    subset: str
    id: str
    prompt: str
    reply: str
    answer: str | int | None
    truth: str | int
    outcome: Outcome
    reply_before: str | None = None
    """The baseline's reply, where the threshold compares with it."""
    judge_reply: str | None = None
    measures: dict[str, float] = {}
    """A scene's main measures."""
    parsing: str | None = None
    """Why a picture gave no answer."""
    again: str | None = None
    """What a probe got, where the threshold is on its metric."""


class PairedTest(BaseModel):
    """The evidence on a `max_drop` or a `max_proven_drop`."""

    decision: Decision
    drop: Estimate
    """The measured drop. Its `high` is the largest drop that is not ruled out."""
    p_value: float
    alarm_level: float
    """The largest p-value at which a drop counts as proven."""
    detectable: float
    """The true drop that would be proven in four runs of five."""
    lower_is_better: bool = False
    more_samples: int | None = None
    """If it is inconclusive, how many further samples like these would meet the margin."""


class Check(BaseModel, frozen=True):
    """One threshold against its figure."""

    figure: str
    where: str
    """The slice, or "" for the whole gate."""
    kind: ThresholdKind
    bound: float
    value: float
    """What is compared: the figure, the near end of its interval if `confident`, or its drop."""
    passed: bool
    examples: list[Miss] = []
    confident: bool = False
    paired: PairedTest | None = None
    samples: list[str] = []
    """If it compares with the baseline and did not pass, every sample that counts against it."""
    cannot_pass: str | None = None
    """Why meeting it does not show that the model is good enough. Such a check can only fail its gate."""
    no_skill_shown: bool = False
    """Whether that reason lies in the model's replies. The gate then fails, unless another check passes it."""
    on_compared: bool = False
    """Whether `value` is that of only the samples which the baseline has too. Other samples cannot help a gate pass."""

    @classmethod
    def of(cls, threshold: Threshold, **found: Any) -> "Check":
        stated = {name: getattr(threshold, name) for name in ("figure", "kind", "bound", "confident")}
        return cls(where=slice_name(threshold.where), **stated, **found)

    @property
    def decision(self) -> Decision:
        if self.paired:
            return self.paired.decision
        return "pass" if self.passed else "fail"


class SliceComparison(Figures, frozen=True):
    """The baseline's figures on a slice, the drops from them, and how many of its samples broke or were fixed."""

    drops: dict[str, Estimate] = {}
    broke: int = 0
    fixed: int = 0


class LabelChange(BaseModel):
    """A truth as the baseline's file has it, and as the data has it today."""

    before: Any
    now: Any


class Comparison(Figures, frozen=True):
    """The baseline's figures on this run's samples, and the samples that differ from it, by id."""

    model: str
    provenance: dict[str, BaselineProvenance] = {}
    """By the names in the gate's own `provenance`."""
    slices: dict[str, SliceComparison] = {}
    forced: bool = False
    """Whether `--force-update` stored it, although its run failed."""
    drops: dict[str, Estimate] = {}
    detectable: dict[str, float] = {}
    """By metric, the true drop that an alarm would catch in four runs of five."""
    broke: list[str] = []
    fixed: list[str] = []
    changed: list[str] = []
    """The samples with another answer, and the same score."""
    reworded: list[str] = []
    became_unparsed: list[str] = []
    """The samples with an unparsed reply where the baseline's was not. Each also stands in one of the lists above."""
    unlike: list[str] = []
    """How the two runs were asked or read differently."""
    relabelled: dict[str, LabelChange] = {}
    """The samples whose label has changed. Both models are scored by today's."""
    removed: list[str] = []
    """The baseline's samples that the data no longer has."""
    uncompared: list[str] = []
    """The samples to which the baseline has no reply: new ones, and those that are `altered`."""
    altered: list[str] = []
    """The samples whose question or images have changed."""


class DepthGain(BaseModel):
    """An RGB-D gate's accuracy against that of the same samples on RGB."""

    rgb_gate: str
    rgb: float
    rgbd: float
    gain: float
    better: int
    worse: int
    """How many samples scored less with depth."""


class Usage(BaseModel):
    """How many requests were sent and how many were reused, and what the former cost."""

    asked: int
    reused: int
    tokens: Tokens | None = None


class EarlyStop(BaseModel):
    """What `--early-stop` saved."""

    seed: str
    """It follows from the model, and decides the order of the photos."""
    requests: int
    """How many replies the verdict rests on."""
    of: int
    """How many the full run would take."""


class GateResult(Figures, frozen=True):
    """A gate's verdict, with all that it rests on."""

    name: str
    verdict: Verdict
    total: int = 0
    """The samples in the whole subset. More than `n` in a partial run."""
    stopped: bool = False
    """Whether `--early-stop` ended it. Then its scores are biased, and every interval spans the whole scale."""
    undersized: bool = False
    """Whether a limit left it fewer samples than it was calibrated for. Then only its alarms are checked."""
    waivers: list[Waiver] = []
    """Its own waiver, expired or not, and those in force on the gates that it takes in."""
    checks: list[Check] = []
    slices: dict[str, Figures] = {}
    provenance: dict[str, Provenance] = {}
    """How each subset was asked, by the name under which its samples stand in samples.jsonl."""
    probes: dict[str, Provenance] = {}
    """How samples were asked again with a blank image, reordered or mirrored, by such names too."""
    frame_hints: list[FrameHint] = []
    depth_gain: DepthGain | None = None
    error: str | None = None
    inconclusive_blocks: bool = False
    baseline: Comparison | None = None
    snapshot: str | None = None
    """The file in which this run was stored as the baseline."""
    finished_answers: int | None = None
    """How many replies gave an answer and ended within the token cap. None in a report that does not say."""
    human: dict[str, float] = {}
    warnings: list[str] = []
    main: str = "accuracy"
    """The metric that leads in reports."""
    scales: dict[str, float] = {}
    """The largest value of each metric that is not a fraction."""
    failures: dict[Failure, int] | None = None
    """How many of the samples that were drawn fell short for each cause."""
    rerun: str | None = Field(default=None, exclude=True)
    """The command that runs this gate alone, where pytest knows it."""

    @classmethod
    def of_error(cls, name: str, error: str, **known: Any) -> "GateResult":
        return cls(name=name, verdict="error", error=printable(error), **known)

    def with_warnings(self, warnings: Iterable[str]) -> "GateResult":
        return self.model_copy(update={"warnings": [*self.warnings, *warnings]})

    @property
    def blocks(self) -> bool:
        """Whether the model's answers stop the release."""
        return self.verdict == "fail" or (self.verdict == "inconclusive" and self.inconclusive_blocks)

    @property
    def is_pooled(self) -> bool:
        return self.name.endswith(f"/{POOLED}")

    def prefix_of(self, task: str) -> str:
        """What stands before the id of one of the task's samples, where this gate lists samples."""
        if task == self.name:
            return ""
        return f"{task}/" if self.is_pooled else f"{task.partition('/')[2].partition('@')[0]}/"

    def figures_in(self, where: str) -> Figures:
        return self.slices.get(where, Figures()) if where else self

    @property
    def has_depth(self) -> bool:
        return any(provenance.depth != NO_DEPTH for provenance in self.provenance.values())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def excluded(self) -> dict[str, str]:
        """Why each sample that `exclude` names was left out. Ids are written as in `baseline`."""
        parts = self.provenance.items()
        return {
            self.prefix_of(task) + sample: reason for task, asked in parts for sample, reason in asked.excluded.items()
        }

    @computed_field  # type: ignore[prop-decorator]
    @property
    def partial(self) -> str | None:
        if self.stopped:
            return f"stopped: {self.n} of {self.total}"
        return f"partial: {self.n} of {self.total}" if self.n < self.total else None
