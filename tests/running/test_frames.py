"""Each family's syntax and frame, from the stored rows to the verdict."""

import json

import pytest

from spatialtests.core.errors import UsageError
from spatialtests.reporting.failures import failure_text
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.families import FAMILIES, RESIZED
from tests.support.layouts import refcoco_row, refspatial_row, robospatial_row, write_lines, write_split

TRUTHS = [(0.2, 0.7, (640, 360)), (0.85, 0.3, (300, 800)), (0.6, 0.15, (1600, 1200))]
IDS = {"refspatial/location": "{}", "robospatial/context": "{}", "refcoco/test_a": "{}/0"}
GATES = "".join(f"[{gate.replace('/', '.')}]\naccuracy = 0.9\n" for gate in IDS)


def write_data(folder):
    rows = {"location": [], "context": [], "testA": []}
    for number, (x, y, (width, height)) in enumerate(TRUTHS):
        left, top, wide, high = (
            round(one) for one in ((x - 0.03) * width, (y - 0.03) * height, 0.06 * width, 0.06 * height)
        )
        place = {"box": (left, top, left + wide, top + high), "size": (width, height)}
        rows["location"].append(refspatial_row(number, **place))
        rows["context"].append(robospatial_row(number, **place))
        rows["testA"].append(refcoco_row(number, bbox=(left, top, wide, high), size=(width, height)))
    for split, part in rows.items():
        write_split(folder, split, part)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("pointing"))


def replies_of(family):
    return {
        (gate, pattern.format(number)): {"reply": family.write(*truth), "input_size": RESIZED}
        for gate, pattern in IDS.items()
        for number, truth in enumerate(TRUTHS)
    }


@pytest.mark.parametrize("name", FAMILIES)
def test_true_places_score_in_full_in_their_frame_and_another_frame_names_it(data, name):
    family = FAMILIES[name]
    results = replay(data, GATES, replies_of(family), coordinates=family.frame)
    if "{x" not in family.template and "stripped" not in name:
        assert results.pop("robospatial/context").shares["unparsed"].value == 1  # Its rule takes no boxes.
    assert {(accuracy(one), one.verdict, len(one.frame_hints)) for one in results.values()} == {(1, "pass", 0)}

    for wrong in {"unit", "thousand", "pixel", "thousand-yx"} - {family.frame}:
        for gate, result in replay(data, GATES, replies_of(family), coordinates=wrong).items():
            if name == "PaliGemma":
                assert result.verdict == ("pass" if gate in results else "fail")  # Its tokens say their own scale.
            elif gate in results:
                (hint,) = result.frame_hints
                assert result.verdict == "fail"
                assert hint.better_frame == family.frame
                assert hint.better_value == 1
                assert hint.value == accuracy(result) < 0.5


def test_a_model_that_just_points_badly_gets_no_hint(data):
    results = replay(data, GATES, dict.fromkeys(replies_of(FAMILIES["Gemini"]), "(0.5, 0.5)"))
    assert [(result.verdict, result.frame_hints) for result in results.values()] == [("fail", [])] * 3


def test_a_few_lucky_hits_are_no_hint(tmp_path):
    write_split(tmp_path, "location", [refspatial_row(number) for number in range(24)])
    for lucky, hints in ((4, 0), (5, 1)):
        replies = {("refspatial/location", str(n)): "(75, 75)" if n < lucky else "(0.1, 0.1)" for n in range(24)}
        assert len(replay(tmp_path, "[refspatial.location]", replies)["refspatial/location"].frame_hints) == hints


def test_the_advice_fits_where_the_frame_was_set_and_is_given_even_if_no_frame_fits(data):
    def advice(family, settings):
        lines = {sample: line["reply"] for sample, line in replies_of(FAMILIES[family]).items()}
        gate = f"[refspatial.location]\naccuracy = 0.5\nsettings = {{ {settings} }}"
        return failure_text(replay(data, gate, lines, coordinates="unit")["refspatial/location"])

    assert "pass --coordinates=thousand." in advice("Qwen3-VL", "")
    assert "out of the gate's own settings, which override it" in advice("Qwen3-VL", "coordinates = 'percent'")
    unknown_size = advice("Qwen2.5-VL", "")
    assert "frame unit, from --coordinates" in unknown_size
    assert "has 100% of its places off the image as unit" in unknown_size


def test_a_wrong_frame_as_a_user_meets_it(project):
    write_data(project.path / "data")
    lines = [{"gate": gate, "id": one, **line} for (gate, one), line in replies_of(FAMILIES["Gemini"]).items()]
    write_lines(project.path / "gemini.jsonl", lines)
    project.thresholds("[refspatial.location]\naccuracy = 0.5\n[refcoco.test_a]")
    result = project.run("--model=replay:gemini.jsonl")
    assert result.ret == 1
    hint = "has accuracy 0.000 as unit, and would have 1.000 as thousand-yx. *--coordinates=thousand-yx*"
    result.stdout.fnmatch_lines(
        [
            "coordinates: unit, from what the prompt asks for*",
            "*read as (700.000, 200.000); the truth is a region within (0.170, 0.669) to (0.230, 0.731)",
            "  read in the frame unit, from what the prompt asks for",
            f"WRONG FRAME? refspatial/location {hint}",
            "*= spatialtests =*",
            f"WRONG FRAME? refcoco/test_a {hint}",
        ]
    )
    assert project.accuracy("refspatial/location") == 0
    assert "--coordinates=thousand-yx" in (project.path / "junit.xml").read_text()

    assert project.run("--model=replay:gemini.jsonl", "--profile=Gemini", "-n", "2").ret == 0
    used = project.report["gates"]["refcoco/test_a"]["provenance"]["refcoco/test_a"]["coordinates"]
    assert used["frame"] == "thousand-yx"
    assert used["source"] == "the profile gemini"
    assert used["rule"] == "centres_inside"
    assert used["chance"] == pytest.approx(0.06**2, rel=0.05)
    first = project.samples
    assert first[0]["prompt"] == "Locate one point of cup 0."
    assert first[0]["answer"] == [[0.2, 0.7]]

    # A run's own lines say how they were read.
    write_lines(project.path / "own.jsonl", first)
    assert project.run("--model=replay:own.jsonl").ret == 0
    assert project.samples == first


def sent(data, watched, gate, settings=None, **options):
    watched.clear()
    table = ", ".join(f"{key} = {json.dumps(value)}" for key, value in (settings or {}).items())
    (result,) = run(data, f"[{gate}]\nsettings = {{ {table} }}", WATCHER, **options).values()
    (provenance,) = result.provenance.values()
    return watched[0].prompt, provenance.coordinates and provenance.coordinates.frame


def test_a_profile_brings_wording_and_frame_and_the_coordinates_setting_only_a_frame(data, watched):
    own = "Please point out cup 0. Give a list of tuples."
    assert sent(data, watched, "refspatial.location") == (own, "unit")
    assert sent(data, watched, "refspatial.location", coordinates="Pixel_YX") == (own, "pixel-yx")
    molmo = "Locate several points of cup 0."
    assert sent(data, watched, "refspatial.location", profile="molmo") == (molmo, "percent")
    both = {"profile": "molmo", "coordinates": "unit"}
    assert sent(data, watched, "refspatial.location", {"coordinates": "pixel"}, **both) == (molmo, "pixel")
    # The row's own instruction, which asks for 0 to 1, gives way.
    question = "Pinpoint the space by mug 0. Please provide its 2D coordinates."
    assert sent(data, watched, "robospatial.context", profile="robobrain2.5") == (question, "thousand")


def test_a_prompt_of_the_users_own(data, watched):
    own = {"prompt": 'Find {object}, as {"point": [{x}, {y}]}.', "coordinates": "pixel"}
    assert sent(data, watched, "refcoco.test_a", own) == ('Find left dog, as {"point": [{x}, {y}]}.', "pixel")
    assert sent(data, watched, "refspatial.location", prompt="{prompt} Think.")[0].endswith("tuples. Think.")
    prompt, frame = sent(data, watched, "tabletop.counting_easy", prompt="Look. {prompt}", limit=1, thinking_budget=900)
    assert prompt.startswith("Look. How many")
    assert frame is None
    assert watched[0].max_new_tokens == 1000


@pytest.mark.parametrize(
    ("gate", "options", "message"),
    [
        ("refspatial.location", {"prompt": "Find {object}."}, "frame that it asks for is not known"),
        ("refspatial.location", {"prompt": "Find {objet}."}, "Did you mean 'object'"),
        ("refspatial.location", {"prompt": "Find it."}, "every sample would get the same text"),
        ("robospatial.context", {"prompt": "{object}"}, "has only {prompt} and {question}"),
        ("tabletop.size_easy", {"prompt": "{question}"}, "has only {prompt}"),
        ("refspatial.location", {"coordinates": "thousands"}, "Did you mean 'thousand'"),
        ("refcoco.testA", {}, "Did you mean 'test_a'"),
        ('"refcoco+".val', {}, "Did you mean 'refcoco_plus'"),
        ("refspatial.location", {"profile": "qwen"}, "qwen3_vl"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_asked(data, watched, gate, options, message):
    with pytest.raises(UsageError, match=message):
        run(data, f"[{gate}]", WATCHER, **options)
    assert not watched


def test_resized_is_an_error_unless_the_reply_tells_its_size(data):
    def result(**arguments):
        options = {"coordinates": "resized", "model_arg": {"reply": "(20, 35)", **arguments}}
        return run(data, "[refspatial.location]", WATCHER, **options)["refspatial/location"]

    assert accuracy(result(input_size=[100, 50])) == pytest.approx(1 / 3)
    assert "needs the size at which the model saw the image" in result().error
    assert "Give (width, height) in pixels" in result(input_size=[100, 0]).error
