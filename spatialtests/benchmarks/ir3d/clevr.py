"""CLEVR's scenes, and the three cameras that IR3D-Bench has."""

from dataclasses import replace
from math import atan2, degrees
from typing import Annotated, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from spatialtests.answers.scene.measures import RELATIONS
from spatialtests.answers.scene.objects import SceneObject, TrueScene
from spatialtests.benchmarks.loading.tables import Row, label_among
from spatialtests.core.cameras import SENSOR, Camera, Floats
from spatialtests.core.geometry import Size, Vector

SIZE = Size(480, 320)

_LENS = 50

SHAPE_CAMERA = Camera((0, -10, 5), (65, 0, 0), (_LENS * SIZE.width / SENSOR,) * 2, SIZE)
"""The camera that the prompt describes, as Blender renders it."""

CENTRE_CAMERA = replace(SHAPE_CAMERA, focal=(_LENS * SIZE.width / SENSOR, _LENS * SIZE.height / SENSOR))
"""The official scorer's camera. Its pixels are not square, but the published distances rest on it."""

_CLEVR_LOCATION = (7.481132, -6.507640, 5.343665)
"""CLEVR's camera. Each scene moves it by up to 0.5 along each axis, and does not record by how much."""

_CLEVR_FOCAL = 525

_TURN = degrees(atan2(0.754490, 0.656311))
"""The angle from CLEVR's x axis to its "right"."""

_PIXELS_PER_DEPTH = 100

_Numbers = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class ClevrObject(Row):
    """One object, as CLEVR's scene files record it."""

    color: Annotated[str, label_among("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")]
    size: Annotated[str, label_among("large", "small")]
    material: Annotated[str, label_among("rubber", "metal")]
    shape: Annotated[str, label_among("cube", "sphere", "cylinder")]
    location: _Numbers = Field(alias="3d_coords")
    rotation: FiniteFloat
    pixel_coords: _Numbers

    @property
    def solid(self) -> SceneObject:
        traits, radius = (self.color, self.size, self.material, self.shape), 0.7 if self.size == "large" else 0.35
        # The angle runs to 360, but CLEVR's generator applied it as radians.
        rotation = 0, 0, round(degrees(self.rotation) % 360, 6)
        return SceneObject(" ".join(traits), traits, self.location, rotation, radius, 2 * radius)


class ClevrScene(Row):
    """One image's objects and their spatial relations."""

    image_filename: str | None = None
    objects: list[ClevrObject] = Field(min_length=1)
    relationships: dict[str, list[frozenset[int]]]

    @model_validator(mode="after")
    def _relates_every_object(self) -> Self:
        if lacking := [name for name in RELATIONS if len(self.relationships.get(name, ())) != len(self.objects)]:
            raise ValueError(f"its relationships do not have a list of {lacking[0]!r} for each object")
        return self

    def truth(self) -> TrueScene:
        return TrueScene(
            objects=tuple(item.solid for item in self.objects),
            centres=tuple(item.pixel_coords[:2] for item in self.objects),
            relations={name: self.relationships[name] for name in RELATIONS},
            find_camera=self.fitted_camera,
            centre_camera=CENTRE_CAMERA,
            shape_camera=SHAPE_CAMERA,
            turn=_TURN,
        )

    def fitted_camera(self) -> Camera:
        """The camera that puts the objects at their recorded pixels and depths."""
        from scipy.optimize import least_squares

        locations = np.array([item.location for item in self.objects])
        recorded = np.array([item.pixel_coords for item in self.objects])

        def misfit(place: Vector) -> Floats:
            camera = Camera.aimed_at_origin(place, _CLEVR_FOCAL, SIZE)
            depths = _PIXELS_PER_DEPTH * (camera.depth(locations) - recorded[:, 2])
            return np.append(camera.project(locations) - recorded[:, :2], depths)

        x, y, z = least_squares(misfit, _CLEVR_LOCATION, method="lm").x.tolist()
        return Camera.aimed_at_origin((x, y, z), _CLEVR_FOCAL, SIZE)
