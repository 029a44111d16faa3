"""Solids on a table, and the camera that looks at them.

x runs to the viewer's right, y away from the viewer and z up. The table top is z = 0, tiled in unit squares.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spatialtests.core.cameras import Floats

Shape = Literal["ball", "cube", "cylinder"]


SHAPES: tuple[Shape, ...] = ("ball", "cube", "cylinder")

COLOURS = {
    "red": (0.86, 0.10, 0.09),
    "blue": (0.10, 0.26, 0.90),
    "green": (0.10, 0.64, 0.18),
    "yellow": (0.98, 0.84, 0.08),
    "purple": (0.58, 0.16, 0.74),
    "black": (0.11, 0.11, 0.12),
    "white": (0.98, 0.98, 0.98),
}

WIDTH, HEIGHT = 512, 384

FOCAL_LENGTH = 660.0
"""In pixels."""

CAMERA = np.array([0.0, -11.0, 7.2])

PITCH = 32
"""How far the camera looks below the horizon, in degrees."""

_PITCH = math.radians(PITCH)

RIGHT = np.array([1.0, 0.0, 0.0])

UP = np.array([0.0, math.sin(_PITCH), math.cos(_PITCH)])

FORWARD = np.array([0.0, math.cos(_PITCH), -math.sin(_PITCH)])

_TO_PIXELS = FOCAL_LENGTH * np.stack([RIGHT, -UP], axis=1) + np.outer(FORWARD, (WIDTH / 2, HEIGHT / 2))

TABLE_X = (-6.0, 6.0)

TABLE_Y = (-5.0, 6.0)


@dataclass(frozen=True)
class Solid:
    """A solid that stands on the table at (x, y). It is `size` wide and `size` tall."""

    colour: str
    shape: Shape
    x: float
    y: float
    size: float
    turn: float = 0.0
    """Its rotation about the vertical, in radians."""

    @property
    def centre(self) -> Floats:
        return np.array([self.x, self.y, self.size / 2])

    @property
    def footprint(self) -> float:
        """The radius of the smallest circle that holds it, seen from above."""
        return self.size / 2 * (math.sqrt(2) if self.shape == "cube" else 1)

    def distance_to(self, other: "Solid") -> float:
        """The distance between the two places on the table."""
        return math.hypot(self.x - other.x, self.y - other.y)


Scene = tuple[Solid, ...]


def project(points: Floats) -> Floats:
    """Where points of the world land in the image, as pixel (column, row)."""
    offsets = points - CAMERA
    pixels: Floats = offsets @ _TO_PIXELS / (offsets @ FORWARD)[..., None]
    return pixels


def corners(solid: Solid) -> Floats:
    """The eight corners of the box around a solid."""
    half = solid.size / 2
    if solid.shape == "cube":
        half *= abs(math.cos(solid.turn)) + abs(math.sin(solid.turn))
    return np.array(
        [(solid.x + dx, solid.y + dy, z) for dx in (-half, half) for dy in (-half, half) for z in (0, solid.size)]
    )
