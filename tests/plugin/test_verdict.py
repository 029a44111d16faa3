"""Margins, alarms and pools, from `calibrate` to the exit code."""

import shlex
import tomllib

import pytest

from tests.support import blink_models, lab


@pytest.fixture
def here(command, project, monkeypatch):
    """Runs `spatialtests` in the project."""
    monkeypatch.chdir(project.path)
    return command


def test_doubt_blocks_and_says_what_would_settle_it(gate, project):
    assert gate("--snapshot-update", keys="max_drop = 0.05", wrong=10).ret == 0
    result = gate(first=8, wrong=18)
    assert result.ret == 1
    assert project.verdicts == {"lab/sides": "inconclusive"}
    assert project.junit == [("test_lab[sides]", "failure")]
    result.stdout.fnmatch_lines(
        [
            "lab/sides: inconclusive. accuracy is level, but a drop of up to 0.082 is not ruled out, and max_drop is "
            "0.050. About 131 more samples like these would settle it, or a max_drop of 0.082",
            "*`spatialtests calibrate spatialtests-report`*",
        ]
    )
    assert gate("--inconclusive=warn", first=8, wrong=18).ret == 0
    assert gate(keys="max_drop = 0.082", first=8, wrong=18).ret == 0


@pytest.mark.parametrize("workers", [0, 2])
def test_a_margin_that_no_replies_could_meet_is_refused_before_inference(project, workers):
    lab.write_rows(project.path, photos=4)
    lab.write_rows(project.path, "more")
    project.thresholds(lab.table("more", "accuracy = 0.9") + lab.table(keys="max_drop = 0.02"), few_rows=False)
    assert project.run_here(lab.MODEL, "--snapshot-update").ret == 0
    result = project.run("-n", workers)
    assert result.ret == 4
    assert not project.loads
    assert not (project.path / "spatialtests-report/report.json").exists()
    result.stderr.fnmatch_lines(
        ["*cannot be met on 4 photos*least workable margin is 0.762*max_proven_drop*calibrate*"]
    )


def test_the_alarm_fails_a_proven_drop_within_the_margin(gate, project):
    assert gate("--snapshot-update", keys="max_drop = 0.2\nmax_proven_drop = 0").ret == 0
    assert gate(wrong=3).ret == 0
    result = gate(wrong=4)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*got worse by 0.040, proven to be more than the max_proven_drop of 0 (p = 0.023, *"])
    assert gate(keys="max_drop = 0.2\nmax_proven_drop = 0.01", wrong=4).ret == 0


def test_a_failure_shows_three_samples_on_plain_lines_and_a_command_that_works(gate, project):
    assert gate("--snapshot-update", keys="accuracy = 0.9\nmax_drop = 0.1\nmax_proven_drop = 0").ret == 0
    lines = gate("--tb=short", "-rN", wrong=40).outlines
    assert sum(line.startswith("  sample ") for line in lines) == 3
    assert not [line for line in lines if "\\n" in line or ", 39" in line]
    (command,) = (line.partition("again: ")[2] for line in lines if line.startswith("Next: "))
    project.pytester.runpytest_inprocess(*shlex.split(command)[1:]).assert_outcomes(failed=1)


def test_calibrate_puts_the_alarm_on_each_declared_slice(gate, project, here):
    assert gate("--snapshot-update", keys="", first=80, wrong=100).ret == 0
    assert here("calibrate", "spatialtests-report")[0] == 0
    result = gate(wrong=12)  # It mends more by day than it breaks by night.
    assert result.ret == 1
    result.stdout.fnmatch_lines(["lab/sides where site=night: accuracy got worse by 0.600, proven *"])
    assert gate().ret == 0


def test_pools_take_their_members_baselines_and_can_run_alone(gate, project, here):
    lab.write_rows(project.path, "more", rows=50)
    project.blink("jigsaw", "AB" * 20)
    other = "settings = { model_arg = { wrong = 0 } }\n"
    project.thresholds(
        lab.table() + lab.table("more") + '[lab."sides@other"]\n' + other + lab.table().replace("lab.", "shop."),
        few_rows=False,
    )
    assert gate("--snapshot-update").ret == 0
    assert here("calibrate", "spatialtests-report")[0] == 0
    written = tomllib.loads((project.path / "thresholds.toml").read_text())
    with_margins = [
        f"{name}/{label}" for name in written for label in written[name] if "max_drop" in written[name][label]
    ]
    assert with_margins == ["lab/pooled", "shop/sides", "suite/pooled"]

    assert project.run(lab.MODEL, "-n", 2, "-m", "pooled", wrong=2).ret == 0
    gates = project.report["gates"]
    assert [(name, one["n"]) for name, one in gates.items()] == [("lab/pooled", 150), ("suite/pooled", 250)]
    assert project.accuracy("lab/pooled") == pytest.approx((0.98 + 0.96) / 2)
    assert project.accuracy("suite/pooled") == pytest.approx((0.97 + 0.98) / 2)
    assert here("compare", "spatialtests-report", "spatialtests-report")[0] == 0
    assert gate("-k", "suite", wrong=15).ret == 1


def test_real_releases_on_blink(project, real_data, here):
    """The last model breaks 128 answers, evenly over the subsets, and fixes none."""
    models = blink_models.published_results(real_data)
    right = [(subset, row) for subset, marks in models["GPT4o"].items() for row, mark in enumerate(marks) if mark]
    broken = {right[number * len(right) // 128] for number in range(128)}
    models["worse"] = {
        subset: [mark and (subset, row) not in broken for row, mark in enumerate(marks)]
        for subset, marks in models["GPT4o"].items()
    }
    blink_models.write_stand_ins(project.path / "data")

    def gated(model, *arguments):
        spec = blink_models.recording(project.path / "replies.jsonl", models[model])
        return project.run_here(f"--model={spec}", f"--report={model}", *arguments).ret

    for baseline, codes in (("GPT4V", {"GPT4Turbo": 0, "GPT4o": 0}), ("GPT4o", {"GPT4V": 1, "worse": 1})):
        project.thresholds(blink_models.EVERY_SUBSET, few_rows=False)
        assert gated(baseline, "--snapshot-update") == 0
        assert here("calibrate", baseline)[0] == 0
        assert {model: gated(model) for model in codes} == codes
        assert {model: here("compare", baseline, model)[0] for model in codes} == codes
