from pathlib import Path

import pytest

from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.failures import failure_text
from spatialtests.reporting.report import exit_code_for
from tests.support.layouts import sphere_row
from tests.support.releases import GATE, SIZE, TABLE, answers
from tests.support.reports import write_report

COMMENTED = """\
# Our gates.
[Sphere.Size-Only]  # the main one
Accuracy = "50%"  # from the paper

# About the slice.
[Sphere.Size-Only.where."viewpoint = EGO"]
accuracy = { min = 0.1 }

# The end.
"""
CALIBRATED = """\
# Our gates.
[Sphere.Size-Only]  # the main one
Accuracy = 0.69  # from the paper
max_drop = 0.14
max_proven_drop = 0
max_unparsed = 0.03
max_truncated = 0.03
max_refused = 0.03
min_samples = 198

# About the slice.
[Sphere.Size-Only.where."viewpoint = EGO"]
accuracy = { min = 0.65 }

# The end.
"""


def bounds(path="thresholds.toml"):
    return {(one.figure, one.kind): one.bound for one in load_thresholds(Path(path)).gates[GATE].thresholds}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_and_spelling_stay_and_a_second_time_changes_nothing(command, report, newline):
    report("run", answers(), COMMENTED)
    Path("thresholds.toml").write_text(COMMENTED, encoding="utf-8-sig", newline=newline)
    for _ in range(2):
        assert command("calibrate", "run")[0] == 0
        assert Path("thresholds.toml").read_bytes().decode() == CALIBRATED.replace("\n", newline)


def test_an_equal_model_passes_and_a_worse_or_a_partial_one_does_not(command, report, releases):
    command("calibrate", report("run", answers()))
    calibrated = Path("thresholds.toml").read_text()
    assert releases.accept(answers(), calibrated).verdict == "pass"
    cases = [answers(broken=12, fixed=8), answers(broken=40), answers(broken=22, fixed=8)]
    results = [releases.evaluate(replies, calibrated) for replies in cases] + [
        releases.evaluate(answers(), calibrated, limit=197)
    ]
    expected = [("pass", 0), ("fail", 1), ("fail", 1), ("measured", 5)]
    assert [(result.verdict, exit_code_for([result])) for result in results] == expected


@pytest.mark.parametrize(
    "written",
    [
        "[sphere]\nsize_only = {}",
        "[sphere]\nsize_only = { accuracy = 0.2 }",
        "sphere.size_only.accuracy = 0.2",
        "[sphere]\nsize_only.accuracy = 0.2\nsize_only.min_samples = 3",
        "[sphere.size_only]\naccuracy.min = 0.2",
        "[sphere.size_only.accuracy]\nmax_drop = 0.01",
        "[sphere.size_only]\nmax_drop = 0.01",
        "[sphere.size_only]\naccuracy = 0.95",
        "[defaults]\nmax_drop = 0.01\n[sphere.size_only]",
        '[sphere.size_only]\n[settings]\ninconclusive = "warn"\n[sphere.size_only.settings]\nmax_new_tokens = 9',
        "settings = { limit = 500 }\n[sphere.size_only]",
    ],
)
def test_however_a_gate_is_written_it_gets_the_same_thresholds(command, report, written):
    report("run", answers())
    Path("thresholds.toml").write_text(written)
    assert command("calibrate", "run")[0] == 0
    budgets = {(share, "max"): 0.03 for share in ("unparsed", "truncated", "refused")}
    on_accuracy = {("accuracy", "min"): 0.69, ("accuracy", "max_drop"): 0.14, ("accuracy", "max_proven_drop"): 0}
    assert bounds() == {**on_accuracy, ("samples", "min"): SIZE, **budgets}
    assert load_thresholds(Path("thresholds.toml")).settings.inconclusive == "block"


CALIBRATED_WITHOUT_ALARMS = """\
[settings]
inconclusive = "block"

[sphere.size_only]
accuracy = { min = 0.7, max_drop = 0.1 }
max_unparsed = 0.02
max_truncated = 0.02
max_refused = 0.02
min_samples = 198
"""


def test_a_file_from_before_the_alarm_says_how_to_recalibrate_and_then_passes_an_equal_model(command, report, releases):
    equal = answers(broken=34, fixed=24)
    releases.accept(answers())
    blocked = releases.evaluate(equal, CALIBRATED_WITHOUT_ALARMS)
    assert exit_code_for([blocked]) == 1
    assert "spatialtests calibrate" in failure_text(blocked)
    assert command("calibrate", report("run", answers(), CALIBRATED_WITHOUT_ALARMS))[0] == 0
    assert bounds()["accuracy", "min"] == 0.69
    assert bounds()["unparsed", "max"] == 0.03
    assert releases.evaluate(equal, Path("thresholds.toml").read_text()).verdict == "pass"


@pytest.mark.parametrize(
    "written",
    [
        "[sphere.size_only]\nmax_drop = 0.2\n[sphere.distance_only]",
        "[sphere]\nsize_only = { max_drop = 0.2 }\ndistance_only = {}",
        "sphere = { size_only = { max_drop = 0.2 }, distance_only = {} }",
        "sphere.size_only.max_drop = 0.2\nsphere.distance_only.min_samples = 1",
    ],
)
def test_the_margin_goes_to_the_pool_and_a_subset_keeps_only_one_of_its_own(command, releases, written):
    releases.write_rows([sphere_row(number, photo=1000 + number) for number in range(SIZE)], "distance_only")
    Path("thresholds.toml").write_text("[sphere.size_only]\n[sphere.distance_only]\nmin_samples = 1")
    model = releases.recording(answers(), (GATE, "sphere/distance_only"))
    run = write_report(releases.folder, "run", model)
    Path("thresholds.toml").write_text(written)
    assert command("calibrate", run)[0] == 0
    gates = load_thresholds(Path("thresholds.toml")).gates
    with_budgets = [name for name, gate in gates.items() if any(one.figure == "unparsed" for one in gate.thresholds)]
    assert with_budgets == ["sphere/pooled"]
    margins = {name: [one.bound for one in gate.thresholds if one.kind == "max_drop"] for name, gate in gates.items()}
    assert margins == {GATE: [0.2], "sphere/distance_only": [], "sphere/pooled": [0.11]}
    assert all(any(one.kind == "max_proven_drop" for one in gate.thresholds) for gate in gates.values())


def test_stricter_thresholds_that_the_run_clears_are_not_loosened(command, report):
    command("calibrate", report("run", answers(), "[defaults]\nmax_refused = 0\n" + TABLE + "accuracy = 0.8"))
    assert bounds()["accuracy", "min"] == 0.8
    assert bounds()["refused", "max"] == 0


def test_margins_widen_with_shared_photos_more_gates_and_more_flips(command, report, releases):
    def margin(thresholds=TABLE, *options):
        report("run", answers())
        Path("thresholds.toml").write_text(thresholds)
        command("calibrate", "run", *options)
        return bounds()["accuracy", "max_drop"]

    plain = margin()
    assert margin(TABLE, "--flip-rate=1%") < plain < margin("[defaults]\nmax_drop = 0.1\n[blink.jigsaw]\n" + TABLE)
    releases.write_rows([sphere_row(number, photo=1 + number // 4) for number in range(SIZE)])
    assert margin() > 2 * plain


def test_a_run_that_failed_lowers_the_bar_only_if_told_to(command, report):
    code, printed = command("calibrate", report("run", answers(), TABLE + "accuracy = 0.9"))
    assert code == 4
    assert "pass --accept-failed" in printed
    assert bounds() == {("accuracy", "min"): 0.9}
    code, printed = command("calibrate", "run", "--accept-failed")
    assert code == 0
    assert "accuracy >= 0.69 (was 0.9)" in printed


def test_a_partial_or_weak_run_is_pointed_out(command, report):
    _, printed = command("calibrate", report("run", answers(110), limit=50))
    assert "the run is partial: 50 of 198" in printed
    assert "no better than guessing on sphere/size_only" in command("calibrate", report("run", answers(105)))[1]


@pytest.mark.parametrize(
    ("replies", "options", "problem"),
    [
        ([None, *answers()[1:]], {}, "has no score for sphere/size_only"),
        (answers(), {"limit": 3}, "can decide no margin"),
    ],
)
def test_a_run_that_cannot_set_thresholds_changes_nothing(command, report, replies, options, problem):
    code, printed = command("calibrate", report("run", replies, **options))
    assert code == 4
    assert problem in printed
    assert Path("thresholds.toml").read_text() == TABLE
