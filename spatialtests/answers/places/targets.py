"""Where a model should point, or which path it should take, and each benchmark's rule for scoring that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import shapely

from spatialtests.core.geometry import Box, Place, Point, Size
from spatialtests.core.regions import Mask, Region, iou


@dataclass(frozen=True)
class Area:
    """A part of the image that a model painted."""

    digest: str
    mask: Mask = field(compare=False)

    def __str__(self) -> str:
        return f"{self.mask.area:.1%} of the image, within {self.mask.bounds}"


_HALF = 0.5 - 1e-9


def share_inside(places: Sequence[Place], region: Region) -> float:
    """RefSpatial: the share of the points that hit. A box counts as all of its pixels."""
    return fmean(
        region.share_of(place) if isinstance(place, Box) and place.area else region.holds(place.centre)
        for place in places
    )


def either_of_first_two(places: Sequence[Place], region: Region) -> float:
    """RoboSpatial's rule of 2026-05-13."""
    return float(any(isinstance(place, Point) and region.holds(place) for place in places[:2]))


def centres_inside(places: Sequence[Place], region: Region) -> float:
    """RefCOCO: a box counts by its centre. Several places share the score, so that scattering them gains nothing."""
    return fmean(region.holds(place.centre) for place in places)


def boxes_overlapping(places: Sequence[Place], region: Region) -> float:
    """The share of the places that are boxes with an IoU of at least 0.5."""
    truth = region.bounds
    return fmean(isinstance(place, Box) and truth is not None and iou(place, truth) >= _HALF for place in places)


@dataclass(frozen=True)
class Target:
    """The region that a model should point at, and the rule that scores its places."""

    region: Region
    rule: Callable[[Sequence[Place], Region], float] = share_inside

    def score(self, places: Sequence[Place]) -> float:
        return self.rule(places, self.region)

    def overlap(self, area: Area) -> tuple[float, float, float]:
        """Precision, recall and IoU, on the true mask's own pixels."""
        size = self.region.size if isinstance(self.region, Mask) else area.mask.size
        painted, true = area.mask.raster(size), self.region.raster(size)
        shared = int((painted & true).sum())
        precision, recall, union = (shared / max(int(whole.sum()), 1) for whole in (painted, true, painted | true))
        return precision, recall, union

    def truth_warning(self, photo: Size) -> str | None:
        """What is odd about a mask. The official scorers take each as it is, and so it is no error."""
        area = self.region.area
        if not isinstance(self.region, Mask):
            return None
        if not area:
            return "are empty"
        stretch = self.region.size.width / self.region.size.height * photo.height / photo.width
        return None if 0.9 < stretch < 1.1 else "are of another shape than their photo, and were stretched"

    def __str__(self) -> str:
        bounds = self.region.bounds
        return f"a region within {bounds}" if bounds else "an empty region"


SUCCESS_BELOW = 0.4

DRAWN_POINTS = 20

DIAGONAL = math.sqrt(2)
"""No two paths on the image are farther apart. It is also the distance of no answer."""


def frechet(one: Sequence[Point], other: Sequence[Point]) -> float:
    """The discrete Frechet distance: the least greatest gap when both paths are walked, never backwards."""
    above = [0.0] + [math.inf] * len(other)
    for point in one:
        row = [math.inf]
        for column, target in enumerate(other):
            row.append(max(math.dist(point, target), min(above[column], above[column + 1], row[column])))
        above = row
    return above[-1]


@dataclass(frozen=True)
class TruePath:
    """The path that a model should take."""

    points: tuple[Point, ...]

    def distance(self, places: Sequence[Place]) -> float:
        return min(frechet([place.centre for place in places], self.points), DIAGONAL)

    def score(self, places: Sequence[Place]) -> float:
        return float(self.distance(places) < SUCCESS_BELOW)

    @property
    def can_be_drawn(self) -> bool:
        """Whether the exact line would pass. It fails where the true points, never resampled, lie far apart."""
        line, steps = shapely.LineString(self.points), range(DRAWN_POINTS)
        along = (line.interpolate(step / (DRAWN_POINTS - 1), normalized=True) for step in steps)
        return bool(self.score([Point(point.x, point.y) for point in along]))

    def measures(self, places: Sequence[Place]) -> dict[str, float]:
        """The answer's distance, and the figures of a path that stays at the start, in shares of the diagonal."""
        start = self.points[:1]
        return {
            "frechet_distance": self.distance(places) / DIAGONAL,
            "stand_still": self.score(start),
            "stand_still_distance": self.distance(start) / DIAGONAL,
        }

    def __str__(self) -> str:
        return f"a path from {self.points[0]} to {self.points[-1]}"
