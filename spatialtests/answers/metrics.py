"""Metrics as data: a value per sample, and how a benchmark averages those values.

Any mean of means is one weighted mean, so a single kind of interval serves every metric.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from spatialtests.answers.sample import Score
from spatialtests.core.errors import DataError


@cache
def measure(name: str) -> Callable[[Score], float | None]:
    """A function that picks the named one of a score's `measures`."""

    def pick(score: Score) -> float | None:
        return score.measures.get(name)

    pick.__name__ = name
    return pick


def accuracy(score: Score) -> float | None:
    return score.value


def order_agreement(score: Score) -> float | None:
    """1 if every order of the options got the same answer, right or wrong. None with only one order."""
    if len(score.readings) < 2:
        return None
    answers = {reading.answer for reading in score.readings}
    return float(len(answers) == 1 and None not in answers)


Scores = Mapping[str, Sequence[Score]]
"""The scores of each subset, by its name."""

Helper = Literal["judge", "clip"]
"""A further model that a metric needs."""


@dataclass(frozen=True)
class Group:
    """The plain mean over the samples of some subsets (all, if none is named) that lie in a slice."""

    subsets: tuple[str, ...] = ()
    where: Mapping[str, str] = field(default_factory=dict)

    def select(self, scores: Scores) -> dict[str, list[Score]]:
        return {
            subset: [score for score in scores[subset] if self.where.items() <= score.sample.slices.items()]
            for subset in self.subsets or scores
        }

    def groups(self) -> Iterator[tuple["Group", float]]:
        yield self, 1.0

    def __str__(self) -> str:
        slices = ",".join(f"{key}={value}" for key, value in self.where.items())
        return " where ".join(filter(None, [" or ".join(self.subsets) or "the gate", slices]))


class Mean:
    """The mean of several averages, however many samples each has. Without `weights`, all count alike."""

    def __init__(self, *parts: "Group | Mean", weights: Sequence[float] | None = None) -> None:
        self.parts, self.weights = parts, weights or [1] * len(parts)

    def groups(self) -> Iterator[tuple[Group, float]]:
        """Each group in it, with its weight in the whole."""
        for part, share in zip(self.parts, self.weights, strict=True):
            yield from ((group, weight * share / sum(self.weights)) for group, weight in part.groups())


def group(*subsets: str, **where: str) -> Group:
    return Group(subsets, where)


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
    """A value for each sample, and the way in which those values are averaged."""

    average: Group | Mean = field(default_factory=Group)
    of_sample: Callable[[Score], float | None] = accuracy
    """Gives a sample's value, or None to leave out a sample to which the metric does not apply."""
    lower_is_better: bool = False
    human: float | None = None
    """What people score, where the benchmark's authors published it."""
    needs: Helper | None = None
    scale: float = 1
    """What a value of 1 is in the metric's unit. Samples and terms are always fractions."""
    of_the_data: bool = False
    """Whether it is the same for every model, and so cannot be gated."""
    probe: str | None = None
    """The name of the probe that it needs."""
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
        """The distance from its least value to its greatest."""
        return 2 * self.scale if self.signed else self.scale

    def value_of(self, score: Score) -> float | None:
        known = score.measures.get(self.of_sample.__name__) if score.measures else None
        return self.of_sample(score) if known is None else known

    def loss(self, before: float, after: float) -> float:
        """How much worse `after` is, as a share of the `span`."""
        return (after - before if self.lower_is_better else before - after) / (2 if self.signed else 1)

    def terms(self, scores: Scores) -> list[Term]:
        """The terms whose weights add up to 1, and whose weighted sum is the metric."""
        terms: list[Term] = []
        for group, weight in self.average.groups():
            members = [score for selected in group.select(scores).values() for score in selected]
            values = list(map(self.value_of, members))
            known = len(values) - values.count(None)
            if self.needs and known < len(members):  # Or those samples would leave the denominator.
                raise UndefinedMetricError(
                    f"the judge gave no such score to {len(members) - known} of {len(members)} samples",
                    "Use a judge and a prompt that give one",
                )
            if not known:
                raise UndefinedMetricError(f"it needs samples of {group}, and there are none")
            each, pairs = weight / known, zip(values, members, strict=True)
            terms += (Term(value, each, score.sample.cluster) for value, score in pairs if value is not None)
        return terms

    def counted(self, scores: Scores) -> dict[str, list[Score]]:
        """The samples that the average takes in, each once."""
        slices: dict[str, list[Mapping[str, str]]] = {subset: [] for subset in scores}
        for group, _ in self.average.groups():
            for subset in group.subsets or scores:
                slices[subset].append(group.where)
        return {
            subset: [one for one in part if any(where.items() <= one.sample.slices.items() for where in slices[subset])]
            for subset, part in scores.items()
        }
