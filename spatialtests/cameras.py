"""A pinhole camera in Blender's terms: it looks along its own -z, with y up."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spatialtests.records import Size, Vector

Floats = NDArray[np.float64]
NEAR = 0.1
"""Nothing is seen at this depth or less."""
SENSOR = 36
"""Its width, in the unit of the lens."""


def rotation_matrix(euler_degrees: Vector) -> Floats:
    """Turns about x, then y, then z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(euler_degrees)), np.sin(np.radians(euler_degrees))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    matrix: Floats = about_z @ about_y @ about_x
    return matrix


@dataclass(frozen=True)
class Camera:
    location: Vector
    rotation: Vector
    """XYZ Euler angles, in degrees."""
    focal: tuple[float, float]
    """In pixels, across and down."""
    size: Size

    @classmethod
    def aimed_at_origin(cls, location: Vector, focal: float, size: Size) -> "Camera":
        x, y, z = location
        angles = np.degrees([np.arctan2(hypot(x, y), z), np.arctan2(x, -y)]).tolist()
        return cls(location, (angles[0], 0, angles[1]), (focal, focal), size)

    @cached_property
    def axes(self) -> Floats:
        """Its x, y and z, as columns."""
        return rotation_matrix(self.rotation)

    @property
    def diagonal(self) -> float:
        return hypot(*self.size)

    def depth(self, points: ArrayLike) -> Floats:
        """Along the line of sight."""
        depths: Floats = (np.array(self.location) - points) @ self.axes[:, 2]
        return depths

    def project(self, points: ArrayLike) -> Floats:
        """As pixels (column, row). Only for points in front of the camera."""
        local = np.subtract(points, self.location) @ self.axes
        pixels: Floats = np.divide(self.size, 2) + local[..., :2] / local[..., 2:] * (-self.focal[0], self.focal[1])
        return pixels
