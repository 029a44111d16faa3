"""Spatial relations between solids. Each gives None where a person might hesitate."""

import math
from collections.abc import Sequence

from spatialtests.benchmarks.tabletop.render import hidden_share
from spatialtests.benchmarks.tabletop.scene import CAMERA, Solid
from spatialtests.benchmarks.tabletop.staging import outline

CLEAR_GAP = 1.5
"""The least distance that a person sees as a clear difference, in tiles."""


def side(solid: Solid, landmark: Solid) -> str | None:
    """Left or right, both on the table and in the image, where perspective could disagree."""
    on_table = solid.x - landmark.x
    if abs(on_table) < CLEAR_GAP:
        return None
    one, other = outline(solid), outline(landmark)
    if math.copysign(1, on_table) * (one.column - other.column) < max(one.radius, other.radius) * 1.3:
        return None
    return "right" if on_table > 0 else "left"


def depth_order(solid: Solid, landmark: Solid) -> str | None:
    if abs(solid.y - landmark.y) < CLEAR_GAP * 1.4:
        return None
    return "behind" if solid.y > landmark.y else "in front"


def side_when_facing(solid: Solid, *, stand: Solid, face: Solid) -> str | None:
    """Left or right for someone at `stand`, if the solid is within 45 degrees of straight to that side."""
    if min(stand.distance_to(face), stand.distance_to(solid)) < 2 * CLEAR_GAP:
        return None
    heading, bearing = (math.atan2(to.y - stand.y, to.x - stand.x) for to in (face, solid))
    leftwards = math.sin(bearing - heading)
    if abs(leftwards) < math.sin(math.radians(45)):
        return None
    return "left" if leftwards > 0 else "right"


def nearest_to_camera(solids: Sequence[Solid]) -> Solid | None:
    return _least({solid: math.dist(solid.centre, CAMERA) for solid in solids}, by_factor=1.3)


def nearest_to(landmark: Solid, solids: Sequence[Solid]) -> Solid | None:
    return _least({solid: solid.distance_to(landmark) for solid in solids}, by_factor=1.6)


def largest(solids: Sequence[Solid]) -> Solid | None:
    return _least({solid: 1 / solid.size for solid in solids}, by_factor=2)


def partly_hidden(one: Solid, other: Solid) -> Solid | None:
    """The one of which the other covers a good part, but not so much that its shape is lost."""
    behind, front = sorted((one, other), key=lambda solid: -solid.y)
    return behind if 0.25 <= hidden_share(behind, front) <= 0.5 else None


def blocker(target: Solid, solids: Sequence[Solid], *, seen_from: str) -> Solid | None:
    """The one solid squarely between the target and the table's left or right edge."""
    direction = 1 if seen_from == "right" else -1
    offsets = {solid: abs(solid.y - target.y) for solid in solids if (solid.x - target.x) * direction > 0}
    near_the_line = [solid for solid, offset in offsets.items() if offset < solid.size + target.size]
    return near_the_line[0] if len(near_the_line) == 1 and offsets[near_the_line[0]] < 0.2 else None


def _least(measures: dict[Solid, float], *, by_factor: float) -> Solid | None:
    first, second, *_ = sorted(measures, key=measures.__getitem__)
    return first if measures[second] >= by_factor * measures[first] else None
