"""Scores a path by its discrete Fréchet distance from the true one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import shapely

from spatialtests.records import Place, Point

SUCCESS_BELOW = 0.4
DRAWN_POINTS = 20
DIAGONAL = math.sqrt(2)
"""No two paths on the image are farther apart. It is also the distance of no answer."""


def frechet(one: Sequence[Point], other: Sequence[Point]) -> float:
    """The shortest leash with which both can be walked from point to point, never backwards."""
    above = [0.0] + [math.inf] * len(other)
    for point in one:
        row = [math.inf]
        for column, target in enumerate(other):
            row.append(max(math.dist(point, target), min(above[column], above[column + 1], row[column])))
        above = row
    return above[-1]


@dataclass(frozen=True)
class TruePath:
    points: tuple[Point, ...]

    def distance(self, places: Sequence[Place]) -> float:
        return min(frechet([place.centre for place in places], self.points), DIAGONAL)

    def score(self, places: Sequence[Place]) -> float:
        return float(self.distance(places) < SUCCESS_BELOW)

    @property
    def can_be_drawn(self) -> bool:
        """The true points are not resampled, so where they lie far apart, even the exact line fails."""
        line, steps = shapely.LineString(self.points), range(DRAWN_POINTS)
        along = (line.interpolate(step / (DRAWN_POINTS - 1), normalized=True) for step in steps)
        return bool(self.score([Point(one.x, one.y) for one in along]))

    def measures(self, places: Sequence[Place]) -> dict[str, float]:
        """Distances are shares of the diagonal. To stand still is never to leave the true start."""
        start = self.points[:1]
        return {
            "frechet_distance": self.distance(places) / DIAGONAL,
            "stand_still": self.score(start),
            "stand_still_distance": self.distance(start) / DIAGONAL,
        }

    def __str__(self) -> str:
        return f"a path from {self.points[0]} to {self.points[-1]}"
