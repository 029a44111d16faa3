"""The pointing questions: where an object is, and where another could be put."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from spatialtests.benchmarks.tabletop import relations
from spatialtests.benchmarks.tabletop import scene as world
from spatialtests.benchmarks.tabletop.render import Rendering, table_spots
from spatialtests.benchmarks.tabletop.scene import Scene, Solid
from spatialtests.benchmarks.tabletop.staging import outline, random_figures, scatter

REACH = 3
"""How far a free spot may be from the middle of the landmark, in tiles."""

_DIRECTIONS = {"to the left of": (-1, 0), "to the right of": (1, 0), "in front of": (0, -1), "behind": (0, 1)}

_ORDINALS = ("first", "second", "third")

_CORRIDOR = 0.9
"""How far from the line between two solids a spot is still between them."""


class PointingTarget(NamedTuple):
    """What to point at in a scene, and the phrase that asks for it."""

    scene: Scene
    phrase: str
    goal: Solid | shapely.Geometry
    """An object, or an area of the table top."""
    steps: int

    def pixels(self, picture: Rendering) -> NDArray[np.bool_]:
        if isinstance(self.goal, Solid):
            return picture.mask(self.scene.index(self.goal))
        spots = table_spots()
        inside: NDArray[np.bool_] = shapely.contains_xy(self.goal, spots[..., 0], spots[..., 1])
        return inside & (picture.owner < 0)


TargetPicker = Callable[[Random, Scene], PointingTarget | None]
"""Picks a target in a scene, or returns None where the scene has no plain answer."""


def sought_places(subset: str, seed: int) -> Iterator[PointingTarget]:
    """Endless samples, which take the subset's kinds of question in turn."""
    pickers, solids, size = POINTING_SUBSETS[subset]
    for number in count():
        rng, picker = Random(f"{seed}/{subset}/{number}"), pickers[number % len(pickers)]
        scenes = (scatter(rng, random_figures(rng, solids), size) for _ in count())
        yield next(filter(None, (picker(rng, scene) for scene in scenes if scene)))


def _named(rng: Random, scene: Scene) -> PointingTarget:
    solid = rng.choice(scene)
    return PointingTarget(scene, _name(solid), solid, 1)


def _counted_from_a_side(rng: Random, scene: Scene) -> PointingTarget | None:
    side, rank = rng.choice(("left", "right")), rng.randrange(len(_ORDINALS))
    row = sorted(scene, key=lambda solid: solid.x, reverse=side == "right")
    sides = [relations.side(solid, row[rank]) for solid in row if solid != row[rank]]
    if None in sides:
        return None
    return PointingTarget(scene, f"the {_ORDINALS[rank]} object from the {side}", row[rank], 2)


def _nearest_neighbour(rng: Random, scene: Scene) -> PointingTarget | None:
    solid = relations.nearest_to(scene[0], scene[1:])
    return PointingTarget(scene, f"the object that stands closest to {_name(scene[0])}", solid, 2) if solid else None


def _beside(rng: Random, scene: Scene) -> PointingTarget | None:
    landmark, (relation, (dx, dy)) = scene[0], rng.choice(list(_DIRECTIONS.items()))
    middle, far = shapely.Point(landmark.x, landmark.y), 2 * REACH
    # The quarter of the plane in which that direction is the nearest of the four.
    edges = [(landmark.x + far * (dx + turn * dy), landmark.y + far * (dy + turn * dx)) for turn in (-1, 1)]
    area = shapely.Polygon([middle, *edges]) & middle.buffer(REACH)
    phrase = f"a free spot on the table {relation} {_name(landmark)}, within {REACH} tiles of it"
    return _if_plain(scene, phrase, area, 1)


def _between(rng: Random, scene: Scene) -> PointingTarget | None:
    one, other = scene[:2]
    # A longer gap nearly always crosses the middle of the table, where a blind model would point.
    if not 3.5 <= one.distance_to(other) <= 4.5:
        return None
    area = shapely.LineString([(one.x, one.y), (other.x, other.y)]).buffer(_CORRIDOR, cap_style="flat")
    return _if_plain(scene, f"a free spot on the table between {_name(one)} and {_name(other)}", area, 2)


def _if_plain(scene: Scene, phrase: str, area: shapely.Geometry, steps: int) -> PointingTarget | None:
    """The area as a target, if it is on the table and in the image, and only the `steps` named solids touch it."""
    corners = shapely.get_coordinates(area)
    in_image = shapely.Polygon(world.project(np.pad(corners, ((0, 0), (0, 1)))))
    table = shapely.box(world.TABLE_X[0], world.TABLE_Y[0], world.TABLE_X[1], world.TABLE_Y[1])
    covers = [shapely.Point(shown[:2]).buffer(shown.radius) for shown in map(outline, scene[steps:])]
    if not (table.contains(area) and shapely.box(0, 0, world.WIDTH, world.HEIGHT).contains(in_image)):
        return None
    return None if any(in_image.intersects(covers)) else PointingTarget(scene, phrase, area, steps)


def _name(solid: Solid) -> str:
    return f"the {solid.colour} {solid.shape}"


POINTING_SUBSETS: dict[str, tuple[tuple[TargetPicker, ...], int, float]] = {
    "location": ((_named, _counted_from_a_side, _named, _nearest_neighbour), 4, 1.3),
    "placement": ((_beside, _between), 4, 1.1),
}
"""Per subset: its kinds of question, and the number and size of the solids."""
