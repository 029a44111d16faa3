"""Quantities, the units that they may be given in, and how near an answer must come to the true one."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from spatialtests.core.errors import DataError, unknown


@dataclass(frozen=True)
class Quantity:
    """A measurement, in the one unit that its kind is compared in: m, m2, m3, kg or deg."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.9g} {self.unit}"


_LENGTHS = {
    "mm millimetre millimeter": 0.001,
    "cm centimetre centimeter": 0.01,
    "dm decimetre decimeter": 0.1,
    "m metre meter": 1,
    "km kilometre kilometer": 1000,
    "in inch inches": 0.0254,
    "ft foot feet": 0.3048,
    "yd yard": 0.9144,
    "mi mile": 1609.344,
}

_OTHERS = {
    "m3": {"ml millilitre milliliter": 1e-6, "l litre liter": 1e-3},
    "kg": {"g gram": 0.001, "kg kilogram kilo": 1, "oz ounce": 0.028349523125, "lb pound": 0.45359237},
    "deg": {"deg degree °": 1, "rad radian": 180 / math.pi},
}


class Unit(NamedTuple):
    """A unit, as a multiple of the base unit of its kind."""

    base: str
    factor: float

    def times(self, number: float) -> Quantity:
        """That many of this unit, in the base unit. It is rounded, so that 150 cm equals 1.5 m."""
        return Quantity(float(f"{number * self.factor:.9g}"), self.base)


def _spellings(names: str) -> list[str]:
    symbol, *words = names.split()
    return [symbol, *words, *(f"{word}s" for word in (symbol, *words) if len(word) > 1 and word != "in")]


def _all_units() -> dict[str, Unit]:
    units = {
        name: Unit(base, factor)
        for base, kind in {"m": _LENGTHS, **_OTHERS}.items()
        for names, factor in kind.items()
        for name in _spellings(names)
    }
    for power, words in ((2, ("square", "sq")), (3, ("cubic", "cu"))):
        for names, factor in _LENGTHS.items():
            for name in _spellings(names):
                written = (f"{name}{power}", f"{name}^{power}", *(f"{word} {name}" for word in words))
                units |= dict.fromkeys(written, Unit(f"m{power}", factor**power))
    return units | {f"{name} squared": units[f"{name}2"] for names in _LENGTHS for name in _spellings(names)}


UNITS = _all_units()

SYMBOLS = (*(names.split()[0] for kind in (_LENGTHS, *_OTHERS.values()) for names in kind), "m2", "m3")
"""The short name of each unit, for messages."""

ANY_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))


def unit_named(name: str) -> Unit | None:
    return UNITS.get(" ".join(name.lower().replace("²", "2").replace("³", "3").split()).removesuffix("."))


def known_unit(name: str) -> Unit:
    if (unit := unit_named(name)) is None:
        raise DataError(unknown("unit", name, SYMBOLS))
    return unit


DEFAULT_TOLERANCE = 0.1

_ROUNDING = 1e-9


@dataclass(frozen=True)
class TrueQuantity:
    """A true measurement, and how near an answer must come to it."""

    quantity: Quantity
    tolerance: float
    """How far off an answer may be, in the quantity's unit."""

    @classmethod
    def of(cls, value: float, unit: str, *, within: float = DEFAULT_TOLERANCE) -> Self:
        """The truth for a value in any unit. `within` is the tolerance, as a share of the value."""
        quantity = known_unit(unit).times(value)
        if not 0 <= within < 1:
            raise DataError(f"within is a share of the value, such as 0.1 for 10%, and {within} is none below 1.")
        return cls(quantity, abs(quantity.value) * within)

    def score(self, answer: Quantity | None) -> float:
        error = self._error(answer)
        return float(error is not None and error <= self.tolerance * (1 + _ROUNDING))

    def relative_error(self, answer: Quantity | None) -> float:
        """The error as a share of the true value. It is at most 1, which is also what no answer gets."""
        error, size = self._error(answer), abs(self.quantity.value)
        if error == 0:
            return 0.0
        return 1.0 if error is None or error >= size else error / size

    def _error(self, answer: Quantity | None) -> float | None:
        if isinstance(answer, Quantity) and answer.unit == self.quantity.unit:
            return abs(answer.value - self.quantity.value)
        return None

    def __str__(self) -> str:
        return f"{self.quantity}, within {Quantity(self.tolerance, self.quantity.unit)}"
