"""A pinhole camera in Blender's terms: it looks along its own -z, with y up."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spatialtests.core.geometry import Size, Vector

Floats = NDArray[np.float64]

NEAR = 0.1
"""Nothing is seen at this depth or less."""

SENSOR = 36
"""The sensor's width, in the unit of the lens."""


def rotation_matrix(euler_degrees: Vector) -> Floats:
    """The rotation about x, then y, then z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(euler_degrees)), np.sin(np.radians(euler_degrees))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    matrix: Floats = about_z @ about_y @ about_x
    return matrix


@dataclass(frozen=True)
class Camera:
    """A camera's place, direction, focal length and image size."""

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
        """The camera's x, y and z axes, as columns."""
        return rotation_matrix(self.rotation)

    @property
    def diagonal(self) -> float:
        return hypot(*self.size)

    def depth(self, points: ArrayLike) -> Floats:
        """Each point's distance along the line of sight."""
        depths: Floats = (np.array(self.location) - points) @ self.axes[:, 2]
        return depths

    def project(self, points: ArrayLike) -> Floats:
        """Each point's pixel (column, row). The points must be in front of the camera."""
        local = np.subtract(points, self.location) @ self.axes
        pixels: Floats = np.divide(self.size, 2) + local[..., :2] / local[..., 2:] * (-self.focal[0], self.focal[1])
        return pixels
