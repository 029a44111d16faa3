"""Scenes to be written down in 3D. The prompt gives the very camera that took the picture."""

from collections.abc import Iterator
from itertools import count
from math import degrees
from random import Random

from spatialtests.answers.scene.measures import relations_among
from spatialtests.answers.scene.objects import SceneObject, TrueScene
from spatialtests.benchmarks.tabletop import scene as world
from spatialtests.benchmarks.tabletop.scene import Scene, Solid
from spatialtests.benchmarks.tabletop.staging import Figure, scatter
from spatialtests.core.cameras import Camera
from spatialtests.core.geometry import Size

_X, _Y, _Z = world.CAMERA.tolist()

CAMERA = Camera((_X, _Y, _Z), (90 - world.PITCH, 0, 0), (world.FOCAL_LENGTH,) * 2, Size(world.WIDTH, world.HEIGHT))

_SIZES = {"large": 1.4, "small": 0.7}

_COUNTS = (3, 4, 5, 6)


def scenes_to_rebuild(seed: int) -> Iterator[Scene]:
    for number in count():
        rng, scene = Random(f"{seed}/reconstruction/{number}"), None
        while scene is None:
            scene = _scattered(rng, _COUNTS[number % len(_COUNTS)])
        yield scene


def truth_of(scene: Scene) -> TrueScene:
    objects = tuple(map(_described, scene))
    # Rounded, so that a scene has the same hash on every platform.
    centres = CAMERA.project([solid.location for solid in objects]).round(6).tolist()
    relations = relations_among({index: solid.location for index, solid in enumerate(objects)}, len(objects))
    return TrueScene(objects, tuple(map(tuple, centres)), relations, lambda: CAMERA, CAMERA, CAMERA)


def _scattered(rng: Random, solids: int) -> Scene | None:
    scene: Scene | None = ()
    while scene is not None and len(scene) < solids:
        figure = Figure(rng.choice(list(world.COLOURS)), rng.choice(world.SHAPES))
        scene = scatter(rng, [figure], rng.choice(list(_SIZES.values())), beside=scene)
    return scene


def _described(solid: Solid) -> SceneObject:
    size = next(name for name, width in _SIZES.items() if width == solid.size)
    traits = solid.colour, size, "rubber", "sphere" if solid.shape == "ball" else solid.shape
    location, rotation = (solid.x, solid.y, solid.size / 2), (0, 0, round(degrees(solid.turn), 6))
    return SceneObject(" ".join(traits), traits, location, rotation, solid.size / 2, solid.size)
