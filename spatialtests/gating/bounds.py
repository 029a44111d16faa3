"""Reads the thresholds in one table of thresholds.toml."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from spatialtests.benchmarks import Subset
from spatialtests.errors import UsageError, unknown
from spatialtests.gating.gate import SAMPLES, SHARES, Gate, Threshold
from spatialtests.options import OPTIONS
from spatialtests.settings import plain_name, whole_number

BUDGETS = {f"max_{share}": share for share in SHARES} | {"min_samples": SAMPLES}
_NUMBER = re.compile(r"\s*([0-9]*[.,]?[0-9]+)\s*(%?)\s*")


def entries(table: object, place: str) -> dict[str, Any]:
    """A table by the plain spelling of its keys."""
    if not isinstance(table, dict):
        raise UsageError(f"{place}: expected a table, not {table!r}. A gate is [benchmark.subset].")
    plain: dict[str, Any] = {}
    for name, value in table.items():
        if plain_name(name) in plain:
            raise UsageError(f"{place}: {name} stands twice, in different spellings. Keep one.")
        plain[plain_name(name)] = value
    return plain


def read_thresholds(
    table: Mapping[str, Any], place: str, *, metrics: Mapping[str, object], where: Mapping[str, str]
) -> Iterator[Threshold]:
    for key, value in table.items():
        here = f"{place}, {key}"
        if key in metrics:
            yield from _range(key, value, here, where)
        elif BUDGETS.get(key) == SAMPLES:
            yield Threshold(SAMPLES, "min", whole_number(value, here, least=1), where)
        elif key in BUDGETS:
            yield Threshold(BUDGETS[key], "max", _fraction(value, here), where)
        elif key in {option.key for option in OPTIONS}:
            raise UsageError(
                f"{place}: {key} is a setting. Put it under [settings], or in a gate's settings = {{...}}."
            )
        else:
            tables = ["settings", "where"] if metrics and not where else []
            raise UsageError(f"{place}: {unknown('key', key, [*metrics, *BUDGETS, *tables])}")


def read_slices(slices: object, place: str, gate: Gate) -> Iterator[Threshold]:
    """The tables under a gate's `where`."""
    if not isinstance(slices, dict) or not slices:
        raise UsageError(f'{place}, where: expected tables such as [benchmark.subset.where."viewpoint=ego"].')
    for name, table in slices.items():
        here = f'{place.removesuffix("]")}.where."{name}"]'
        where = _slice(name, here, gate.definition)
        if not entries(table, here):
            raise UsageError(f"{here}: this slice sets no threshold. Add one, such as accuracy = 0.5.")
        yield from read_thresholds(entries(table, here), here, metrics=gate.slice_metrics, where=where)


def _slice(name: str, place: str, subset: Subset) -> dict[str, str]:
    known = {f"{key}={value}": (key, value) for key, values in subset.slices.items() for value in values}
    by_plain_name = {spelling.lower(): pair for spelling, pair in known.items()}
    where: dict[str, str] = {}
    for condition in name.split(","):
        pair = by_plain_name.get(condition.replace(" ", "").lower())
        if pair is None:
            raise UsageError(f"{place}: {unknown('slice', condition, known)}")
        if where.setdefault(*pair) != pair[1]:
            raise UsageError(f"{place}: no sample has two values of {pair[0]}. Give each a table.")
    return where


def _range(metric: str, value: object, place: str, where: Mapping[str, str]) -> Iterator[Threshold]:
    sides = entries(value, place) if isinstance(value, dict) else {"min": value}
    if strays := sorted(sides.keys() - {"min", "max"}):
        raise UsageError(f"{place}: {unknown('key', strays[0], ['min', 'max'])}")
    if not sides:
        raise UsageError(f"{place}: set min or max, as in {{ min = 0.5 }}.")
    bounds = {side: _fraction(bound, place) for side, bound in sides.items()}
    if bounds.get("min", 0) > bounds.get("max", 1):
        raise UsageError(f"{place}: min is above max, so nothing can pass. Swap them.")
    for kind in ("min", "max"):
        if kind in bounds:
            yield Threshold(metric, kind, bounds[kind], where)


def _fraction(value: object, place: str) -> float:
    if isinstance(value, str) and (typed := _NUMBER.fullmatch(value)):
        value = float(typed[1].replace(",", ".") + ("e-2" if typed[2] else ""))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise UsageError(f'{place}: expected a fraction such as 0.55 or "55%", not {value!r}.')
    if not 0 <= value <= 1:
        fix = f' Write {value / 100:g} or "{value:g}%".' if 1 < value <= 100 else ""
        raise UsageError(f"{place}: scores are fractions from 0 to 1, and {value} is not.{fix}")
    return float(value)
