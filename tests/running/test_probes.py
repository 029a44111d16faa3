import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import Question, Sample, score_sample
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.benchmarks.tabletop import PUZZLES, relations, staged_scenes
from spatialtests.core.errors import UsageError
from spatialtests.core.records import Reply
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.failures import failure_text
from spatialtests.running.probes import Mirror, OptionOrders
from tests.support.engine import WATCHER, accuracy, run
from tests.support.judges import LITERAL, ssr_row, write_ssrbench
from tests.support.layouts import blink_row, sphere_row, write_blink, write_sphere
from tests.support.own import FIRST, GUESSER, SEER
from tests.support.recorded_blink import options_in, real_rows
from tests.support.reports import write_report

GATE = "tabletop/position_easy"
ALL_THREE = """
[settings]
limit = 12
[tabletop.position_easy]
blank_gain = 0.2
order_agreement = 0.9
mirror_agreement = 0.9
"""


def tabletop(subset):
    return all_benchmarks()["tabletop"].load(subset, Source()).samples[:8]


@pytest.mark.parametrize(
    ("model", "values", "verdict"),
    [(SEER, [1, 1, 1], "pass"), (GUESSER, [0, 1, 0], "fail"), (FIRST, [0, 0, 0], "fail")],
)
def test_only_a_model_that_looks_passes(tmp_path, model, values, verdict):
    result = run(tmp_path, ALL_THREE, model)[GATE]
    assert [(check.value, check.passed) for check in result.checks[:3]] == [(value, value == 1) for value in values]
    assert result.verdict == verdict
    assert result.n == 12


def test_a_failure_shows_what_the_model_said_when_asked_again(tmp_path):
    text = failure_text(run(tmp_path, ALL_THREE, FIRST)[GATE])
    assert 'shown a blank, it replied "left"' in text
    assert 'with the options rotated, it replied "right"' in text


def test_nothing_more_is_asked_unless_it_is_wanted_and_equal_blanks_are_asked_once(tmp_path, watched):
    plain = run(tmp_path, "[tabletop.counting_easy]", WATCHER, limit=8)["tabletop/counting_easy"]
    assert list(plain.metrics) == ["accuracy"]
    assert len(watched) == 8
    watched.clear()
    results = run(tmp_path, "[tabletop.counting_easy]", WATCHER, limit=8, measure="blank,order", depth="dataset")
    assert list(results["tabletop/counting_easy"].metrics) == ["accuracy", "blank_gain"]
    (blank,) = (request for request in watched if request.images[0].getcolors(1))
    assert len(watched) == 9
    assert blank.images[0].size == watched[0].images[0].size
    assert np.ptp(blank.depth) == 0


def test_a_gain_can_be_negative_and_a_floor_that_blindness_clears_is_refused(tmp_path):
    lines = [
        {"gate": f"{GATE}{probe}", "id": one.id, "reply": one.truth if probe else "?"}
        for one in tabletop("position_easy")
        for probe in ("", "+blank")
    ]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
    text, model = "[tabletop.position_easy]\nblank_gain = {}", f"replay:{tmp_path / 'replies.jsonl'}"
    result = run(tmp_path, text.format(0.1), model, limit=8)[GATE]
    assert result.verdict == "fail"
    assert result.metrics["blank_gain"].value == -1
    assert run(tmp_path, text.format("{ min = 0, confident = true }"), GUESSER, limit=8)[GATE].verdict == "fail"
    with pytest.raises(UsageError, match="ignores the image gains 0"):
        run(tmp_path, text.format(0), model)
    assert "+mirror" in run(tmp_path, text.format(0.1), model, limit=8, measure="mirror")[GATE].error


def test_free_text_is_judged_on_blanks_too(tmp_path):
    write_ssrbench(tmp_path, [ssr_row(number) for number in range(3)])
    results = run(
        tmp_path, "[ssrbench.existence]\nblank_gain = 0.1", WATCHER, judge=LITERAL, model_arg={"reply": "cat"}
    )
    assert [accuracy(results["ssrbench/existence"], name) for name in ("accuracy", "blank_gain")] == [1, 0]


def test_a_drop_in_the_gain_is_judged_against_a_baseline_that_has_it(tmp_path):
    plain, gated = "[tabletop.position_easy]", "[tabletop.position_easy]\nblank_gain = { max_drop = 0.5 }"
    run(tmp_path, plain, SEER, limit=24, update=True)
    assert "made without measure=blank" in run(tmp_path, gated, SEER, limit=24)[GATE].error
    assert run(tmp_path, plain, SEER, limit=24, measure="blank")[GATE].baseline.drops.keys() == {"accuracy"}
    run(tmp_path, gated, SEER, limit=24, update=True)
    assert run(tmp_path, gated, SEER, limit=24)[GATE].verdict == "pass"
    check = run(tmp_path, gated, GUESSER, limit=24)[GATE].checks[0]
    assert check.decision == "fail"
    assert check.value == pytest.approx(1)
    assert run(tmp_path, plain, SEER, limit=24)[GATE].baseline.broke == []


def test_a_report_replays_compares_and_calibrates(tmp_path, command):
    text = ALL_THREE.replace("12", "32") + '[tabletop."position_easy@new"]\nsettings = { tabletop_seed = "fresh" }'
    (tmp_path / "thresholds.toml").write_text(text)
    good, bad = (write_report(tmp_path, name, model) for name, model in (("good", SEER), ("bad", GUESSER)))
    replayed = run(tmp_path, text, f"replay:{bad / 'samples.jsonl'}")[GATE]
    assert [check.value for check in replayed.checks[:3]] == [0, 1, 0]
    assert command("compare", good, good)[0] == 0
    assert command("compare", good, bad)[0] == 1
    assert command("calibrate", good)[0] == 0
    gates = load_thresholds(tmp_path / "thresholds.toml").gates
    assert next(one.bound for one in gates[GATE].thresholds if one.figure == "blank_gain") >= 0.2
    assert not gates[f"{GATE}@new"].needs_baseline


def test_overall_averages_the_subsets_that_a_metric_applies_to(tmp_path):
    text = "[tabletop.overall]\norder_agreement = 0.5\n[tabletop.size_hard]\n[tabletop.location]"
    results = run(tmp_path, text, WATCHER, limit=1, model_arg={"reply": "A"})
    assert len(results["tabletop/overall"].probes) == 10
    assert accuracy(results["tabletop/overall"], "order_agreement") == 0
    assert [list(results[f"tabletop/{name}"].probes) for name in ("size_hard", "location")] == [
        ["tabletop/size_hard+order"],
        [],
    ]


def test_the_first_option_fails_on_public_benchmarks(tmp_path):
    write_blink(tmp_path, "counting", [blink_row(str(number)) for number in range(4)])
    write_sphere(tmp_path, "size_only", [sphere_row(number) for number in range(4)])
    results = run(tmp_path, "[blink.counting]\norder_agreement = 0.5\n[sphere.size_only]\norder_agreement = 0.5", FIRST)
    assert accuracy(results["blink/counting"]) == 1
    assert [(one.verdict, len(one.probes)) for one in results.values()] == [("fail", 1), ("fail", 0)]


def test_an_option_about_the_others_stays_last():
    form = Choice(("cup", "cup holder", "None of the above"), lettered=True)
    question = Question("Is it a cup?\n(A) cup\n(B) cup holder\n(C) None of the above", (), form)
    (other,) = OptionOrders().apply(Sample("0", (question,), "A", "")).questions
    assert other.prompt == "Is it a cup?\n(A) cup holder\n(B) cup\n(C) None of the above"
    first = Question("(A) none of the cups (B) a (C) b", (), Choice(("none of the cups", "a", "b"), lettered=True))
    assert [one.form.read("A") for one in OptionOrders().apply(Sample("0", (first,), "A", "")).questions] == [
        "B",
        "C",
    ]
    assert [other.form.read(reply) for reply in ("A", "B", "C", "the cup holder", "?")] == ["B", "A", "C", "B", None]


@pytest.mark.parametrize("subset", [name for name in PUZZLES if "counting" not in name])
def test_every_rotation_puts_another_option_first(subset):
    for sample in tabletop(subset):
        options, others = sample.questions[0].form.options, OptionOrders().apply(sample).questions
        assert len({one.prompt for one in (*sample.questions, *others)}) == len(options)
        for question in others:
            places = [question.prompt.lower().rindex(option) for option in question.form.shown.options]
            assert places == sorted(places) or subset == "position_easy"


@pytest.mark.parametrize("subset", PUZZLES)
def test_the_mirrored_truth_is_that_of_the_mirrored_geometry(subset):
    for sample, staged in zip(tabletop(subset), islice(staged_scenes(subset, 0), 8), strict=True):
        scene, mirror = tuple(replace(solid, x=-solid.x) for solid in staged.scene), Mirror().apply(sample)
        form, side = mirror.questions[0].form, "left" if "left" in mirror.questions[0].form.question else "right"
        if subset == "counting_hard":
            expected = [relations.side(solid, scene[0]) for solid in scene[1:]].count(side)
        elif subset == "occlusion_hard":
            expected = relations.blocker(scene[0], scene[1:], seen_from=side).colour
        else:
            expected = staged.puzzle.solve(scene)
        assert expected == (
            form.options[form.answers.index(mirror.truth)] if isinstance(form, Choice) else mirror.truth
        )


def test_points_must_mirror():
    sample = tabletop("location")[1]
    mirror, (x, y) = Mirror().apply(sample), sample.truth.region.bounds.centre
    assert np.array_equal(mirror.questions[0].images[0].decode(), np.fliplr(sample.questions[0].images[0].decode()))
    assert np.array_equal(mirror.depth.load(), np.fliplr(sample.depth.load()))
    assert ("left" in sample.questions[0].prompt) == ("right" in mirror.questions[0].prompt)

    def agrees(*points):
        pairs = zip((sample, mirror), points, strict=True)
        return Mirror().compare(
            *(score_sample(one, [read_reply(Reply(str(at)), one.questions[0].form)]) for one, at in pairs)
        )

    assert agrees((x, y), (1 - x, y)) == agrees((0.1, 0.02), (0.88, 0.03)) == 1
    assert agrees((0.1, 0.02), (0.1, 0.02)) == agrees((0.5, 0.02), (0.5, 0.02)) == agrees((x, y), "?") == 0


def test_a_fresh_seed_is_new_each_time_and_touches_no_baseline(tmp_path):
    text = "[tabletop.position_easy]\naccuracy = 0.9"
    run(tmp_path, text, SEER, limit=4, update=True)
    stored = (tmp_path / "__snapshots__" / f"{GATE}.answers").read_bytes()
    one, other = (run(tmp_path, text, SEER, limit=4, tabletop_seed="Fresh", update=True)[GATE] for _ in range(2))
    assert one.provenance[GATE].data_digest != other.provenance[GATE].data_digest
    assert (tmp_path / "__snapshots__" / f"{GATE}.answers").read_bytes() == stored
    seed = one.provenance[GATE].data_revision.rpartition(" ")[2]
    again = run(tmp_path, text, SEER, limit=4, tabletop_seed=seed)[GATE]
    assert again.provenance[GATE].data_digest == one.provenance[GATE].data_digest
    with pytest.raises(UsageError, match="no baseline has the questions of a fresh seed"):
        run(tmp_path, f"{text}\nmax_drop = 0.1", SEER, tabletop_seed="fresh")


def test_real_prompts_can_be_reordered(real_data):
    rows = real_rows(real_data)
    assert len(rows) > 30
    for row in rows:
        question = Question(row["prompt"], (), Choice(tuple(options_in(row["prompt"])), lettered=True))
        assert question.prompt not in [
            one.prompt for one in OptionOrders().apply(Sample("0", (question,), "A", "")).questions
        ]
