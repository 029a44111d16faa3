"""Who gave a run's replies and on which data, and whether two runs have the same data."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field

from spatialtests.answers.sample import Sample
from spatialtests.core.errors import BaselineError
from spatialtests.core.hashing import short_digest
from spatialtests.core.printable import listed, printable
from spatialtests.models.backend import Backend
from spatialtests.models.registry import BACKENDS, DEFAULT_BACKEND
from spatialtests.running.provenance import AskSettings, JudgeIdentity, Provenance

_NAMED = 3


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


def check_same_data(
    subset: str,
    before: Mapping[str, SampleData],
    after: Mapping[str, SampleData],
    *,
    conditions: Conditions,
    prompt_version: int,
    in_the_data: Collection[str],
) -> None:
    """Raise if the data differs from the baseline's `before` and `conditions`. `in_the_data` ignores any limit."""
    shared = [row for row in after if row in before]
    drift = {
        "the label changed": [
            f"{row} from {json.dumps(before[row].truth)} to {json.dumps(after[row].truth)}"
            for row in shared
            if before[row].truth != after[row].truth
        ],
        "the images changed": [row for row in shared if _differ(before[row].images_hash, after[row].images_hash)],
        # Under a new prompt version, the wording that changed is ours.
        "the question changed": [
            row
            for row in shared
            if _differ(before[row].question_hash, after[row].question_hash)
            and conditions.prompt_version == prompt_version
        ],
        "the row is gone": [row for row in before if row not in in_the_data],
        "the row is new": [] if conditions.limit == len(before) else [row for row in after if row not in before],
    }
    if found := [f"{what} for {_some(samples)}" for what, samples in drift.items() if samples]:
        raise BaselineError(f"the data of {subset} is not the baseline's: {'; '.join(found)}.")
    if len(shared) < len(after):
        raise BaselineError(
            f"the baseline of {subset} was made with --limit={conditions.limit}, and has only {len(shared)} of this "
            f"run's {len(after)} samples."
        )


def _differ(old: str | None, new: str | None) -> bool:
    return None not in (old, new) and old != new


def _some(samples: Sequence[str]) -> str:
    return f"{len(samples)} sample{'s' if len(samples) > 1 else ''} ({listed(samples, _NAMED)})"
