"""Scores a measurement by how near it comes."""

from dataclasses import dataclass

from spatialtests.errors import DataError
from spatialtests.reading.units import known_unit
from spatialtests.records import Answer, Quantity

DEFAULT_TOLERANCE = 0.1
_ROUNDING = 1e-9


@dataclass(frozen=True)
class TrueQuantity:
    quantity: Quantity
    tolerance: float
    """How far off an answer may be, in the quantity's unit."""

    @classmethod
    def of(cls, value: float, unit: str, *, within: float = DEFAULT_TOLERANCE) -> "TrueQuantity":
        """`within` is a share of the value."""
        quantity = known_unit(unit).times(value)
        if not 0 <= within < 1:
            raise DataError(f"within is a share of the value, such as 0.1 for 10%, and {within} is none below 1.")
        return cls(quantity, abs(quantity.value) * within)

    def score(self, answer: Answer | None) -> float:
        error = self._error(answer)
        return float(error is not None and error <= self.tolerance * (1 + _ROUNDING))

    def relative_error(self, answer: Answer | None) -> float:
        """At most 1, which is also that of no answer."""
        error, size = self._error(answer), abs(self.quantity.value)
        return 0.0 if error == 0 else 1.0 if error is None or error >= size else error / size

    def _error(self, answer: Answer | None) -> float | None:
        if isinstance(answer, Quantity) and answer.unit == self.quantity.unit:
            return abs(answer.value - self.quantity.value)
        return None

    def __str__(self) -> str:
        return f"{self.quantity}, within {Quantity(self.tolerance, self.quantity.unit)}"
