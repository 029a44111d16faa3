"""What a camera sees of each object. All three shapes are convex, so a silhouette is the hull of projected points."""

from collections.abc import Sequence
from itertools import product
from math import dist, sqrt

import numpy as np
import shapely

from spatialtests.answers.scene.objects import SceneObject
from spatialtests.core.cameras import NEAR, Camera, Floats, rotation_matrix
from spatialtests.core.geometry import Size

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)

_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)

_UNIT_POINTS = {
    "cube": np.array(list(product((-1, 1), repeat=3))),
    "cylinder": np.array([(x, y, z) for z in (-1, 1) for x, y in _CIRCLE]),
}

_NOTHING = shapely.Polygon()


def silhouette(solid: SceneObject, camera: Camera) -> shapely.Geometry:
    """An object's outline in pixels, within the picture. One that reaches the camera's plane has none."""
    points = _sphere_rim(solid, camera) if solid.shape == "sphere" else _corners(solid)
    if points is None or camera.depth(points).min() <= NEAR:
        return _NOTHING
    hull = shapely.convex_hull(shapely.linestrings(camera.project(points)))
    return _area_of(hull & shapely.box(0, 0, *camera.size))


def visible_parts(solids: Sequence[SceneObject], camera: Camera) -> list[shapely.Geometry]:
    """Each silhouette, less those of the objects whose centres are nearer."""
    whole = np.array([silhouette(solid, camera) for solid in solids], dtype=object)
    ranges = np.array([dist(solid.location, camera.location) for solid in solids])
    parts = []
    for part, distance in zip(whole, ranges, strict=True):
        for nearer in whole[(ranges < distance) & shapely.intersects(whole, part)]:
            part = _area_of(part - nearer)
        parts.append(part)
    return parts


def outlines(solids: Sequence[SceneObject], camera: Camera, size: Size) -> list[Floats]:
    """The edges of their visible parts, in fractions of a picture of that size."""
    rings = (ring for part in visible_parts(solids, camera) for ring in shapely.get_rings(shapely.get_parts(part)))
    return [np.divide(ring.simplify(0.3).coords, size) for ring in rings]


def overlaps(answer: shapely.Geometry, truth: shapely.Geometry) -> dict[str, float]:
    """How alike two silhouettes are. Two that are both hidden agree."""
    if answer.is_empty or truth.is_empty:
        return dict.fromkeys(("mask_iou", "dice", "box_iou", "edge_score"), float(answer.is_empty == truth.is_empty))
    sides, true_sides = (np.subtract(shape.bounds[2:], shape.bounds[:2]) for shape in (answer, truth))
    iou = _iou(answer, truth)
    return {
        "mask_iou": iou,
        "dice": 2 * iou / (1 + iou),
        "box_iou": _iou(answer.envelope, truth.envelope),
        "edge_score": max(1 - float(abs(sides - true_sides).sum() / true_sides.sum()), 0),
    }


def _iou(one: shapely.Geometry, other: shapely.Geometry) -> float:
    shared = (one & other).area
    return float(min(shared / (one.area + other.area - shared), 1))


def _area_of(shape: shapely.Geometry) -> shapely.Geometry:
    """The shape without the lines and slivers that are left where edges meet, which would stretch its box."""
    parts = [part for part in shapely.get_parts(shape) if part.area > 1e-6]
    return shapely.MultiPolygon(parts) if parts else _NOTHING


def _corners(solid: SceneObject) -> Floats:
    local = _UNIT_POINTS[solid.shape] * (solid.radius, solid.radius, solid.height / 2)
    points: Floats = local @ rotation_matrix(solid.rotation).T + solid.location
    return points


def _sphere_rim(solid: SceneObject, camera: Camera) -> Floats | None:
    """The circle along which the lines of sight graze it."""
    if camera.depth(solid.location) - solid.radius <= NEAR:
        return None
    sight = np.subtract(solid.location, camera.location)
    shrink = solid.radius**2 / (sight @ sight)
    across = np.cross(sight, camera.axes[:, 1])
    plane = np.array([axis / np.linalg.norm(axis) for axis in (across, np.cross(sight, across))])
    rim: Floats = solid.location - sight * shrink + solid.radius * sqrt(1 - shrink) * _CIRCLE @ plane
    return rim
