"""Scenes in CLEVR's format, and answers that are made from the truth."""

import json
import math

import numpy as np

from spatialtests.answers.scene.form import SceneForm
from spatialtests.answers.scene.matching import match
from spatialtests.answers.scene.measures import measure_scene
from spatialtests.benchmarks.ir3d.clevr import CENTRE_CAMERA, SHAPE_CAMERA, SIZE, ClevrScene
from spatialtests.core.cameras import Camera, rotation_matrix
from tests.support.layouts import picture

_CAMERA = Camera.aimed_at_origin((7.7, -6.3, 5.1), 525, SIZE)
_RIGHT, _BEHIND = np.array([0.656311, 0.754490, 0]), np.array([-0.754490, 0.656311, 0])
THINGS = (
    ("red large metal cube", -2, -2),
    ("blue small rubber sphere", 2, -1),
    ("green large rubber cylinder", 1, 2.5),
    ("gray small metal sphere", -2, 1.5),
)


def clevr_scene(things=THINGS, number=0):
    """`things` have a name, an x and a y."""
    objects = []
    for name, x, y in things:
        traits = dict(zip(("color", "size", "material", "shape"), name.split(), strict=True))
        place = [x, y, 0.7 if traits["size"] == "large" else 0.35]
        pixel = [*_CAMERA.project(place).round().tolist(), float(_CAMERA.depth(place))]
        objects.append({**traits, "3d_coords": place, "rotation": 100.0, "pixel_coords": pixel})
    places = np.array([one["3d_coords"] for one in objects])
    ways = {"right": _RIGHT, "left": -_RIGHT, "behind": _BEHIND, "front": -_BEHIND}
    related = {
        name: [np.flatnonzero((places - one) @ way > 0.2).tolist() for one in places] for name, way in ways.items()
    }
    return {"image_filename": f"CLEVR_val_{number:06}.png", "objects": objects, "relationships": related}


def write_ir3d(folder, scenes):
    for part in ("image", "json"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for scene in scenes:
        stem = scene["image_filename"].removesuffix(".png")
        (folder / f"image/{stem}.png").write_bytes(picture(stem, SIZE))
        (folder / f"json/{stem}.json").write_text(json.dumps({"info": {}, "scenes": [scene]}))


def truth_of(scene):
    return ClevrScene.model_validate(scene).truth()


def written(name, location, radius=0.7, turn=0.0):
    sizes = {"size": 2 * radius} if "cube" in name else {"radius": radius, "depth": 2 * radius}
    return {"name": name, "location": list(map(float, location)), "rotation_euler": [0, 0, turn], "size_params": sizes}


def cast(camera, pixel, height):
    """Where the line of sight through a pixel is at that height."""
    across, down = (np.subtract(pixel, np.divide(camera.size, 2)) / camera.focal).tolist()
    sight = camera.axes @ (across, -down, -1)
    return camera.location + sight * (height - camera.location[2]) / sight[2]


def answer_to(truth, how="centres"):
    """The true objects in their order, placed in one of several ways."""
    objects = []
    for one, pixel in zip(truth.objects, truth.centres, strict=True):
        location = {
            "copied": one.location,
            "turned": one.location @ rotation_matrix((0, 0, truth.turn)),
            "centres": cast(truth.centre_camera, pixel, one.radius),
            "shapes": cast(truth.shape_camera, pixel, one.radius),
            "origin": (0, 0, one.radius),
        }[how]
        radius = one.radius
        if how == "shapes":
            nearer = truth.shape_camera.depth(location) / truth.camera.depth(one.location)
            radius *= float(nearer) * truth.camera.focal[0] / truth.shape_camera.focal[0]
        objects.append(written(one.name, location, radius, one.rotation[2] - truth.turn * (how != "copied")))
    return objects


def as_reply(objects):
    return json.dumps({"objects": objects})


def read(objects):
    return SceneForm(SHAPE_CAMERA).read(objects if isinstance(objects, str) else as_reply(objects))


def measured(objects, truth):
    answer = read(objects)
    return measure_scene(answer, truth, match(answer, truth))


PIXELS = math.hypot(*CENTRE_CAMERA.size)
