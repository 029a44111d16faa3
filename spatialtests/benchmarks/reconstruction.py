"""What every subset that asks for a 3D scene shares: the prompt and the metrics."""

from dataclasses import replace

from spatialtests.answers.metrics import Metric, measure
from spatialtests.answers.sample import Question
from spatialtests.answers.scene.form import SceneForm
from spatialtests.answers.scene.measures import OF_PAIRS, OF_THE_LIST
from spatialtests.answers.scene.objects import TRAITS
from spatialtests.answers.text.verdicts import SCENE_ASPECTS
from spatialtests.benchmarks.definition import Subset
from spatialtests.core.cameras import SENSOR, Camera
from spatialtests.core.images import LazyImage

_PROMPT = """\
Describe the 3D scene in this image as JSON, so that it can be rebuilt and rendered from the same camera.

The camera is fixed. Do not estimate it. It stands at {location}, with an XYZ Euler rotation of {rotation} degrees, \
a {lens:.3g} mm lens and a {sensor} mm sensor, as in Blender. The image is {width} by {height} pixels.
x runs to the right, y away from the camera and z up. The ground is z = 0, so the z of an object's centre is about \
half of its height. Objects usually stand upright.

List every object that is clearly visible, in this form:
{{"objects": [
  {{"name": "COLOR SIZE MATERIAL SHAPE", "location": [X, Y, Z], "rotation_euler": [RX, RY, RZ], \
"size_params": {{...}}, "material": {{"metallic": M}}}}
]}}

- name: four words in that order. SIZE is small or large, MATERIAL is metal if shiny and rubber if matte, and SHAPE \
is cube, sphere or cylinder.
- location: the object's centre. rotation_euler: in degrees.
- size_params: {{"size": EDGE}} for a cube, {{"radius": R}} for a sphere, and {{"radius": R, "depth": HEIGHT}} for a \
cylinder.
- metallic: near 1 for metal, and near 0 for rubber.

Reply with the JSON object alone, without prose, comments or a code fence."""


def ask_for_scene(image: LazyImage, camera: Camera) -> Question:
    prompt = _PROMPT.format(
        location=list(camera.location),
        rotation=list(camera.rotation),
        lens=camera.focal[0] * SENSOR / camera.size.width,
        sensor=SENSOR,
        **camera.size._asdict(),
    )
    return Question(prompt, (image,), SceneForm(camera))


def reconstruction(size: int, camera: Camera, **distance_units: float) -> Subset:
    """A subset of 3D scenes. `distance_units` maps further metrics of the official distance to their unit in pixels."""
    # What looks at pairs alone improves when hard objects are left out, or many are scattered.
    official = Metric(of_sample=measure("paired_distance"), lower_is_better=True, shows_skill=False)
    in_units = {"pixel_distance_px": 1, **distance_units}
    clip = [f"clip_{name}" for name in (*TRAITS, "overall")]
    metrics = {
        "pixel_distance": Metric(of_sample=measure("pixel_distance"), lower_is_better=True),
        "paired_distance": official,
        **{name: replace(official, scale=camera.diagonal / pixels) for name, pixels in in_units.items()},
        "accuracy": Metric(),
        **{name: Metric(of_sample=measure(name), shows_skill=False) for name in (*OF_THE_LIST, *OF_PAIRS)},
        **{name: Metric(of_sample=measure(name), needs="clip", shows_skill=False) for name in clip},
        **{f"judge_{name}": Metric(of_sample=measure(f"judge_{name}"), needs="judge") for name in SCENE_ASPECTS},
    }
    return Subset(size, metrics=metrics, main="pixel_distance", max_new_tokens=4096, one_prompt=True)
