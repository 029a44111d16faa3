"""Reads the thresholds in one table of thresholds.toml."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from spatialtests.answers.metrics import Metric
from spatialtests.benchmarks.custom.keys import KEYS
from spatialtests.benchmarks.definition import Subset
from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.options import OPTIONS
from spatialtests.core.spelling import plain_label, plain_name
from spatialtests.core.values import entries, fraction, whole_number
from spatialtests.gating.gate import CHANGED, CHANGED_SHARE, DROPS, SAMPLES, SHARES, Gate, Threshold, ThresholdKind
from spatialtests.gating.thresholds.exemptions import EXEMPTIONS
from spatialtests.running.probes import PROBES

BUDGETS = {f"max_{share}": share for share in SHARES} | {"min_samples": SAMPLES}

CHANGE_KEYS = ("identical", "max_changed")

_KINDS: tuple[ThresholdKind, ...] = ("min", "max", *DROPS)


def read_thresholds(
    table: Mapping[str, Any],
    place: str,
    *,
    metrics: Mapping[str, Metric],
    where: Mapping[str, str],
    other_keys: Sequence[str] = (),
) -> Iterator[Threshold]:
    """The thresholds in a table. `other_keys` are further keys that it could have had, for an error message."""
    _refuse_repeats(table, place)
    for key, value in table.items():
        here = f"{place}, {key}"
        if key in metrics:
            yield from _range(key, metrics[key], value, here, where)
        elif key in DROPS:
            yield Threshold("accuracy", DROPS[DROPS.index(key)], _allowance(value, here, "one point"), where)
        elif key == "max_changed":
            yield _max_changed(value, here, where)
        elif key == "identical":
            if _switch(value, here):
                yield Threshold(CHANGED, "max", 0, where)
        elif BUDGETS.get(key) == SAMPLES:
            yield Threshold(SAMPLES, "min", whole_number(value, here, least=1), where)
        elif key in BUDGETS:
            yield Threshold(BUDGETS[key], "max", _allowance(value, here, "one sample"), where)
        elif key in {option.key for option in OPTIONS if option.kind != "flag"}:
            raise UsageError(
                f"{place}: {key} is a setting. Put it under [settings], or in a gate's settings = {{...}}."
            )
        elif key in EXEMPTIONS:
            raise UsageError(f"{place}: {key} cannot stand here. It goes in the table of the gate that it is for.")
        elif key in KEYS and metrics and not where:
            raise UsageError(
                f"{place}: {key} describes your own data. It goes in one table, beside file or hub, and under a "
                "benchmark name of your own. For a local copy of one of ours, pass --data=NAME=PATH."
            )
        else:
            tables = ["settings", "where", *EXEMPTIONS] if metrics and not where else []
            known = [*metrics, *DROPS, *CHANGE_KEYS, *BUDGETS, *tables, *other_keys]
            reason = "".join(f" {one.requirement}" for one in PROBES.values() if metrics and one.metric_name == key)
            raise UsageError(f"{place}: {unknown('key', key, known)}{reason}")


def read_slices(slices: object, place: str, gate: Gate) -> Iterator[Threshold]:
    """The thresholds in the tables under a gate's `where`."""
    if not isinstance(slices, dict) or not slices:
        raise UsageError(f'{place}, where: expected tables such as [benchmark.subset.where."viewpoint=ego"].')
    for name, table in slices.items():
        here = f'{place.removesuffix("]")}.where."{name}"]'
        where = read_slice(name, here, gate.definition)
        if not entries(table, here):
            raise UsageError(f"{here}: this slice sets no threshold. Add one, such as accuracy = 0.5.")
        yield from read_thresholds(entries(table, here), here, metrics=gate.slice_metrics, where=where)


def read_slice(name: str, place: str, subset: Subset) -> dict[str, str]:
    known = {f"{key}={value}": (key, value) for key, values in subset.slices.items() for value in values}
    by_plain_name = {spelling.lower(): pair for spelling, pair in known.items()}
    open_keys = [key for key, values in subset.slices.items() if not values]
    where: dict[str, str] = {}
    for condition in re.split(r",(?![0-9]+\s*(?:,|$))", name):  # Not at a decimal comma.
        key, _, value = condition.partition("=")
        pair = by_plain_name.get(condition.replace(" ", "").lower())
        if plain_name(key) in open_keys and value.strip():
            pair = plain_name(key), plain_label(value)
        if pair is None:
            choices = [*known, *(f"{key}=..." for key in open_keys)]
            fix = "" if subset.size else " In your own data, list the column under slices."
            raise UsageError(f"{place}: {unknown('slice', condition, choices)}{fix}")
        if where.setdefault(*pair) != pair[1]:
            raise UsageError(f"{place}: no sample has two values of {pair[0]}. Give each a table.")
    return where


def _refuse_repeats(table: Mapping[str, Any], place: str) -> None:
    if table.get("identical") is not False and all(key in table for key in CHANGE_KEYS):
        raise UsageError(f"{place}: identical = true means max_changed = 0. Keep one of the two.")
    accuracy = table.get("accuracy")
    for key in DROPS:
        if key in table and isinstance(accuracy, dict) and key in entries(accuracy, place):
            raise UsageError(f"{place}: {key} stands both in accuracy and beside it. Keep one.")


def _range(name: str, metric: Metric, value: object, place: str, where: Mapping[str, str]) -> Iterator[Threshold]:
    if metric.of_the_data:
        raise UsageError(f"{place}: {name} is the same for every model, so it checks nothing. Gate accuracy above it.")
    if metric.lower_is_better and not isinstance(value, dict):
        raise UsageError(f"{place}: a bare number is a minimum, but lower is better here. Write {{ max = {value} }}.")
    sides = entries(value, place) if isinstance(value, dict) else {"min": value}
    if strays := sorted(sides.keys() - {*_KINDS, "confident"}):
        raise UsageError(f"{place}: {unknown('key', strays[0], [*_KINDS, 'confident'])}")
    confident = _switch(sides.pop("confident", False), f"{place}, confident")
    if not sides:
        raise UsageError(f"{place}: set min or max, as in {{ min = 0.5 }}, or max_drop.")
    if confident and sides.keys() <= set(DROPS):
        raise UsageError(f"{place}: confident applies to min and max. Add one, or leave it out.")
    bounds = {side: _bound(bound, metric, place, is_drop=side in DROPS) for side, bound in sides.items()}
    if metric.signed and bounds.get("min") == 0 and not confident:
        raise UsageError(f"{place}: a model that ignores the image gains 0 and would pass. Ask for more, such as 0.1.")
    if bounds.get("min", 0) > bounds.get("max", metric.scale):
        raise UsageError(f"{place}: min is above max, so nothing can pass. Swap them.")
    for kind in (kind for kind in _KINDS if kind in bounds):
        yield Threshold(name, kind, bounds[kind], where, confident=confident and kind not in DROPS)


def _allowance(value: object, place: str, unit: str) -> float:
    """A share that the model may lose. A bare 1 is all of it, and is far more often meant as one `unit`."""
    if str(value).strip() == "1":
        raise UsageError(
            f"{place}: 1 is ambiguous. It may be meant as {unit}, but as a share it allows everything. Write a share "
            'such as 0.01 or "1%", or "100%" if you mean that.'
        )
    return fraction(value, place)


def _bound(value: object, metric: Metric, place: str, *, is_drop: bool) -> float:
    if metric.scale == 1:
        return _allowance(value, place, "one point") if is_drop else fraction(value, place)
    with suppress(ValueError):
        number = float(str(value).replace(",", "."))
        if 0 <= number <= metric.scale:
            return number
    raise UsageError(f"{place}: expected a number from 0 to {metric.scale:.4g}, not {value!r}.")


def _max_changed(value: object, place: str, where: Mapping[str, str]) -> Threshold:
    """A whole number counts samples, and anything else is a share of them."""
    with suppress(UsageError):
        return Threshold(CHANGED, "max", whole_number(value, place, least=0), where)
    with suppress(UsageError):
        return Threshold(CHANGED_SHARE, "max", fraction(value, place), where)
    raise UsageError(f'{place}: expected a count such as 3, or a share such as "2%", not {value!r}.')


def _switch(value: object, place: str) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise UsageError(f"{place}: expected true or false, not {value!r}.")
    return word == "true"
