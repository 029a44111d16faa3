"""Exit 0 needs a threshold that a blind, mute or broken model would miss."""

import json

import pytest

from tests.support import lab
from tests.support.layouts import blink_row, write_blink, write_lines
from tests.support.scenes import answer_to, as_reply

GATE = "lab/sides"


@pytest.mark.parametrize("manner", ["thinking", "refusing"])
def test_a_budget_alone_passes_no_model_whose_replies_are_lost_in_another_way(gate, project, manner):
    result = gate(keys="max_unparsed = 0.05\nmin_samples = 100", manner=manner)
    assert result.ret == 5
    assert project.verdicts == {GATE: "measured"}
    result.stdout.fnmatch_lines(["*run `spatialtests calibrate`*"])


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("accuracy = 0.5", "guessing scores 0.500"),
        ("accuracy = { max = 1 }", "a model that answers nothing would meet it"),
        ("order_agreement = 0.9", "a model can get a good order_agreement without the skill"),
        ('[lab.sides.where."site=night"]\naccuracy = 0.4', "guessing scores 0.500"),
    ],
)
def test_a_floor_that_takes_no_skill_cannot_pass_a_gate(gate, keys, reason):
    result = gate(keys=keys)
    assert result.ret == 5
    result.stdout.fnmatch_lines([f"lab/sides is only measured. * cannot pass it: {reason}."])


def test_a_floor_at_chance_can_still_fail_a_gate_and_one_above_it_can_pass(gate):
    assert gate(keys="accuracy = 0.5", wrong=60).ret == 1
    assert gate(keys="accuracy = 0.51").ret == 0


def test_always_giving_the_commonest_truth_does_not_pass_a_floor(project):
    project.blink("jigsaw", "AAAB" * 5)
    project.thresholds("[blink.jigsaw]\naccuracy = 0.7")
    result = project.run_here(reply="A")
    assert result.ret == 1
    result.stdout.fnmatch_lines(['*accuracy meets its threshold, but the model answered "A" to nearly everything*'])


def test_a_gate_that_was_met_without_skill_blocks_beside_one_that_passes(project):
    project.blink("jigsaw", "AAAB" * 5)
    project.blink("counting", "AAAA")
    project.thresholds("[blink.jigsaw]\naccuracy = 0.7\n[blink.counting]\naccuracy = 0.7")
    assert project.run_here(reply="A").ret == 1
    assert project.verdicts == {"blink/jigsaw": "fail", "blink/counting": "pass"}


@pytest.mark.parametrize(
    ("truths", "replies", "code"),
    [
        ("A" * 82 + "B" * 18, "A" * 70 + "B" * 15 + "A" * 15, 1),
        ("A" * 95 + "B" * 5, "A" * 100, 1),
        ("A" * 82 + "B" * 18, "A" * 78 + "B" * 18 + "A" * 4, 0),
        ("A" * 95 + "B" * 5, "A" * 95 + "B" * 5, 0),
    ],
    ids=["favours A", "always A", "looks", "perfect"],
)
def test_skewed_truths_pass_only_a_model_whose_answers_follow_them(project, truths, replies, code):
    project.blink("jigsaw", truths)
    project.thresholds("[blink.jigsaw]\naccuracy = 0.7")
    lines = [{"gate": "blink/jigsaw", "id": f"jigsaw_{number}", "reply": one} for number, one in enumerate(replies)]
    assert project.run_here(f"--model=replay:{write_lines(project.path / 'replies.jsonl', lines)}").ret == code


@pytest.mark.parametrize(
    "keys", ["max_drop = 1", "max_unparsed = 1", 'max_refused = "1"', "accuracy = { max_proven_drop = 1 }"]
)
def test_a_bare_1_for_what_may_be_lost_is_ambiguous(gate, keys):
    result = gate(keys=keys)
    assert result.ret == 4
    result.stderr.fnmatch_lines(['*thresholds.toml, ?lab.sides?, *: 1 is ambiguous*0.01 or "1%"*'])


@pytest.mark.parametrize("keys", ['max_drop = "100%"', "max_drop = 0.95", "max_changed = 100", "max_proven_drop = 0"])
def test_a_bound_that_a_mute_model_would_meet_and_an_alarm_pass_nothing(gate, keys):
    assert gate("--snapshot-update", keys="", wrong=20).ret == 0
    assert gate(keys=keys, wrong=20).ret == 5


def test_a_wide_margin_does_not_pass_a_model_that_fell_to_guessing(gate):
    assert gate("--snapshot-update", keys="max_drop = 0.7").ret == 0
    assert gate(wrong=20).ret == 0
    assert gate(wrong=50).ret == 5


def test_every_reply_that_hit_the_cap_counts_as_truncated(gate, project):
    result = gate(keys="accuracy = 0.9\nmax_truncated = 0", manner="endless")
    assert result.ret == 1
    assert project.accuracy(GATE) == 1
    result.stdout.fnmatch_lines(["lab/sides: truncated 1.000 is above the maximum of 0.000"])


def scattered():
    places = [(x, y) for x in range(-4, 6) for y in range(-4, 6)]
    colours = ("red", "green", "blue", "yellow", "purple")
    names = [f"{colour} {size} rubber thing" for colour in colours for size in ("small", "large")]
    objects = [
        {"name": names[(3 * x + y) % 10], "location": [x, y, 0.5], "size_params": {"size": 1}} for x, y in places
    ]
    return json.dumps({"objects": objects})


@pytest.mark.parametrize(
    ("metric", "scattering", "code"),
    [("pixel_distance", True, 1), ("pixel_distance", False, 0), ("paired_distance", True, 5)],
)
def test_scattering_objects_passes_no_distance(project, metric, scattering, code):
    from spatialtests.benchmarks.definition import Source
    from spatialtests.benchmarks.registry import all_benchmarks

    samples = all_benchmarks()["tabletop"].load("reconstruction", Source()).samples[:3]
    replies = {one.id: scattered() if scattering else as_reply(answer_to(one.truth)) for one in samples}
    lines = [{"gate": "tabletop/reconstruction", "id": name, "reply": reply} for name, reply in replies.items()]
    project.thresholds(f"[tabletop.reconstruction]\n{metric} = {{ max = 0.1 }}")
    model = f"--model=replay:{write_lines(project.path / 'scenes.jsonl', lines)}"
    assert project.run_here(model, "--limit=3").ret == code


@pytest.mark.parametrize(
    ("keys", "arguments", "code"),
    [
        ("", [], 3),
        ("", ["--limit=100"], 3),
        ("min_samples = 16", [], 3),
        ("min_samples = 15", [], 0),
        ("", ["--limit=15"], 0),
    ],
)
def test_data_that_was_cut_short_is_an_error_unless_the_user_says_so(project, keys, arguments, code):
    project.blink("jigsaw", "A" * 15)
    project.thresholds(f"[blink.jigsaw]\naccuracy = 0.9\n{keys}", few_rows=False)
    result = project.run_here(*arguments)
    assert result.ret == code
    assert bool(project.loads) == (code == 0)
    result.stdout.fnmatch_lines(["*has 15 rows, and 150 were published*" if code else "*partial: 15 of 150"])


def test_overall_and_pools_take_a_short_subset_only_as_its_own_gate_does(project):
    for subset in ("jigsaw", "counting"):
        write_blink(project.path / "data", subset, [blink_row(f"{subset}_{number}") for number in range(4)])
    tables = "[blink.jigsaw]\nmin_samples = 4\n[blink.counting]\n{}\n[blink.pooled]\naccuracy = 0.9"
    project.thresholds(tables.format(""), few_rows=False)
    assert project.run_here("-k", "pooled").ret == 3
    project.thresholds(tables.format("min_samples = 4"), few_rows=False)
    assert project.run_here("-k", "pooled").ret == 0


def test_own_data_with_fewer_rows_than_its_baseline_is_an_error_for_any_gate(gate, project):
    assert gate("--snapshot-update", keys="accuracy = 0.9").ret == 0
    lab.write_rows(project.path, rows=10)
    result = gate()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*lab/sides has 10 rows, and its baseline has 100*"])
    assert gate("--snapshot-update").ret == 3
    assert gate("--snapshot-update", keys="accuracy = 0.9\nmin_samples = 10").ret == 0


def test_a_model_given_twice_is_refused(gate, project):
    result = gate("--model=python:tests.support.models:Scripted", keys="accuracy = 0.9")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*--model is given twice*"])
    assert gate(lab.MODEL).ret == 0


@pytest.mark.parametrize(("ids", "code"), [(["7", "007"], 3), (["a", "A"], 3), (["007"], 0)])
def test_a_recorded_reply_never_serves_another_sample(project, ids, code):
    write_blink(project.path / "data", "jigsaw", [blink_row(name) for name in ids])
    project.thresholds("[blink.jigsaw]\naccuracy = 0.9")
    line = {"gate": "blink/jigsaw", "id": ids[0].lstrip("0"), "reply": "A"}
    assert project.run_here(f"--model=replay:{write_lines(project.path / 'one.jsonl', [line])}").ret == code


def test_init_reasons_each_floor_from_chance_and_says_how_to_get_real_ones(project, command, monkeypatch):
    monkeypatch.chdir(project.path)
    assert "spatialtests calibrate spatialtests-report" in command("init")[1]
    project.run_here("--limit=12")
    for result in project.report["gates"].values():
        chance = result["chance"]["accuracy"]
        (floor,) = (check["bound"] for check in result["checks"] if check["figure"] == "accuracy")
        assert floor == pytest.approx(chance + 1.645 * (chance * (1 - chance) / 96) ** 0.5 + 0.005, abs=0.005)
