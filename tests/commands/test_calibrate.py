import tomllib
from pathlib import Path

import pytest

from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.report import exit_code_for
from tests.support.layouts import sphere_row
from tests.support.releases import GATE, SIZE, TABLE, answers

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
Accuracy = { min = 0.7, max_drop = 0.1 }  # from the paper
max_unparsed = 0.02
max_truncated = 0.02
max_refused = 0.02
min_samples = 198

# About the slice.
[Sphere.Size-Only.where."viewpoint = EGO"]
accuracy = { min = 0.65 }

# The end.

[settings]
inconclusive = "block"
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


def test_an_equal_model_passes_and_a_worse_an_undecided_or_a_partial_one_does_not(command, report, releases):
    command("calibrate", report("run", answers()))
    calibrated = Path("thresholds.toml").read_text()
    assert releases.accept(answers(), calibrated).verdict == "pass"
    cases = [answers(broken=12, fixed=8), answers(broken=40), answers(broken=22, fixed=8)]
    results = [releases.judge(replies, calibrated) for replies in cases] + [
        releases.judge(answers(), calibrated, limit=197)
    ]
    expected = [("pass", 0), ("fail", 1), ("inconclusive", 1), ("fail", 1)]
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
    budgets = {(share, "max"): 0.02 for share in ("unparsed", "truncated", "refused")}
    assert bounds() == {("accuracy", "min"): 0.7, ("accuracy", "max_drop"): 0.1, ("samples", "min"): SIZE, **budgets}
    assert tomllib.loads(Path("thresholds.toml").read_text())["settings"]["inconclusive"] == "block"


def test_stricter_thresholds_that_the_run_clears_are_not_loosened(command, report):
    command("calibrate", report("run", answers(), "[defaults]\nmax_refused = 0\n" + TABLE + "accuracy = 0.8"))
    assert (bounds()["accuracy", "min"], bounds()["refused", "max"]) == (0.8, 0)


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
    assert (code, "pass --accept-failed" in printed, bounds()) == (4, True, {("accuracy", "min"): 0.9})
    code, printed = command("calibrate", "run", "--accept-failed")
    assert (code, "accuracy >= 0.7 (was 0.9)" in printed) == (0, True)


def test_a_partial_or_weak_run_is_pointed_out(command, report):
    _, printed = command("calibrate", report("run", answers(110), limit=50))
    assert "the run is partial: 50 of 198" in printed
    assert "no higher than chance, 0.50" in printed


@pytest.mark.parametrize(
    ("replies", "options", "problem"),
    [
        ([None, *answers()[1:]], {}, "has no score for sphere/size_only"),
        (answers(), {"limit": 3}, "can decide no margin"),
    ],
)
def test_a_run_that_cannot_set_thresholds_changes_nothing(command, report, replies, options, problem):
    code, printed = command("calibrate", report("run", replies, **options))
    assert (code, problem in printed, Path("thresholds.toml").read_text()) == (4, True, TABLE)
