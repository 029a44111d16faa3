"""Metrics as data: a value per sample, and how a benchmark averages those values.

Any mean of means is one weighted mean, so a single kind of interval serves every metric.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from spatialtests.errors import DataError
from spatialtests.records import Score
from spatialtests.scoring.samples import accuracy

Scores = Mapping[str, Sequence[Score]]
"""By subset."""
Aid = Literal["judge", "clip"]
"""A further model that a metric needs."""
Probe = Literal["blank", "order", "mirror"]
"""Another way to ask the same samples."""


@dataclass(frozen=True)
class Pool:
    """The plain mean over the samples of some subsets (all, if none is named) that lie in a slice."""

    subsets: tuple[str, ...] = ()
    where: Mapping[str, str] = field(default_factory=dict)

    def select(self, scores: Scores) -> dict[str, list[Score]]:
        return {
            subset: [score for score in scores[subset] if self.where.items() <= score.sample.slices.items()]
            for subset in self.subsets or scores
        }

    def pools(self) -> Iterator[tuple["Pool", float]]:
        yield self, 1.0

    def __str__(self) -> str:
        slices = ",".join(f"{key}={value}" for key, value in self.where.items())
        return " where ".join(filter(None, [" or ".join(self.subsets) or "the gate", slices]))


class Mean:
    """The mean of several averages, however many samples each has. Without `weights`, all count alike."""

    def __init__(self, *parts: "Pool | Mean", weights: Sequence[float] | None = None) -> None:
        self.parts, self.weights = parts, weights or [1] * len(parts)

    def pools(self) -> Iterator[tuple[Pool, float]]:
        """Each pool in it, with its weight in the whole."""
        for part, share in zip(self.parts, self.weights, strict=True):
            yield from ((pool, weight * share / sum(self.weights)) for pool, weight in part.pools())


def pool(*subsets: str, **where: str) -> Pool:
    return Pool(subsets, where)


class Term(NamedTuple):
    """One sample's part in a weighted mean."""

    value: float
    weight: float
    cluster: str


class UndefinedMetricError(DataError):
    """A metric needs samples that the run does not have."""

    def __init__(self, problem: str, fix: str = "Use more of the data") -> None:
        super().__init__(problem)
        self.fix = fix


@dataclass(frozen=True)
class Metric:
    average: Pool | Mean = field(default_factory=Pool)
    of_sample: Callable[[Score], float | None] = accuracy
    """None leaves out a sample to which the metric does not apply."""
    lower_is_better: bool = False
    human: float | None = None
    """What people score, where the benchmark's authors published it."""
    needs: Aid | None = None
    scale: float = 1
    """What a value of 1 is in the metric's unit. Samples and terms are always fractions."""
    of_the_data: bool = False
    """Whether it is the same for every model, and so cannot be gated."""
    probe: Probe | None = None
    signed: bool = False
    """Whether it is a difference of two fractions, and so lies in -1 to 1."""
    shows_skill: bool = True
    """False where a blind or careless model can do well. A threshold on it can then fail a gate, but not pass it."""

    @property
    def worst(self) -> float:
        """What a sample with no answer gets."""
        return float(self.lower_is_better)

    @property
    def span(self) -> float:
        """From its least value to its greatest."""
        return self.scale * (1 + self.signed)

    def value_of(self, score: Score) -> float | None:
        known = score.measures.get(self.of_sample.__name__) if score.measures else None
        return self.of_sample(score) if known is None else known

    def loss(self, before: float, after: float) -> float:
        """How much worse `after` is, as a share of the `span`."""
        return (after - before if self.lower_is_better else before - after) / (1 + self.signed)

    def terms(self, scores: Scores) -> list[Term]:
        """The terms whose weights add up to 1, and whose weighted sum is the metric."""
        terms = []
        for group, weight in self.average.pools():
            members = [score for selected in group.select(scores).values() for score in selected]
            values = [(value, one.sample.cluster) for one in members if (value := self.value_of(one)) is not None]
            if self.needs and len(values) < len(members):  # Or those samples would leave the denominator.
                raise UndefinedMetricError(
                    f"the judge gave no such score to {len(members) - len(values)} of {len(members)} samples",
                    "Use a judge and a prompt that give one",
                )
            if not values:
                raise UndefinedMetricError(f"it needs samples of {group}, and there are none")
            terms += [Term(value, weight / len(values), cluster) for value, cluster in values]
        return terms

    def counted(self, scores: Scores) -> dict[str, list[Score]]:
        """The samples that the average takes in, each once."""
        taken = {
            (subset, score.sample.id)
            for group, _ in self.average.pools()
            for subset, selected in group.select(scores).items()
            for score in selected
        }
        return {name: [score for score in part if (name, score.sample.id) in taken] for name, part in scores.items()}
