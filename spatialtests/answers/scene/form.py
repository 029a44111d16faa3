"""The form for a 3D scene, in the JSON that IR3D-Bench asks for. Only its objects are read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError, model_validator

from spatialtests.answers.form import AnswerForm, Overlay, Truth
from spatialtests.answers.reading.literals import literals_in, plain_keys
from spatialtests.answers.scene.matching import distances, match
from spatialtests.answers.scene.measures import INVALID, measure_scene
from spatialtests.answers.scene.objects import Scene, SceneObject, TrueScene, traits_in
from spatialtests.answers.scene.rubric import SCENES, listed_objects
from spatialtests.answers.scene.silhouettes import outlines
from spatialtests.answers.text.rubric import Rubric
from spatialtests.core.cameras import NEAR, Camera

MAX_OBJECTS = 100

MAX_NUMBER = 1e6

MAX_NAME = 200

_LARGE_RADIUS = 0.525
"""Midway between CLEVR's small and large."""

_EDGE = ("size", "edge", "side")

_Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER, allow_inf_nan=False)]

_Length = Annotated[float, Field(gt=0, le=MAX_NUMBER, allow_inf_nan=False)]


class _Record(BaseModel):
    """A JSON object whose keys may be in any letter case. A null counts as a missing key."""

    @model_validator(mode="before")
    @classmethod
    def _in_any_letter_case(cls, record: object) -> object:
        if not isinstance(record, dict):
            return record
        return {key: value for key, value in plain_keys(record).items() if value is not None}


class _Sizes(_Record):
    """An object's `size_params`."""

    size: _Length = Field(1, validation_alias=AliasChoices(*_EDGE))
    radius: _Length = 0.5
    depth: _Length = Field(1, validation_alias=AliasChoices("depth", "height"))


_KEYS_BY_SHAPE = {"cube": _EDGE, "sphere": ("radius",), "cylinder": ("radius", "depth", "height")}


class _Object(_Record):
    """One object, as the reply writes it."""

    name: str = Field(max_length=MAX_NAME)
    location: tuple[_Number, _Number, _Number]
    rotation_euler: tuple[_Number, _Number, _Number] = (0, 0, 0)
    size_params: dict[str, Any]
    material: Any = None
    color: Any = None
    shape: Any = None

    def understood(self) -> SceneObject:
        """The object with its traits. Its name gives them, and other keys stand in for those that it lacks."""
        words = " ".join(value for value in (self.name, self.color, self.shape) if isinstance(value, str))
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
class SceneForm(AnswerForm):
    """The answer is a list of objects, each with its name, place and size."""

    camera: Camera
    """The camera that the prompt gives."""
    is_long: ClassVar[bool] = True
    rubric: ClassVar[Rubric] = SCENES

    def read(self, text: str, *, cut_short: bool = False) -> Scene | None:
        """The reply's one scene, or None if it has several or any invalid object, which is not just left out."""
        found = list(literals_in(text))
        if cut_short and found and "{" in text[found[-1].end :]:  # It had begun to correct itself.
            return None
        # An echo of the form, {"objects": [...]}, is no second scene.
        lists = (_objects_in(literal.value) for literal in found)
        scenes = {self._scene(listed) for listed in lists if listed not in (None, [...])}
        return scenes.pop() if len(scenes) == 1 else None

    def measure(self, answer: Scene | None, truth: TrueScene) -> dict[str, float]:
        return dict(INVALID) if answer is None else measure_scene(answer, truth, match(answer, truth))

    def guess(self, truths: Sequence[TrueScene]) -> None:
        return None

    def chance(self, truth: TrueScene, guess: None) -> dict[str, float]:
        """The score for naming every object rightly, and placing them all at the origin."""
        pile = Scene(tuple(replace(solid, location=(0, 0, solid.radius)) for solid in truth.objects))
        accuracy = 1 - float(distances(pile, truth).diagonal().mean())
        return {"accuracy": accuracy, "pixel_distance": 1 - accuracy}

    def for_judge(self, answer: Scene, truth: TrueScene) -> tuple[str, str]:
        return listed_objects(truth.objects, truth.turn), listed_objects(answer.objects)

    def expected_truth(self, truth: Truth) -> str | None:
        return None if isinstance(truth, TrueScene) else "a TrueScene"

    def stored_truth(self, truth: TrueScene) -> dict[str, Any]:
        return truth.stored

    def stored_answer(self, answer: Scene) -> dict[str, Any]:
        return asdict(answer)

    def describe(self, answer: Scene) -> str:
        return "1 object" if len(answer.objects) == 1 else f"{len(answer.objects)} objects"

    def is_approximate(self, answer: Scene) -> bool:
        return True

    def overlay(self, answer: Scene | None, truth: TrueScene) -> Overlay:
        scene, size = answer or Scene(()), truth.shape_camera.size
        errors = (
            (truth.centre_camera.project(scene.objects[pair.answered].location), truth.centres[pair.true])
            for pair in match(scene, truth)
        )
        return Overlay(
            true_lines=outlines(truth.objects, truth.camera, size),
            answered_lines=outlines(scene.objects, truth.shape_camera, size),
            error_lines=[np.divide(np.array(ends), size) for ends in errors],
        )

    def _scene(self, listed: object) -> Scene | None:
        try:
            objects = sorted(solid.understood() for solid in _OBJECTS.validate_python(listed))
        except ValidationError:
            return None
        return Scene(tuple(objects)) if all(self.camera.depth(solid.location) > NEAR for solid in objects) else None


def _objects_in(value: object) -> object:
    """The list under "objects", also inside a wrapper such as "scene", or a bare list."""
    if isinstance(value, list):
        wrapped = _objects_in(value[0]) if len(value) == 1 and isinstance(value[0], dict) else None
        if wrapped is not None:
            return wrapped
        return value if value and all(isinstance(item, dict) for item in value) else None
    if not isinstance(value, dict):
        return None
    tables = (plain_keys(item) for item in (value, *value.values()) if isinstance(item, dict))
    return next((table["objects"] for table in tables if "objects" in table), None)


def _material_in(material: object) -> str:
    if not isinstance(material, dict):
        return traits_in(material)[2] if isinstance(material, str) else ""
    metallic = plain_keys(material).get("metallic")
    if not isinstance(metallic, int | float):
        return ""
    return "metal" if metallic > 0.5 else "rubber"
