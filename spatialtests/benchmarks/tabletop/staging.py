"""Puts solids on the table at random, where the camera sees each of them whole."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from random import Random
from typing import NamedTuple

from spatialtests.benchmarks.tabletop import scene as world
from spatialtests.benchmarks.tabletop.scene import Scene, Shape, Solid

Span = tuple[float, float]

ANY_X: Span = (-4.6, 4.6)

ANY_Y: Span = (-3.2, 4.8)

_OUTLINE_PER_SIZE = {"ball": 0.54, "cylinder": 0.72, "cube": 0.86}

_TRIES = 30


class Figure(NamedTuple):
    """A solid that has no place or size yet."""

    colour: str
    shape: Shape

    def __str__(self) -> str:
        return f"{self.colour} {self.shape}"

    def at(self, rng: Random, size: float, x: Span = ANY_X, y: Span = ANY_Y) -> Solid:
        # Cubes show two sides, and rounding keeps a scene the same on every platform.
        numbers = rng.uniform(*x), rng.uniform(*y), size, rng.uniform(0.3, 1.25)
        return Solid(self.colour, self.shape, *(round(number, 2) for number in numbers))


class Outline(NamedTuple):
    """A circle in the image that holds a solid."""

    column: float
    row: float
    radius: float


def random_figures(rng: Random, count: int, *, shape: Shape | None = None) -> list[Figure]:
    """Figures that each have their own colour, and any shape unless one is given."""
    shapes = [shape] * count if shape else rng.choices(world.SHAPES, k=count)
    return [Figure(*pair) for pair in zip(rng.sample(list(world.COLOURS), count), shapes, strict=True)]


@lru_cache(maxsize=64)
def outline(solid: Solid) -> Outline:
    column, row = world.project(solid.centre).tolist()
    depth = float((solid.centre - world.CAMERA) @ world.FORWARD)
    return Outline(column, row, world.FOCAL_LENGTH * solid.size * _OUTLINE_PER_SIZE[solid.shape] / depth)


def scatter(rng: Random, figures: Sequence[Figure], size: float, *, beside: Scene = ()) -> Scene | None:
    """The figures in plain view anywhere, added to `beside`. None if the table got too crowded."""
    scene = beside
    for figure in figures:
        places = (figure.at(rng, size) for _ in range(_TRIES))
        free = (new for new in places if in_frame(new) and all(_clear_of(new, old) for old in scene))
        solid = next(free, None)
        if solid is None:
            return None
        scene = (*scene, solid)
    return scene


def in_plain_view(*solids: Solid) -> Scene | None:
    """The solids as a scene, unless one is cut off or comes near to covering another."""
    clear = all(map(in_frame, solids)) and all(_clear_of(*pair) for pair in combinations(solids, 2))
    return solids if clear else None


def in_frame(solid: Solid) -> bool:
    column, row, radius = outline(solid)
    return radius < column < world.WIDTH - radius and radius < row < world.HEIGHT - radius


def apart(one: Solid, other: Solid) -> bool:
    """Whether there is a gap between them on the table."""
    return one.distance_to(other) > one.footprint + other.footprint + 0.15


def _clear_of(one: Solid, other: Solid) -> bool:
    if not apart(one, other):
        return False
    first, second = outline(one), outline(other)
    return math.dist(first[:2], second[:2]) > first.radius + second.radius
