"""What is known about a gate once it has run. These records are the `gates` of report.json."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, computed_field

from spatialtests.records import Outcome, Receipt
from spatialtests.settings import NO_DEPTH

Verdict = Literal["pass", "fail", "measured", "error"]


class Estimate(BaseModel):
    value: float
    low: float
    high: float


class Figures(BaseModel):
    """The measurements on a gate's samples, or on a slice of them."""

    n: int = 0
    metrics: dict[str, Estimate] = {}
    shares: dict[str, Estimate] = {}
    """Of all replies, the unparsed, truncated and refused ones."""


class Miss(BaseModel):
    """A reply that did not score, shortened to show."""

    subset: str
    id: str
    prompt: str
    reply: str
    answer: str | int | None
    truth: str | int
    outcome: Outcome


class Check(BaseModel):
    """One threshold against its figure."""

    figure: str
    where: str
    """The slice, or "" for the whole gate."""
    kind: Literal["min", "max"]
    bound: float
    value: float
    passed: bool
    examples: list[Miss] = []


class Coordinates(BaseModel):
    """How a pointing subset was asked, read and scored."""

    frame: str
    source: str
    """Where the frame comes from."""
    profile: str
    asked_for: Literal["point", "box"]
    rule: str
    chance: float
    """What one point at random scores: the targets' mean share of the image."""
    off_image: float
    """Of the places that were read, the share whose centre is not on the image."""


class FrameHint(BaseModel):
    """The same replies would score far better in another frame."""

    task: str
    metric: str
    frame: str
    value: float
    better_frame: str
    better_value: float


class DepthGain(BaseModel):
    """An RGB-D gate's accuracy against that of the same samples on RGB."""

    rgb_gate: str
    rgb: float
    rgbd: float
    gain: float
    better: int
    worse: int
    """How many samples scored less with depth."""


class Tokens(BaseModel):
    prompt: int
    completion: int

    @classmethod
    def sum_of(cls, receipts: Iterable[Receipt]) -> "Tokens | None":
        """None if the back end counted none."""
        counts = [(receipt.prompt_tokens or 0, receipt.completion_tokens or 0) for receipt in receipts]
        prompt, completion = (sum(pair[side] for pair in counts) for side in (0, 1))
        return cls(prompt=prompt, completion=completion) if prompt or completion else None


class Provenance(BaseModel):
    """What a subset's scores rest on, so that like can be compared with like."""

    data_origin: str
    data_revision: str | None
    data_digest: str
    prompt_version: int
    reader_version: int
    scorer_version: int
    max_new_tokens: int
    limit: int | None
    model_settings: dict[str, Any]
    prompt: str | None = None
    """The user's template."""
    coordinates: Coordinates | None = None
    depth: str = NO_DEPTH
    depth_weights: str | None = None
    tokens: Tokens | None = None
    """Of all the replies, cached ones too."""
    fingerprints: list[str] = []
    notes: list[str] = []


class GateResult(Figures):
    name: str
    verdict: Verdict
    total: int = 0
    """The samples in the whole subset. More than `n` in a partial run."""
    checks: list[Check] = []
    slices: dict[str, Figures] = {}
    provenance: dict[str, Provenance] = {}
    """By the name under which each subset's samples stand in samples.jsonl."""
    frame_hints: list[FrameHint] = []
    depth_gain: DepthGain | None = None
    error: str | None = None

    @property
    def has_depth(self) -> bool:
        return any(one.depth != NO_DEPTH for one in self.provenance.values())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def partial(self) -> str | None:
        return f"partial: {self.n} of {self.total}" if self.n < self.total else None
