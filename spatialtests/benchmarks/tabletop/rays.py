"""Where rays meet solids. Arrays of points and directions have their coordinates on the last axis."""

import math

import numpy as np

from spatialtests.benchmarks.tabletop.scene import Floats, Solid


def distance_to_hit(solid: Solid, origins: Floats, directions: Floats) -> Floats:
    """How many lengths of its direction each ray travels before it enters the solid; infinity for a miss."""
    start = (origins - solid.centre) @ _axes(solid)
    step = directions @ _axes(solid)
    half = solid.size / 2
    # Each shape is the overlap of slabs and round bounds, so a ray is inside where it is inside them all.
    with np.errstate(divide="ignore", invalid="ignore"):
        if solid.shape == "ball":
            spans = [_within_radius(start, step, half)]
        elif solid.shape == "cylinder":
            spans = [_within_radius(start[..., :2], step[..., :2], half), _within_slab(start, step, 2, half)]
        else:
            spans = [_within_slab(start, step, axis, half) for axis in range(3)]
        enters = np.maximum.reduce([span[0] for span in spans])
        leaves = np.minimum.reduce([span[1] for span in spans])
        return np.where((enters <= leaves) & (enters > 0), enters, np.inf)


def normals(solid: Solid, points: Floats) -> Floats:
    """The outward unit normals at points on the solid's surface."""
    local = (points - solid.centre) @ _axes(solid) / (solid.size / 2)
    on_face = np.abs(local) > 1 - 1e-6
    if solid.shape == "cube":
        local = local * on_face
    elif solid.shape == "cylinder":
        local = local * np.where(on_face[..., 2:], (0, 0, 1), (1, 1, 0))
    outward: Floats = (local / np.linalg.norm(local, axis=-1, keepdims=True)) @ _axes(solid).T
    return outward


def _axes(solid: Solid) -> Floats:
    cos, sin = math.cos(solid.turn), math.sin(solid.turn)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _within_slab(start: Floats, step: Floats, axis: int, half: float) -> tuple[Floats, Floats]:
    one, other = ((side - start[..., axis]) / step[..., axis] for side in (-half, half))
    return np.minimum(one, other), np.maximum(one, other)


def _within_radius(start: Floats, step: Floats, radius: float) -> tuple[Floats, Floats]:
    a, b, c = _dot(step, step), _dot(start, step), _dot(start, start) - radius**2
    root = np.sqrt(b * b - a * c)  # NaN for a miss, which fails every later comparison.
    return (-b - root) / a, (-b + root) / a


def _dot(one: Floats, other: Floats) -> Floats:
    product: Floats = np.einsum("...i,...i->...", one, other)
    return product
