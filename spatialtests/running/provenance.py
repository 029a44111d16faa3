"""What a score rests on: its data, prompt, frame, judge and protocol. Reports and snapshots store these records."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from spatialtests.core.records import Receipt
from spatialtests.core.settings import NO_DEPTH, TEXT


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
    """The share of the places that were read whose centre is not on the image."""


class VideoInput(BaseModel):
    """How a subset's videos were shown."""

    frames: int
    """How many were taken from each. A folder of frames may have fewer."""
    given_as: Literal["video", "images", "both"] | None
    """None where the replies are a recording."""


class Tokens(BaseModel):
    """A count of the tokens in prompts and in replies."""

    prompt: int
    completion: int

    @classmethod
    def sum_of(cls, receipts: Iterable[Receipt]) -> "Tokens | None":
        """The receipts' total, or None if the back end counted no tokens."""
        counts = [(receipt.prompt_tokens or 0, receipt.completion_tokens or 0) for receipt in receipts]
        prompt, completion = (sum(pair[side] for pair in counts) for side in (0, 1))
        return cls(prompt=prompt, completion=completion) if prompt or completion else None


class JudgeIdentity(BaseModel):
    """Which judge graded, under which settings and prompt."""

    spec: str
    backend: str
    version: str | None = None
    weights: str | None = None
    settings: dict[str, Any] = {}
    prompt_hash: str

    def __str__(self) -> str:
        facts = {"version": self.version, "weights": self.weights and self.weights[:12], "prompt": self.prompt_hash}
        facts |= {name: f"= {value}" for name, value in self.settings.items()}
        return f"{self.spec} ({', '.join(f'{name} {fact}' for name, fact in facts.items() if fact)})"

    @property
    def decisive(self) -> object:
        """What tells two judges apart. A checkpoint's path does not."""
        transport = ("device", "batch_size", "concurrency", "timeout", "deadline", "api_key_env")
        settings = {key: value for key, value in self.settings.items() if key not in transport}
        return self.weights or self.spec, self.version, self.prompt_hash, settings


class ProtocolUsed(BaseModel):
    """The drawing protocol under which a subset was asked."""

    name: str
    hash: str
    """The hash of the frozen file."""
    parser_version: int
    definition: dict[str, Any]


class AskSettings(BaseModel):
    """The settings under which a subset was asked. They are known before any model loads."""

    max_new_tokens: int
    default_thinking_budget: int = Field(0, exclude=True)
    """The part of `max_new_tokens` that no setting asked for. Only the sum is stored and compared."""
    spare_thinking_budget: int = 0
    """What a reply that lacked room to think got on top, in a second try."""
    model_settings: dict[str, Any] = {}
    prompt: str | None = None
    """The user's template."""
    depth: str = NO_DEPTH
    depth_weights: str | None = None
    coordinates: str | None = None
    ask_for: str | None = None
    frames: int | None = None
    """None for a subset without video."""
    interface: str = TEXT
    protocol: ProtocolUsed | None = None


class Provenance(BaseModel):
    """What a subset's scores rest on, so that like can be compared with like."""

    data_origin: str
    data_revision: str | None
    data_digest: str
    prompt_version: int
    reader_version: int
    scorer_version: int
    max_new_tokens: int
    spare_thinking_budget: int = 0
    limit: int | None
    excluded: dict[str, str] = {}
    """The ids that `exclude` left out, each with its reason."""
    model_settings: dict[str, Any]
    prompt: str | None = None
    """The user's template."""
    coordinates: Coordinates | None = None
    video: VideoInput | None = None
    depth: str = NO_DEPTH
    depth_weights: str | None = None
    tokens: Tokens | None = None
    """The total over all the replies, cached ones too."""
    fingerprints: list[str] = []
    answered_by: list[str] = []
    """The names that a server gave for the model that replied."""
    notes: list[str] = []
    judge: JudgeIdentity | None = None
    clip_model: str | None = None
    clip_weights: str | None = None
    interface: str = TEXT
    protocol: ProtocolUsed | None = None

    def scored_otherwise(self, other: "Provenance") -> bool:
        """Whether the two come from releases that parse or score differently."""
        parsers = {side.protocol.parser_version for side in (self, other) if side.protocol}
        return self.scorer_version != other.scorer_version or len(parsers) > 1
