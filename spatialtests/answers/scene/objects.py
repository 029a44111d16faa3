"""The objects of a scene, the traits that their names give, and what is known about the true scene."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

from spatialtests.core.cameras import Camera
from spatialtests.core.geometry import Vector
from spatialtests.core.hashing import digest_of


@dataclass(frozen=True, order=True)
class SceneObject:
    """One solid in a scene."""

    name: str
    traits: tuple[str, str, str, str]
    """Its colour, size, material and shape, each in one spelling, or "" where it is not given."""
    location: Vector
    rotation: Vector
    """XYZ Euler angles, in degrees."""
    radius: float
    """For a cube, half of its edge."""
    height: float

    @property
    def shape(self) -> str:
        return self.traits[3] or "cube"

    def __str__(self) -> str:
        return f"{self.name} at ({', '.join(f'{number:.3g}' for number in self.location)})"


@dataclass(frozen=True)
class Scene:
    """A model's reconstruction. Its objects are sorted, so that the order in which it gave them decides nothing."""

    objects: tuple[SceneObject, ...]

    def __str__(self) -> str:
        return "; ".join(map(str, self.objects)) or "an empty scene"


TRAITS = ("color", "size", "material", "shape")

_PLAIN_COLOURS = ("red", "blue", "green", "black", "white", "orange", "pink")

_SYNONYMS: tuple[dict[str, str], ...] = (
    {
        **dict.fromkeys(_PLAIN_COLOURS, ""),
        "gray": "grey silver",
        "brown": "bronze",
        "purple": "violet magenta",
        "cyan": "teal turquoise aqua",
        "yellow": "gold golden",
    },
    {"small": "tiny little", "large": "big"},
    {"metal": "metallic shiny glossy", "rubber": "matte matt nonmetallic nonmetal dull plastic"},
    {"cube": "block box cubic", "sphere": "ball spherical", "cylinder": "tube cylindrical"},
)

_BY_WORD = [{word: name for name, others in trait.items() for word in (name, *others.split())} for trait in _SYNONYMS]


def traits_in(name: str) -> list[str]:
    """The traits that a name gives, in the order of `TRAITS`, or "" for each that it lacks. The first word wins."""
    words = re.findall("[a-z]+", re.sub(r"non[\W_]", "non", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return [next((known[word] for word in words if word in known), "") for known in _BY_WORD]


Relations = Mapping[str, Sequence[frozenset[int]]]
"""`relations["left"][i]` holds every object that is left of object i."""


@dataclass(frozen=True, eq=False)
class TrueScene:
    """The scene that a picture shows, with the cameras that an answer is scored through."""

    objects: tuple[SceneObject, ...]
    """In the world of the camera that took the picture, which need not be the prompt's."""
    centres: tuple[tuple[float, float], ...]
    """In pixels."""
    relations: Relations
    find_camera: Callable[[], Camera]
    """Gives the camera that took the picture."""
    centre_camera: Camera
    """Projects an answer's centres."""
    shape_camera: Camera
    """Projects an answer's shapes."""
    turn: float = 0.0
    """By how many degrees about z the prompt's frame is turned from that of `objects`."""

    @cached_property
    def camera(self) -> Camera:
        return self.find_camera()

    @cached_property
    def stored(self) -> dict[str, Any]:
        relations = {name: list(map(sorted, sets)) for name, sets in self.relations.items()}
        digest = digest_of(list(map(astuple, self.objects)), self.centres, relations)
        return {"scene": digest[:16], "objects": len(self.objects)}

    def __str__(self) -> str:
        return ", ".join(solid.name for solid in self.objects)
