"""CLEVR's scenes, and the three cameras that IR3D-Bench has."""

from dataclasses import replace
from math import atan2, degrees
from typing import Annotated, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from spatialtests.cameras import SENSOR, Camera, Floats
from spatialtests.loading.tables import Row, one_of
from spatialtests.records import SceneObject, Size, Vector
from spatialtests.scoring.scenes.relations import RELATIONS
from spatialtests.scoring.scenes.truth import TrueScene

SIZE = Size(480, 320)
_LENS = 50
SHAPE_CAMERA = Camera((0, -10, 5), (65, 0, 0), (_LENS * SIZE.width / SENSOR,) * 2, SIZE)
"""The prompt's, as Blender renders it."""
CENTRE_CAMERA = replace(SHAPE_CAMERA, focal=(_LENS * SIZE.width / SENSOR, _LENS * SIZE.height / SENSOR))
"""The official scorer's. Its pixels are not square, but the published distances rest on it."""

_CLEVR_LOCATION = (7.481132, -6.507640, 5.343665)
"""Each scene moves it by up to 0.5 along each axis, and does not record by how much."""
_CLEVR_FOCAL = 525
_TURN = degrees(atan2(0.754490, 0.656311))
"""Of CLEVR's "right" from its x."""
_PIXELS_PER_DEPTH = 100
_Numbers = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class ClevrObject(Row):
    color: Annotated[str, one_of("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")]
    size: Annotated[str, one_of("large", "small")]
    material: Annotated[str, one_of("rubber", "metal")]
    shape: Annotated[str, one_of("cube", "sphere", "cylinder")]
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
            objects=tuple(one.solid for one in self.objects),
            centres=tuple(one.pixel_coords[:2] for one in self.objects),
            relations={name: self.relationships[name] for name in RELATIONS},
            find_camera=self.fitted_camera,
            centre_camera=CENTRE_CAMERA,
            shape_camera=SHAPE_CAMERA,
            turn=_TURN,
        )

    def fitted_camera(self) -> Camera:
        """The one that puts the objects at their recorded pixels and depths."""
        from scipy.optimize import least_squares

        locations = np.array([one.location for one in self.objects])
        recorded = np.array([one.pixel_coords for one in self.objects])

        def misfit(place: Vector) -> Floats:
            camera = Camera.aimed_at_origin(place, _CLEVR_FOCAL, SIZE)
            depths = _PIXELS_PER_DEPTH * (camera.depth(locations) - recorded[:, 2])
            return np.append(camera.project(locations) - recorded[:, :2], depths)

        x, y, z = least_squares(misfit, _CLEVR_LOCATION, method="lm").x.tolist()
        return Camera.aimed_at_origin((x, y, z), _CLEVR_FOCAL, SIZE)
