import json

import pytest

from spatialtests.answers.scene.form import SceneForm
from spatialtests.benchmarks.ir3d.clevr import SHAPE_CAMERA
from tests.support.scenes import as_reply, read, written

CUBE = written("red large metal cube", (1, 2, 0.7))
CLEAN = as_reply([CUBE])


@pytest.mark.parametrize(
    "text",
    [
        f"Here is the scene [as asked]:\n```json\n{CLEAN}\n```\nIt has {{one}} object.",
        json.dumps({"camera": {"location": [9, 9, 9]}, "lighting": None, "Objects": [{**CUBE, "mood": "}"}]}, indent=2),
        json.dumps({"scene": {"objects": [CUBE]}}),
        json.dumps([CUBE]),
        str({"objects": [CUBE], "done": True}),
        CLEAN.replace("]}", ', // That\'s all }\n], "final": true,}'),
        as_reply([{**CUBE, "location": ["1", "2.0", 0.7], "size_params": {"size": 1.4, "radius": 0}}]),
        as_reply([{key: CUBE[key] for key in ("name", "location", "size_params")}]),
        f"{CLEAN}\nOnce more: {CLEAN}",
        'In [-3, 3), and as {"objects": [...]}:\n' + CLEAN.replace("[{", "[ /* one [ */ {").replace('"size"', "edge"),
    ],
)
def test_other_ways_to_write_one_scene(text):
    assert read(text).objects == read(CLEAN).objects


@pytest.mark.parametrize(
    "flaw",
    [
        {"location": [1, 2]},
        {"location": [1, 2, float("nan")]},
        {"location": [1e300, 2, 3]},
        {"location": [10**400, 2, 3]},
        {"location": [0, -20, 5]},
        {"rotation_euler": [0, 0, float("inf")]},
        {"size_params": None},
        {"size_params": {"size": -1}},
        {"name": ["cube"]},
    ],
)
def test_one_bad_object_makes_the_scene_invalid(flaw):
    assert read([CUBE, CUBE | flaw]) is None


@pytest.mark.parametrize(
    "text",
    [
        "A red cube.",
        CLEAN[:-1],
        as_reply([CUBE, CUBE])[:-40],
        '{"camera": {}}',
        '{"objects": "none"}',
        f"{CLEAN} or rather {as_reply([CUBE, CUBE])}",
        as_reply([CUBE] * 101),
        as_reply([CUBE] * 10_000),
        "[" * 25_000 + "]" * 25_000,
        '{"objects": ' * 4000,
        "{" + '\\"' * 25_000,
        "{'objects': " + "-" * 40_000 + "1}",
        "{" + "/*" * 25_000,
    ],
    ids=range(13),
)
def test_what_is_no_scene(text):
    assert read(text) is None


def test_a_scene_whose_correction_was_cut_off_is_no_answer():
    form = SceneForm(SHAPE_CAMERA)
    assert form.read(f"{CLEAN} It shows", cut_short=True) == read(CLEAN)
    assert form.read(f"{CLEAN} No, rather {CLEAN[:30]}", cut_short=True) is None


@pytest.mark.parametrize(
    ("described", "traits"),
    [
        ({"name": "Shiny_GOLD big Ball.001"}, ("yellow", "large", "metal", "sphere")),
        ({"name": "GreyNon-metallicBlock", "size_params": {"size": 0.7}}, ("gray", "small", "rubber", "cube")),
        ({"name": "thing", "color": "Red", "shape": "spherical"}, ("red", "large", "", "sphere")),
        ({"name": "thing", "material": {"metallic": 0.9}}, ("", "large", "metal", "")),
        ({"name": "colored rubber tube", "material": {"metallic": 1}}, ("", "large", "rubber", "cylinder")),
    ],
)
def test_traits_come_from_whole_words_and_then_from_numbers(described, traits):
    assert read([CUBE | {"size_params": {"size": 1.4, "radius": 0.7}} | described]).objects[0].traits == traits
