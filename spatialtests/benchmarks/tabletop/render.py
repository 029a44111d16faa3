"""Ray-casts a scene. One ray per pixel, so that the picture, the depth map and the masks agree exactly.

Arrays of points and directions have their coordinates on the last axis.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from spatialtests.benchmarks.tabletop import scene as world
from spatialtests.benchmarks.tabletop.scene import CAMERA, HEIGHT, WIDTH, Scene, Solid
from spatialtests.core.cameras import Floats

RENDERER_VERSION = 1
"""Part of each picture's identity in the reply cache. Raise it with any change to the pixels."""

_TO_LIGHT = np.array([-0.36, -0.48, 0.8])

_AMBIENT = 0.48

_TABLE = np.array([0.80, 0.74, 0.64])

_FLOOR = np.array([0.42, 0.44, 0.48])

_FLOOR_HEIGHT = -3.0


@dataclass(frozen=True)
class Rendering:
    """A scene's picture, with the depth and the solid at each pixel."""

    image: Image.Image
    depth: Floats
    """Per pixel, the distance along the camera's axis, in tiles."""
    owner: NDArray[np.int8]
    """Per pixel, the index of the solid that it shows, or -1."""

    def mask(self, index: int) -> NDArray[np.bool_]:
        """The visible pixels of one solid."""
        visible: NDArray[np.bool_] = self.owner == index
        return visible


def render(scene: Scene) -> Rendering:
    depth, colour = (layer.copy() for layer in _empty_table())
    owner = np.full((HEIGHT, WIDTH), -1, dtype=np.int8)
    for index, solid in enumerate(scene):
        window = _window(world.corners(solid))
        hits = distance_to_hit(solid, CAMERA, _rays()[window])
        nearer = hits < depth[window]
        depth[window][nearer] = hits[nearer]
        owner[window][nearer] = index

    lit = _reached_by_light(scene, depth, owner)
    colour[~lit] *= 0.66
    for index, solid in enumerate(scene):
        window = _window(world.corners(solid))
        shown = owner[window] == index
        colour[window][shown] = _shade(solid, _rays()[window][shown], depth[window][shown], lit[window][shown])
    return Rendering(Image.fromarray((colour * 255 + 0.5).astype(np.uint8)), depth, owner)


def hidden_share(solid: Solid, blocker: Solid) -> float:
    """The share of a solid's outline that another one covers, on every fourth row and column."""
    rays = _rays()[_window(world.corners(solid))][::4, ::4]
    own = distance_to_hit(solid, CAMERA, rays)
    return float(np.mean((distance_to_hit(blocker, CAMERA, rays) < own)[np.isfinite(own)]))


def _reached_by_light(scene: Scene, depth: Floats, owner: NDArray[np.int8]) -> NDArray[np.bool_]:
    lit = np.ones((HEIGHT, WIDTH), dtype=bool)
    for index, solid in enumerate(scene):
        corners = world.corners(solid)
        on_table = corners - corners[:, 2:] / _TO_LIGHT[2] * _TO_LIGHT
        window = _window(np.concatenate([corners, on_table]))
        points = CAMERA + _rays()[window] * depth[window][..., None]
        lit[window] &= np.isinf(distance_to_hit(solid, points, _TO_LIGHT)) | (owner[window] == index)
    return lit


def _shade(solid: Solid, rays: Floats, depth: Floats, lit: NDArray[np.bool_]) -> Floats:
    outward = normals(solid, CAMERA + rays * depth[:, None])
    diffuse = np.maximum(outward @ _TO_LIGHT, 0) * lit
    halfway = _TO_LIGHT - rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    halfway /= np.linalg.norm(halfway, axis=-1, keepdims=True)
    shine = 0.35 * np.maximum(np.sum(outward * halfway, axis=-1), 0) ** 50 * lit
    # A little light from the sky keeps the faces of a shadowed cube apart.
    brightness = _AMBIENT + 0.08 * outward[:, 2] + (1 - _AMBIENT) * diffuse
    shaded: Floats = np.clip(np.outer(brightness, world.COLOURS[solid.colour]) + shine[:, None], 0, 1)
    return shaded


def _window(points: Floats) -> tuple[slice, slice]:
    """The rows and columns that hold all of these points."""
    pixels = world.project(points)
    left, top = np.maximum(pixels.min(axis=0), 0).astype(int)
    right, bottom = np.maximum(pixels.max(axis=0) + 1, 0).astype(int)
    return slice(top, bottom), slice(left, right)


@cache
def _rays() -> Floats:
    """A ray through the centre of each pixel, one unit long along the camera's axis."""
    across = (np.arange(WIDTH) + 0.5 - WIDTH / 2)[None, :, None] / world.FOCAL_LENGTH
    down = (np.arange(HEIGHT) + 0.5 - HEIGHT / 2)[:, None, None] / world.FOCAL_LENGTH
    rays: Floats = world.FORWARD + across * world.RIGHT - down * world.UP
    return rays


@cache
def table_spots() -> Floats:
    """Per pixel, the x and y at which its ray meets the plane of the table."""
    spots: Floats = (CAMERA + _rays() * (-CAMERA[2] / _rays()[..., 2:]))[..., :2]
    return spots


@cache
def _empty_table() -> tuple[Floats, Floats]:
    """Depth and colour with nothing on the table."""
    rays, spots = _rays(), table_spots()
    depth = -CAMERA[2] / rays[..., 2]
    low, high = zip(world.TABLE_X, world.TABLE_Y, strict=True)
    on_table = np.all((spots >= low) & (spots <= high), axis=-1)
    # The seams give the eye a ruler. They fade over a pixel, since hard thin lines would break up.
    per_pixel = np.abs(np.gradient(spots, axis=0)) + np.abs(np.gradient(spots, axis=1))
    seam = np.clip(1.1 - np.abs(spots - np.round(spots)) / per_pixel, 0, 1).max(axis=-1)
    colour = np.where(on_table[..., None], _TABLE * (1 - 0.16 * seam[..., None]), _FLOOR)
    return np.where(on_table, depth, (_FLOOR_HEIGHT - CAMERA[2]) / rays[..., 2]), colour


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
