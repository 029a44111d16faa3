"""Who gave a run's replies, and on which data."""

import json
from typing import Any, Self

from pydantic import BaseModel, Field

from spatialtests.answers.sample import Sample
from spatialtests.core.hashing import short_digest
from spatialtests.core.printable import printable
from spatialtests.models.backend import Backend
from spatialtests.models.registry import BACKENDS, DEFAULT_BACKEND
from spatialtests.running.provenance import AskSettings, JudgeIdentity, Provenance


class ModelIdentity(BaseModel):
    """The model that gave some replies."""

    spec: str
    backend: str
    version: str | None = None
    weights: str | None = None
    runtime: dict[str, Any] | None = None
    """Its libraries and its kind of device. They are shown, and do not tell two models apart."""

    def __str__(self) -> str:
        return f"{self.spec} (version {self.version})" if self.version else self.spec

    def differs_from(self, other: "ModelIdentity") -> bool:
        """Whether the two are known to be different models. Two recordings without a version are not."""
        return None not in (self._identity, other._identity) and self._identity != other._identity

    def is_same_as(self, other: "ModelIdentity") -> bool:
        """Whether the two have the same weights or version, or where those are not known the same name."""
        return (self._identity or self.spec) == (other._identity or other.spec)

    @property
    def kind(self) -> type[Backend]:
        """Its back end, or the default for one that this release does not have."""
        return BACKENDS.get(self.backend, DEFAULT_BACKEND)

    @property
    def _identity(self) -> str | None:
        return self.weights or (self.version if self.kind.is_recorded else str(self))


class Conditions(AskSettings):
    """How a subset was asked, on which data, and who graded it."""

    data_revision: str | None = None
    data_digest: str
    limit: int | None = None
    excluded: dict[str, str] = Field(default={})
    prompt_version: int
    judge: JudgeIdentity | None = None

    @classmethod
    def of(cls, provenance: Provenance) -> Self:
        used = provenance.coordinates
        pointing = {"coordinates": used.frame, "ask_for": used.asked_for} if used else {}
        video = {"frames": provenance.video.frames} if provenance.video else {}
        return cls.model_validate(provenance.model_dump() | pointing | video)

    def other_judge(self, now: "Conditions") -> list[str]:
        """A line for the report if the judge has changed. That is no reason to refuse: a baseline is graded anew."""
        return [printable(f"the judge was {self.judge}, and is {now.judge}")] if self.judged_otherwise(now) else []

    def judged_otherwise(self, now: "Conditions") -> bool:
        return bool(self.judge and now.judge and self.judge.decisive != now.judge.decisive)


class BaselineProvenance(Conditions):
    """Which model gave the baseline's replies on a subset, and how it was asked."""

    model: ModelIdentity
    versions: dict[str, str] = Field(default_factory=dict)


class SampleData(BaseModel):
    """A sample's data, as the benchmark has it."""

    truth: Any
    images_hash: str | None = None
    question_hash: str | None = None

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(
            truth=json.loads(json.dumps(sample.stored_truth)),  # With lists for tuples, as when it is read back.
            images_hash=sample.images_hash,
            question_hash=sample.question_hash,
        )

    def asks_as(self, other: "SampleData") -> bool:
        """Whether the question and the images are the same. The label may differ."""
        return not (_differ(self.images_hash, other.images_hash) or _differ(self.question_hash, other.question_hash))


def prompt_digest(sample: Sample) -> str:
    return short_digest([question.prompt for question in sample.questions])


def _differ(old: str | None, new: str | None) -> bool:
    return None not in (old, new) and old != new
