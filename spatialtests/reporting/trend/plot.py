"""Works out where a series' marks stand in its plot, in pixels."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from spatialtests.reporting.trend.series import Axis, Entry, Series

_LEAST_SPAN = 0.1
"""Of the scores' axis, so that noise does not fill a plot."""

_LETTER_WIDTH = 6.5


class Tick(NamedTuple):
    """A label on an axis."""

    at: float
    text: str


class Plot:
    """One gate's plot. Steps stand at their true distances, and dates at even ones, since runs come in bursts."""

    width, height = 600, 240
    left, right, top, bottom = 44, 590, 20, 196
    unscored = 207
    """The height of the strip for runs without a score."""

    def __init__(self, series: Series, axis: Axis) -> None:
        self._entries, self._axis = series.entries, axis
        places = [entry.run.step or 0 if axis == "step" else number for number, entry in enumerate(series.entries)]
        first, span, margin = places[0], places[-1] - places[0], 34
        shares = ((place - first) / span if span else 0.5 for place in places)
        self._xs = [round(self.left + margin + share * (self.right - self.left - 2 * margin), 1) for share in shares]
        self._levels = _round_levels([value for entry in series.scored for value in _values_of(entry)] or [0, 1])
        self.radius = 4 if len(places) <= 40 else 2.5

    @property
    def placed(self) -> list[tuple[float, Entry]]:
        return list(zip(self._xs, self._entries, strict=True))

    def y(self, value: float) -> float:
        share = (value - self._levels[0]) / (self._levels[-1] - self._levels[0])
        return round(self.bottom - share * (self.bottom - self.top), 1)

    @property
    def y_ticks(self) -> list[Tick]:
        return [Tick(self.y(level), f"{level:g}") for level in self._levels]

    @property
    def x_ticks(self) -> list[Tick]:
        """As many as fit side by side."""
        ticks: list[Tick] = []
        for tick in map(Tick, self._xs, self._x_labels()):
            if not ticks or tick.at - ticks[-1].at >= (len(tick.text) + len(ticks[-1].text) + 4) / 2 * _LETTER_WIDTH:
                ticks.append(tick)
        return ticks

    @property
    def score_path(self) -> str:
        """It joins only neighbours whose scores can be compared."""
        stretches = groupby(self.placed, key=lambda pair: pair[1].group if pair[1].score else None)
        points = ([f"{x},{self.y(one.score.value)}" for x, one in stretch if one.score] for _, stretch in stretches)
        return " ".join(f"M{' L'.join(stretch)}" for stretch in points if len(stretch) > 1)

    @property
    def level_paths(self) -> dict[str, str]:
        """The lines that a score is read against, which may change from run to run."""
        return {
            "chance": self._level_path(lambda entry: entry.chance),
            "threshold": self._level_path(lambda entry: entry.threshold),
            "baseline": self._level_path(lambda entry: entry.baseline),
        }

    def _level_path(self, level_of: Callable[[Entry], float | None]) -> str:
        edges = [self.left, *((one + other) / 2 for one, other in pairwise(self._xs)), self.right]
        parts, start = [], 0
        for level, stretch in groupby(map(level_of, self._entries)):
            stop = start + len(list(stretch))
            if level is not None:
                parts.append(f"M{edges[start]:.1f},{self.y(level)} H{edges[stop]:.1f}")
            start = stop
        return " ".join(parts)

    def _x_labels(self) -> list[str]:
        runs = [entry.run for entry in self._entries]
        if self._axis == "step":
            return [str(run.step) for run in runs]
        if self._axis == "given":
            return [str(number) for number in range(1, len(runs) + 1)]
        is_one_a_day = len({run.finished.date() for run in runs}) == len(runs)
        return [run.finished.strftime("%Y-%m-%d" if is_one_a_day else "%m-%d %H:%M") for run in runs]


def _values_of(entry: Entry) -> Iterator[float]:
    score = entry.score.value if entry.score else None
    values = (score, *(entry.interval or ()), entry.baseline, entry.threshold, entry.chance)
    return (value for value in values if value is not None and math.isfinite(value))


def _round_levels(values: Sequence[float]) -> list[float]:
    """A few evenly spaced round numbers that take in the values."""
    low, high = min(values), max(values)
    span = max(high - low, _LEAST_SPAN)
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(size * power for size in (1, 2, 5, 10) if span / (size * power) <= 5 + 1e-9)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return [round(number * step, 10) for number in range(first, last + 1)]
