"""Who gave a run's replies and on which data, and whether two runs have the same data."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel

from spatialtests.errors import BaselineError
from spatialtests.hashing import short_digest
from spatialtests.printable import listed, printable
from spatialtests.provenance import Asking, JudgeIdentity, Provenance
from spatialtests.records import Sample
from spatialtests.scoring.samples import images_hash, question_hash, stored_truth

_NAMED = 3


class Subject(BaseModel):
    """The model that gave some replies."""

    spec: str
    backend: str
    version: str | None = None
    weights: str | None = None

    def __str__(self) -> str:
        return f"{self.spec} (version {self.version})" if self.version else self.spec

    def differs_from(self, other: "Subject") -> bool:
        """False where nothing tells, as between two recordings without a version."""
        return None not in (self._identity, other._identity) and self._identity != other._identity

    @property
    def _identity(self) -> str | None:
        return self.weights or (self.version if self.backend == "replay" else str(self))


class Conditions(Asking):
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
        return cls.model_validate(provenance.model_dump() | pointing)

    def other_judge(self, now: "Conditions") -> list[str]:
        """A line for the report, if it is another. That is no reason to refuse: a baseline is judged anew."""
        return [printable(f"the judge was {self.judge}, and is {now.judge}")] if self.judged_otherwise(now) else []

    def judged_otherwise(self, now: "Conditions") -> bool:
        return bool(self.judge and now.judge and self.judge.decisive != now.judge.decisive)


class Facts(BaseModel):
    """A sample's data, as the benchmark has it."""

    truth: Any
    images_hash: str | None = None
    question_hash: str | None = None

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(
            truth=json.loads(json.dumps(stored_truth(sample))),  # With lists for tuples, as when it is read back.
            images_hash=images_hash(sample),
            question_hash=question_hash(sample),
        )

    def asks_as(self, other: "Facts") -> bool:
        """Whether the question and the images are the same. The label may differ."""
        return not (_differ(self.images_hash, other.images_hash) or _differ(self.question_hash, other.question_hash))


def prompt_digest(sample: Sample) -> str:
    return short_digest([question.prompt for question in sample.questions])


def check_same_data(
    subset: str,
    before: Mapping[str, Facts],
    after: Mapping[str, Facts],
    *,
    conditions: Conditions,
    prompt_version: int,
    in_the_data: Collection[str],
) -> None:
    """`before` and `conditions` are the baseline's. `in_the_data` holds the ids that a limit left out, too."""
    shared = [one for one in after if one in before]
    drift = {
        "the label changed": [
            f"{one} from {json.dumps(before[one].truth)} to {json.dumps(after[one].truth)}"
            for one in shared
            if before[one].truth != after[one].truth
        ],
        "the images changed": [one for one in shared if _differ(before[one].images_hash, after[one].images_hash)],
        # Under a new prompt version, the wording that changed is ours.
        "the question changed": [
            one
            for one in shared
            if _differ(before[one].question_hash, after[one].question_hash)
            and conditions.prompt_version == prompt_version
        ],
        "the row is gone": [one for one in before if one not in in_the_data],
        "the row is new": [] if conditions.limit == len(before) else [one for one in after if one not in before],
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
    return f"{len(samples)} sample{'s' * (len(samples) > 1)} ({listed(samples, _NAMED)})"
