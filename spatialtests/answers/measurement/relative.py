"""Counts and measurements that are scored by their ratio to the truth, as in VSI-Bench and Q-Spatial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spatialtests.answers.count import Count
from spatialtests.answers.form import Answer, Truth
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import Quantity, known_unit

_TOLERANCES = 1 - np.linspace(0.5, 0.95, 10)
"""VSI-Bench's own floats. Two are a hair too small, which shows in published scores, since counts often hit them."""

_FACTOR = 2

_TAGS = re.compile(r"scalar ?\{([^{}]{1,60})\}[^\w{}]{0,20}distance\\?_unit ?\{(?:\\text\{)?([^{}]{1,30})\}")

_RANGE = re.compile(r"(.+?)(?:-|\u2013| to )(.+)")


def mean_relative_accuracy(answer: ArrayLike, truth: ArrayLike) -> NDArray[np.float64]:
    """The share of the ten tolerances, from 50% to 5% of the truth, that each answer is within."""
    errors = np.abs(np.subtract(answer, truth)) / np.asarray(truth)
    return np.asarray(np.less_equal.outer(errors, _TOLERANCES).mean(axis=-1))


def _best_constant(truths: Sequence[float]) -> Any:
    """The one of the truths that has the best mean relative accuracy on all of them."""
    return max(sorted(set(truths)), key=lambda answer: float(mean_relative_accuracy(answer, truths).mean()))


@dataclass(frozen=True)
class GradedCount(Count):
    """A count that earns its mean relative accuracy. The truth is above 0."""

    def measure(self, answer: int | None, truth: int) -> dict[str, float]:
        return {"accuracy": 0.0 if answer is None else float(mean_relative_accuracy(answer, truth))}

    def guess(self, truths: Sequence[int]) -> Answer:
        return _best_constant(truths)

    def expected_truth(self, truth: Truth) -> str | None:
        return None if type(truth) is int and truth > 0 else "an int above 0"


@dataclass(frozen=True)
class _RelativeMeasurement(Measurement):
    """A measurement whose truth is a bare Quantity above 0, since the form has the rule."""

    def expected_truth(self, truth: Truth) -> str | None:
        fits = isinstance(truth, Quantity) and truth.unit == known_unit(self.unit).base and truth.value > 0
        return None if fits else f"a Quantity above 0, in {known_unit(self.unit).base}"


@dataclass(frozen=True)
class GradedMeasurement(_RelativeMeasurement):
    """A measurement that earns its mean relative accuracy."""

    def measure(self, answer: Quantity | None, truth: Truth) -> dict[str, float]:
        if answer is None:
            return {"accuracy": 0.0}
        return {"accuracy": float(mean_relative_accuracy(self._as_asked(answer), self._as_asked(truth)))}

    def guess(self, truths: Sequence[Truth]) -> Quantity:
        return known_unit(self.unit).times(_best_constant(list(map(self._as_asked, truths))))

    def _as_asked(self, quantity: Quantity) -> float:
        """Its number in the question's unit. In another, an error that lies on a tolerance may round the other way."""
        return float(f"{quantity.value / known_unit(self.unit).factor:.9g}")


@dataclass(frozen=True)
class TaggedDistance(_RelativeMeasurement):
    r"""A distance, as in \scalar{2} \distance_unit{m} or in prose. It is right if off by less than a factor of 2."""

    name: ClassVar[str] = "length"

    def read(self, text: str, *, cut_short: bool = False) -> Answer | None:
        tagged = _TAGS.findall(text)
        if not tagged:
            return super().read(text, cut_short=cut_short)
        if cut_short and not _TAGS.match(text.lstrip('\\"$ \n')):  # It may be a step of the working.
            return None
        scalar, unit = tagged[-1]
        ends = found.groups() if (found := _RANGE.fullmatch(scalar.strip())) else (scalar,)
        lengths = [Measurement(self.unit).read(f"{end.strip()} {unit.strip()}") for end in ends]
        known = [length.value for length in lengths if length]
        return known_unit("m").times(sum(known) / len(known)) if len(known) == len(ends) else None

    def measure(self, answer: Quantity | None, truth: Truth) -> dict[str, float]:
        return {"accuracy": float(answer is not None and truth.value / _FACTOR < answer.value < truth.value * _FACTOR)}

    def guess(self, truths: Sequence[Truth]) -> Quantity:
        """The best constant, which can always be raised until it only just fits the least truth that it fits."""
        answers = (Quantity(value * _FACTOR * (1 - 1e-9), "m") for value in sorted({truth.value for truth in truths}))
        return max(answers, key=lambda answer: sum(self.measure(answer, truth)["accuracy"] for truth in truths))
