"""Races models on one order of photos (Maron and Moore 1993): each is dropped once a survivor is proven better."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from spatialtests.gating.paired import Drop
from spatialtests.gating.sequential.betting import BettingTest, Floats, Inequality

RISK = 0.05
"""The chance that the best model is dropped."""

_FIRST_STAGE, _GROWTH = 128, 4
"""A model is loaded once for a stage, and a load costs as much as hundreds of replies. So the stages are few."""


def stages_of(photos: int) -> list[int]:
    """How many photos each stage ends at. The last is never a small remainder."""
    ends = [_FIRST_STAGE * _GROWTH**power for power in range(photos.bit_length())]
    return [*(end for end in ends if 2 * end <= photos), photos]


@dataclass(frozen=True)
class Standing:
    """How a model ended, against the best one on the photos that both were asked."""

    model: str
    photos: int
    score: float
    behind: float
    is_worse: bool


class Race:
    """The models' scores so far, and who is still in."""

    def __init__(self, models: Sequence[str], weights: Floats) -> None:
        """`weights` has each photo's, in the order in which every model is asked."""
        self._weights = weights
        self._risk = RISK / max(len(models) - 1, 1)
        self._scores = {model: np.zeros(0) for model in models}
        self._tests = {
            pair: BettingTest(Inequality(0), "fails", weights, risk=self._risk) for pair in permutations(models, 2)
        }
        self._compared = dict.fromkeys(self._tests, 0)
        self._beaten_by: dict[str, str] = {}

    @property
    def survivors(self) -> list[str]:
        return [model for model in self._scores if model not in self._beaten_by]

    def photos(self, model: str) -> int:
        return len(self._scores[model])

    def next_to_ask(self, photos: int) -> str | None:
        """The best survivor that is short of that many photos, so that the others meet the likely winner."""
        return next(
            (model for model in self._leaders_first() if self.wants(model) and self.photos(model) < photos), None
        )

    def wants(self, model: str) -> bool:
        """Whether it is to be asked further. The last one left only has to show that it can be scored."""
        return model in self.survivors and (len(self.survivors) > 1 or not self.photos(model))

    def record(self, model: str, scores: Floats) -> None:
        """Take a model's weighted scores on its next photos, and drop whoever is then proven worse."""
        self._scores[model] = np.concatenate([self._scores[model], scores])
        for other in self.survivors:
            for worse, better in ((model, other), (other, model)) if other != model else ():
                if better not in self._beaten_by and self._is_proven_worse(worse, better):
                    self._beaten_by.setdefault(worse, better)

    def withdraw(self, model: str) -> None:
        """Take out a model that cannot be scored. Those that it has beaten come back."""
        del self._scores[model]
        self._beaten_by = {worse: better for worse, better in self._beaten_by.items() if better != model}

    def standings(self) -> list[Standing]:
        """The best first. A model is dropped for a lower score on this data, but `is_worse` only beyond luck."""
        if not self.survivors:
            return []
        best = self._leaders_first()[0]
        others = (self._standing(model, best) for model in self._scores if model != best)
        return [self._standing(best, best), *sorted(others, key=lambda one: (one.is_worse, one.behind))]

    def _leaders_first(self) -> list[str]:
        """The survivors by their scores on the photos that all have had. The later of two leads a tie."""
        shared = min(map(self.photos, self.survivors), default=0)
        return sorted(self.survivors, key=lambda model: self._scores[model][:shared].sum())[::-1]

    def _is_proven_worse(self, model: str, other: str) -> bool:
        start, stop = self._compared[model, other], min(self.photos(model), self.photos(other))
        self._compared[model, other] = stop
        losses = self._scores[other][start:stop] - self._scores[model][start:stop]
        return start < stop and self._tests[model, other].feed(losses) is not None

    def _standing(self, model: str, best: str) -> Standing:
        own, shared = self._scores[model], min(self.photos(model), self.photos(best))
        weight = self._weights[:shared].sum()
        drop = Drop((self._scores[best][:shared] - own[:shared]) / weight, self._weights[:shared] / weight)
        score = float(own.sum() / self._weights[: len(own)].sum())
        return Standing(model, len(own), score, drop.value, drop.is_proven_above(0, level=self._risk))
