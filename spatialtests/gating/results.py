"""What is known about a gate once it has run. These records are the `gates` of report.json."""

from typing import Any, Literal

from pydantic import BaseModel, computed_field

from spatialtests.records import Answer, Outcome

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
    answer: Answer | None
    truth: Answer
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


class GateResult(Figures):
    name: str
    verdict: Verdict
    total: int = 0
    """The samples in the whole subset. More than `n` in a partial run."""
    checks: list[Check] = []
    slices: dict[str, Figures] = {}
    provenance: dict[str, Provenance] = {}
    """By the name under which each subset's samples stand in samples.jsonl."""
    error: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def partial(self) -> str | None:
        return f"partial: {self.n} of {self.total}" if self.n < self.total else None
