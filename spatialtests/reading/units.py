"""The units that a measurement may be given in."""

import math
import re
from typing import NamedTuple

from spatialtests.errors import DataError, unknown
from spatialtests.records import Quantity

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
    base: str
    factor: float

    def times(self, number: float) -> Quantity:
        """Rounded, so that 150 cm equals 1.5 m."""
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
"""For messages."""
ANY_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))


def unit_named(name: str) -> Unit | None:
    return UNITS.get(" ".join(name.lower().replace("²", "2").replace("³", "3").split()).removesuffix("."))


def known_unit(name: str) -> Unit:
    if (unit := unit_named(name)) is None:
        raise DataError(unknown("unit", name, SYMBOLS))
    return unit
