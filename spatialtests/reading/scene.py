"""A 3D scene, as the JSON that IR3D-Bench asks for. Only its objects are read."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError, model_validator

from spatialtests.cameras import NEAR, Camera
from spatialtests.reading.literals import literals_in, plain_keys
from spatialtests.reading.traits import traits_in
from spatialtests.records import Scene, SceneObject

MAX_OBJECTS = 100
MAX_NUMBER = 1e6
MAX_NAME = 200
_LARGE_RADIUS = 0.525
"""Midway between CLEVR's small and large."""
_EDGE = ("size", "edge", "side")

_Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER, allow_inf_nan=False)]
_Length = Annotated[float, Field(gt=0, le=MAX_NUMBER, allow_inf_nan=False)]


class _Record(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _in_any_letter_case(cls, record: object) -> object:
        if not isinstance(record, dict):
            return record
        return {key: value for key, value in plain_keys(record).items() if value is not None}


class _Sizes(_Record):
    size: _Length = Field(1, validation_alias=AliasChoices(*_EDGE))
    radius: _Length = 0.5
    depth: _Length = Field(1, validation_alias=AliasChoices("depth", "height"))


_KEYS_BY_SHAPE = {"cube": _EDGE, "sphere": ("radius",), "cylinder": ("radius", "depth", "height")}


class _Object(_Record):
    name: str = Field(max_length=MAX_NAME)
    location: tuple[_Number, _Number, _Number]
    rotation_euler: tuple[_Number, _Number, _Number] = (0, 0, 0)
    size_params: dict[str, Any]
    material: Any = None
    color: Any = None
    shape: Any = None

    def understood(self) -> SceneObject:
        """The name decides. Other keys stand in for a trait that it does not give."""
        words = " ".join(one for one in (self.name, self.color, self.shape) if isinstance(one, str))
        colour, size, material, shape = traits_in(words)
        used = _KEYS_BY_SHAPE[shape or "cube"]  # Models often fill the other shapes' keys with 0.
        sizes = _Sizes.model_validate({key: one for key, one in plain_keys(self.size_params).items() if key in used})
        radius = sizes.radius if "radius" in used else sizes.size / 2
        size = size or ("large" if radius > _LARGE_RADIUS else "small")
        traits = colour, size, material or _material_in(self.material), shape
        height = sizes.depth if "depth" in used else 2 * radius
        return SceneObject(self.name.strip(), traits, self.location, self.rotation_euler, radius, height)


_OBJECTS = TypeAdapter(Annotated[list[_Object], Field(max_length=MAX_OBJECTS)])


@dataclass(frozen=True)
class SceneForm:
    camera: Camera
    """The one that the prompt gives."""

    def read(self, text: str, *, cut_short: bool = False) -> Scene | None:
        """None unless the reply has one scene, all of whose objects are valid. A bad object is not just left out."""
        found = list(literals_in(text))
        if cut_short and found and "{" in text[found[-1].end :]:  # It had begun to correct itself.
            return None
        # An echo of the form, {"objects": [...]}, is no second scene.
        scenes = {self._scene(listed) for one in found if (listed := _objects_in(one.value)) not in (None, [...])}
        return scenes.pop() if len(scenes) == 1 else None

    def _scene(self, listed: object) -> Scene | None:
        try:
            objects = sorted(one.understood() for one in _OBJECTS.validate_python(listed))
        except ValidationError:
            return None
        return Scene(tuple(objects)) if all(self.camera.depth(one.location) > NEAR for one in objects) else None


def _objects_in(value: object) -> object:
    """Under "objects", also inside a wrapper such as "scene", or as a bare list."""
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], dict) and (wrapped := _objects_in(value[0])) is not None:
            return wrapped
        return value if value and all(isinstance(one, dict) for one in value) else None
    if not isinstance(value, dict):
        return None
    tables = (plain_keys(one) for one in (value, *value.values()) if isinstance(one, dict))
    return next((table["objects"] for table in tables if "objects" in table), None)


def _material_in(material: object) -> str:
    if not isinstance(material, dict):
        return traits_in(material)[2] if isinstance(material, str) else ""
    metallic = plain_keys(material).get("metallic")
    return ("metal" if metallic > 0.5 else "rubber") if isinstance(metallic, int | float) else ""
