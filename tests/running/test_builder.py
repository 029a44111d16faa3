import json
import re
from pathlib import Path

import pytest

from spatialtests.answers.drawn.frozen import SHIPPED, read_frozen
from spatialtests.answers.drawn.protocol import LISTED_OPERATORS
from tests.support.engine import accuracy, run
from tests.support.layouts import (
    encoded,
    read_lines,
    refspatial_row,
    robospatial_row,
    sphere_row,
    write_lines,
    write_parquet,
    write_split,
)
from tests.support.planners import DOTTER, PLANNER, Dotter, Planner
from tests.support.reports import write_report
from tests.support.scenery import scenery
from tests.support.spatialgen import READER, write_spatialgen

POINTING, WORDS = "refspatial/location", "sphere/size_only"
REUSE = {"decision": "reuse", "protocol": "point_mark", "reason": "a point"}
FALLBACK = {
    "decision": "fallback",
    "prompt": "{question} Outline the answer in magenta.",
    "instruction": "Say which thing is outlined.",
    "evidence": "an outline",
    "invalid_if": ["nothing is outlined", "several things are"],
}


def own_pipeline(drawn, parsed=None):
    steps = [
        {"id": "ink", "op": "paint", "params": {"colour": parsed or drawn}},
        {"id": "dot", "op": "only_mark", "inputs": ["ink"]},
        {"id": "place", "op": "centre", "inputs": ["dot"]},
    ]
    primitive = {"shape": "dot", "colour": drawn}
    return {
        "decision": "build",
        "prompt": f"{{question}} Put a {drawn} dot on it.",
        "primitive": primitive,
        "steps": steps,
    }


@pytest.fixture
def build(tmp_path, command):
    """Returns the exit code, what was printed, and the task as it was frozen."""
    photos = [encoded(scenery(number, (200, 100))) for number in range(6)]
    write_split(
        tmp_path, "location", [refspatial_row(n, box=(0, 0, 100, 99)) | {"image": one} for n, one in enumerate(photos)]
    )
    rows = [
        sphere_row(n, options=("left box", "right box"), answer="right box") | {"image": one}
        for n, one in enumerate(photos)
    ]
    write_parquet(tmp_path / "size_only.parquet", rows)
    Planner.requests.clear()
    Dotter.requests.clear()

    def built(task, *options, **plans):
        name, _, subset = task.partition("/")
        planner = [f"--planner={PLANNER}", *(f"--planner-arg={key}={json.dumps(one)}" for key, one in plans.items())]
        code, printed = command(
            "build-protocol", task, f"--data={name}=.", "--answers=cache", *options, *planner * bool(plans)
        )
        path = Path(f"protocols/{name}.json")
        return code, printed, read_frozen(path, name).content.tasks.get(subset) if path.exists() else None

    return built


def test_the_rules_make_robospatials_shipped_protocols(tmp_path, build):
    for subset in ("configuration", "compatibility", "context"):
        write_split(tmp_path, subset, [robospatial_row(number, subset) for number in range(4)])
    assert build("robospatial")[0] == 0
    made, shipped = (read_frozen(folder / "robospatial.json", "robospatial") for folder in (Path("protocols"), SHIPPED))
    routes = [[(task.route, task.protocol) for task in one.content.tasks.values()] for one in (made, shipped)]
    assert routes[0] == routes[1]
    assert [route for route, _ in routes[0]] == ["build", "build", "reuse"]
    code, printed, _ = build("robospatial")
    assert code == 4
    assert "--replace" in printed
    assert build("robospatial", "--replace")[0] == 0
    assert read_frozen(made.path, "robospatial").hash == made.hash


def test_reuse_is_smoke_tested_on_other_samples_than_the_planner_saw(build):
    code, _, task = build(POINTING, f"--painter={DOTTER}", plan=REUSE)
    assert code == 0
    assert task.route == "reuse"
    assert task.attempts[0]["smoke"] == {"samples": 3, "synthetic": 6, "generated": 3}
    planned, painted = (
        {cup for one in role.requests for cup in re.findall(r"cup \d", one.prompt)} for role in (Planner, Dotter)
    )
    assert len(planned) == 3
    assert len(painted) == 3
    assert planned & painted == set()


def test_a_built_pipeline_gates_a_model_that_follows_it(tmp_path, build):
    code, _, task = build(POINTING, plan=own_pipeline("magenta"))
    assert code == 0
    assert task.route == "build"
    assert task.protocol.name == "location_build"
    for colour, score in (("magenta", 1), ("cyan", 0)):
        results = run(tmp_path, "[refspatial.location]", DOTTER, interface="picture", model_arg={"colour": colour})
        assert accuracy(results[POINTING]) == score


def test_a_fallback_is_tested_with_its_judge(build):
    painter = (f"--painter={DOTTER}", "--painter-arg=colour=magenta", "--painter-arg=radius=20")
    code, _, task = build(WORDS, *painter, f"--judge={READER}", plan=FALLBACK)
    assert code == 0
    assert task.route == "fallback"
    assert task.attempts[0]["smoke"] == {"samples": 3, "synthetic": 0, "decoys": 3, "generated": 3}


def test_a_reader_that_takes_a_written_label_for_evidence_is_rejected(build):
    credulous = '--judge-arg=always=Sure: {"status": "valid", "prediction": "left box"}'
    code, printed, task = build(WORDS, f"--judge={READER}", credulous, plan=FALLBACK)
    assert code == 1
    assert task is None
    assert printed.count("rejected: the reader took a bare written label") == 3


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        ("import os; os.system('true')", 'one JSON object with a "decision"'),
        (REUSE | {"protocol": "trajectory"}, "does not fit the task"),
        (REUSE | {"protocol": "label_code"}, "unknown protocol"),
        (own_pipeline("red") | {"prompt": "{question} It is at {answer!s}."}, "unknown field"),
        (own_pipeline("red", parsed="blue"), "synthetic drawings of the primitive were not read back"),
        (FALLBACK, "cannot be scored as an answer of the form point"),
    ],
)
def test_a_revision_can_succeed(build, plan, problem):
    code, _, task = build(POINTING, plan=plan, revision=REUSE)
    assert code == 0
    assert task.route == "reuse"
    assert [attempt["stage"] for attempt in task.attempts] == ["plan", "revision"]
    assert problem in task.attempts[0]["rejected"]
    assert problem in Planner.requests[1].prompt


def test_a_failed_smoke_test_shows_the_planner_the_pictures(build):
    options = (f"--painter={DOTTER}", "--painter-arg=colour=magenta")
    code, _, task = build(POINTING, *options, plan=REUSE, revision=own_pipeline("magenta"))
    assert code == 0
    assert task.route == "build"
    assert [len(request.images) for request in Planner.requests] == [3, 6]
    assert "only 0 of 3 generated pictures gave an answer (no_answer_drawn)" in Planner.requests[1].prompt


def test_after_one_rejected_revision_comes_the_fallback_or_nothing(build):
    coded = own_pipeline("magenta")
    coded["steps"][1:] = [{"id": "zone", "op": "zone_option", "inputs": ["ink"], "params": {"layout": "corners"}}]
    code, printed, task = build(WORDS, plan=REUSE, revision=coded)
    assert code == 0
    assert task.route == "fallback"
    assert task.protocol.name == "visible_evidence"
    assert len(Planner.requests) == 2
    assert "revision: rejected: it reads a code for the answer" in printed
    code, printed, task = build(POINTING, plan=own_pipeline("red", parsed="blue"))
    assert code == 1
    assert task is None
    assert "location: disabled" in printed


def test_an_outage_costs_no_revision_and_freezes_nothing(build):
    code, printed, task = build(POINTING, f"--painter={DOTTER}", "--painter-arg=down=true", plan=REUSE)
    assert code == 3
    assert task is None
    assert len(Planner.requests) == 1
    assert "location: deferred" in printed


def test_what_the_planner_is_told_does_not_depend_on_the_truth(tmp_path, build):
    build(POINTING, plan=own_pipeline("red", parsed="blue"))
    photos = [encoded(scenery(number, (200, 100))) for number in range(6)]
    write_split(tmp_path, "location", [refspatial_row(n) | {"image": one} for n, one in enumerate(photos)])
    build(POINTING, plan=own_pipeline("red", parsed="blue"))
    told = [(request.prompt, [image.tobytes() for image in request.images]) for request in Planner.requests]
    assert len(told) == 4
    assert told[:2] == told[2:]


def test_a_plan_can_be_written_by_hand(tmp_path, build):
    write_lines(
        tmp_path / "plans.jsonl",
        [{"gate": POINTING, "id": "plan", "reply": json.dumps(REUSE | {"protocol": "region_mask"})}],
    )
    code, _, task = build(POINTING, "--planner=replay:plans.jsonl")
    assert code == 0
    assert task.protocol.name == "region_mask"


def test_a_fallback_that_could_have_been_tested_needs_its_judge(build):
    for options, plans in (([f"--painter={DOTTER}"], {}), ([f"--painter={DOTTER}"], {"plan": FALLBACK})):
        code, printed, task = build(WORDS, *options, **plans)
        assert code == 1
        assert task is None
        assert "cannot be tested without --judge" in printed
    code, printed, task = build(WORDS, plan=FALLBACK)
    assert code == 0
    assert task.protocol.name == "visible_evidence"
    assert "no drawing has tested it" in printed


def test_building_one_subset_keeps_the_others_and_a_failed_build_keeps_all(build):
    build(POINTING, plan=own_pipeline("magenta"))
    assert read_frozen(Path("protocols/refspatial.json"), "refspatial").content.tasks["placement"].protocol
    code, _, task = build(POINTING, "--replace", plan=REUSE | {"confidence": 0.1})
    assert code == 1
    assert task.protocol.name == "location_build"


def test_numbers_are_drawn_as_marks_only_where_something_is_counted(tmp_path, build):
    write_spatialgen(tmp_path, tasks=["prediction"])
    assert build("spatialgen/prediction")[2].route == "fallback"


def test_each_order_of_the_options_has_its_own_verdict_in_baselines_and_replays(tmp_path, build):
    build(WORDS)
    painter = {"interface": "picture", "model_arg": {"colour": "magenta", "radius": 20}}
    gate = "[sphere.size_only]\nidentical = true"
    assert accuracy(run(tmp_path, gate, DOTTER, update=True, judge=READER, **painter)[WORDS]) == 0
    (tmp_path / "data/size_only.parquet").hardlink_to(tmp_path / "size_only.parquet")
    recording = f"replay:{write_report(tmp_path, 'report', DOTTER, judge=READER, **painter) / 'samples.jsonl'}"
    orders = [order for line in read_lines(tmp_path / "report/samples.jsonl") for order in line["replies"]]
    assert [order["answer"] for order in orders if order["judge_reply"]] == ["left box"] * 12
    assert run(tmp_path, gate, recording, judge=recording)[WORDS].verdict == "pass"


def test_a_planner_is_shown_the_operators_in_a_fixed_order():
    names = list(LISTED_OPERATORS)
    assert names[:5] == ["paint", "close_gaps", "drop_specks", "either", "only_mark"]
    assert names[-4:] == ["trace", "nearest_anchor", "white_area", "tinted_or_grey"]


def test_a_subset_with_video_gets_no_protocol(command):
    assert "tabletop/video: unsupported (drawn answers do not" in command("build-protocol", "tabletop/video")[1]
