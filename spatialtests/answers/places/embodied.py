"""The forms and scoring rules of Where2Place, RoboAfford and Point-Bench."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from spatialtests.answers.form import Answer, Truth
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.targets import Target
from spatialtests.core.geometry import Place, Point, Size
from spatialtests.core.regions import Mask, Region

_GRID = Size(100, 100)
"""The fixed points that are tried."""

_FEWEST_MISSES = 3
"""Where a fixed point misses fewer targets, not even a perfect score can be told from its own."""


def share_at_rounded_pixels(places: Sequence[Place], region: Region) -> float:
    """RoboAfford: the share of the points that hit, each at the pixel round(x * width), round(y * height)."""
    assert isinstance(region, Mask)
    width, height = region.size
    return fmean(
        point.on_image and region.holds(Point(round(point.x * width) / width, round(point.y * height) / height))
        for point in (place.centre for place in places)
    )


def first_inside(places: Sequence[Place], region: Region) -> float:
    """Point-Bench: only the first point counts."""
    return float(region.holds(places[0].centre))


def all_inside(places: Sequence[Place], region: Region) -> float:
    """Point-Bench's counting: no point may miss."""
    return float(all(region.holds(place.centre) for place in places))


@dataclass(frozen=True)
class CountedTarget(Target):
    """A target that takes exactly `count` points."""

    count: int = 1

    def score(self, places: Sequence[Place]) -> float:
        return super().score(places) if len(places) == self.count else 0.0

    def __str__(self) -> str:
        return f"{self.count} points in {super().__str__()}"


@dataclass(frozen=True)
class FramedPlaces(Places):
    """Places in photos that were framed around their targets, so that a fixed point beats a random one by far."""

    def guess(self, truths: Sequence[Truth]) -> Answer | None:
        """The fixed point that most targets hold."""
        return _best_point(truths, len(truths))[1]

    def chance(self, truth: Truth, guess: Answer | None) -> dict[str, float]:
        return self.measure(guess, truth) if guess else super().chance(truth, None)


@dataclass(frozen=True)
class CountedPlaces(FramedPlaces):
    """A point on each thing of a kind. The truth is a CountedTarget."""

    def guess(self, truths: Sequence[CountedTarget]) -> Answer | None:
        """The fixed point, repeated a fixed number of times, that is right most often."""
        counts = sorted({truth.count for truth in truths})
        best = {count: _best_point([one for one in truths if one.count == count], len(truths)) for count in counts}
        count = max(counts, key=lambda count: best[count][0])
        return (best[count][1] or ()) * count

    def stored_truth(self, truth: Truth) -> Any:
        return {**truth.region.stored, "count": truth.count}

    @property
    def name(self) -> str:
        """No drawing protocol gives several points, and a painted area would escape the count."""
        return "other"


def _best_point(targets: Sequence[Target], total: int) -> tuple[int, tuple[Point] | None]:
    """How many of the targets one point can hit, and that point, unless it misses too few of the subset's `total`."""
    hits = np.zeros((_GRID.height, _GRID.width), dtype=int)
    for target in targets:
        hits += target.region.raster(_GRID)
    row, column = divmod(int(hits.argmax()), _GRID.width)
    point, most = Point((column + 0.5) / _GRID.width, (row + 0.5) / _GRID.height), int(hits.max())
    return most, (point,) if most and total - most >= _FEWEST_MISSES else None
