"""What is known about the scene in a picture."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

from spatialtests.cameras import Camera
from spatialtests.hashing import digest_of
from spatialtests.records import SceneObject

Relations = Mapping[str, Sequence[frozenset[int]]]
"""`relations["left"][i]` holds every object that is left of object i."""


@dataclass(frozen=True, eq=False)
class TrueScene:
    objects: tuple[SceneObject, ...]
    """In the world of the camera that took the picture, which need not be the prompt's."""
    centres: tuple[tuple[float, float], ...]
    """In pixels."""
    relations: Relations
    find_camera: Callable[[], Camera]
    """The one that took the picture."""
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
        return ", ".join(one.name for one in self.objects)
