"""--early-stop gives the full run's verdict from fewer samples, whatever the workers and the cache."""

import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import TABLETOP
from spatialtests.cli import main
from tests.support.graded import GRADED, write_rows
from tests.support.layouts import write_lines

MODEL, EARLY = (f"--model={GRADED}", "--model-version=1"), "--early-stop"

SIZE = 300


@pytest.fixture
def gated(project):
    declared = {name: write_rows(project.path, name, SIZE) for name in ("near", "far")}

    def thresholds(near, far=None, *, with_baseline=False):
        if with_baseline:
            project.thresholds("".join(declared.values()), few_rows=False)
            assert project.run_here(*MODEL, "--snapshot-update").ret == 0
        second = "" if far is None else declared["far"] + far
        project.thresholds(f"{declared['near']}{near}\n{second}", few_rows=False)
        return project

    return thresholds


def sizes(project):
    return {name: gate["n"] for name, gate in project.report["gates"].items()}


def test_a_worse_model_is_blocked_early_and_the_other_gates_stay_unsettled(gated):
    project = gated("max_drop = 0.1", "max_truncated = 0.01", with_baseline=True)
    result = project.run_here(*MODEL, EARLY, "--model-arg=skill=0.3")
    assert result.ret == 1
    assert project.verdicts == {"lab/near": "fail", "lab/far": "unsettled"}
    assert sorted(outcome for _, outcome in project.junit) == ["failure", "skipped"]
    report = project.report
    assert report["early_stop"]["requests"] == sum(sizes(project).values()) == len(project.samples)
    assert report["early_stop"]["requests"] <= len(project.prompts) == report["asked"] < 0.3 * 2 * SIZE
    result.stdout.fnmatch_lines(
        ["lab/near (stopped: * of 300): accuracy is proven to miss `drop <= 0.1`*", "stopped early: * of 600 req*"]
    )
    accuracy = report["gates"]["lab/near"]["metrics"]["accuracy"]
    assert (accuracy["low"], accuracy["high"]) == (0, 1)
    assert " to 1.000" not in result.stdout.str()


def test_a_clearly_better_model_passes_a_calibrated_file_early_and_that_run_sets_no_thresholds(gated, capsys):
    project = gated("", "", with_baseline=True)
    assert main(["calibrate", "spatialtests-report"]) == 0
    assert project.run_here(*MODEL, EARLY, "--model-arg=skill=0.95").ret == 0
    assert project.verdicts["lab/pooled"] == "pass"
    assert len(project.prompts) < 0.7 * 2 * SIZE
    capsys.readouterr()
    assert main(["calibrate", "spatialtests-report"]) == 4
    assert "stopped early" in capsys.readouterr().err


def test_the_workers_and_the_cache_change_nothing(gated):
    project = gated("accuracy = 0.7", "accuracy = 0.85")

    def outcome(run, *options):
        assert run(*MODEL, EARLY, "--model-arg=skill=0.93", *options).ret == 0
        batches = {tuple(call["prompts"]) for call in project.calls}
        return (project.report["gates"], project.report["early_stop"], project.samples), batches

    alone, batches = outcome(project.run_here)
    assert sizes(project)["lab/near"] < sizes(project)["lab/far"] < SIZE, "a settled gate is asked no more"
    shared, more_batches = outcome(project.run, "-n", "2", "--answers=other")
    assert shared == alone
    assert batches <= more_batches
    project.run_here(*MODEL, "--model-arg=skill=0.93")
    assert outcome(project.run_here) == (alone, set())


@pytest.mark.parametrize(
    ("thresholds", "arguments", "code"),
    [
        ("accuracy = 0.6\nmax_truncated = 0.02", ("skill=0.95", "mute=0.05"), 1),
        ("accuracy = 0.6\nmin_samples = 301", ("skill=0.95",), 1),
        ("accuracy = { min = 0.95, confident = true }", ("skill=0.95",), 1),
        ("accuracy = 0.3", ("skill=0.95",), 5),
        ("max_unparsed = 0.5", ("skill=0.95",), 5),
        ("accuracy = 0.6", ("fail_on=odd",), 3),
    ],
)
def test_it_ends_as_the_full_run_does(gated, thresholds, arguments, code):
    project = gated(thresholds)
    assert project.run_here(*MODEL, EARLY, *(f"--model-arg={one}" for one in arguments)).ret == code


def test_one_changed_answer_is_found_and_none_takes_every_sample(gated):
    project = gated("identical = true", with_baseline=True)
    assert project.run_here(*MODEL, EARLY).ret == 0
    assert sizes(project) == {"lab/near": SIZE}
    assert not project.report["stopped_early"]
    assert project.run_here(*MODEL, EARLY, "--model-arg=skill=0.71").ret == 1


def test_a_constant_answer_does_not_pass_early_where_one_truth_is_common(project):
    project.blink("counting", "A" * 100 + "B" * 20)
    project.thresholds("[blink.counting]\naccuracy = 0.55")
    assert project.run_here(EARLY).ret == 1
    assert sizes(project) == {"blink/counting": 120}


def test_a_stopped_run_is_no_baseline(gated):
    project = gated("accuracy = 0.55\n[settings]\nearly_stop = true")
    refused = project.run_here(*MODEL, EARLY, "--snapshot-update")
    assert refused.ret == 4
    refused.stderr.fnmatch_lines(["*a run that stops early is no baseline*"])
    assert project.run_here(*MODEL, "--snapshot-update").ret == 0
    assert sizes(project) == {"lab/near": SIZE}


def test_unlimited_scenes_are_drawn_until_the_margin_is_met_and_a_cap_is_inconclusive(project):
    replies = project.path / "replies.jsonl"

    def run(scenes, *options):
        return project.run_here(f"--model=replay:{replies}", f"--tabletop-scenes={scenes}", *options).ret

    samples = TABLETOP.load("position_easy", Source(scenes=150)).samples
    write_lines(replies, [{"gate": "tabletop/position_easy", "id": one.id, "reply": one.truth} for one in samples])
    project.thresholds("[tabletop.position_easy]\nmax_drop = 0.05\nmax_proven_drop = 0", few_rows=False)
    assert run(150, "--snapshot-update") == 0
    assert run(150, EARLY) == 0
    assert sizes(project) == {"tabletop/position_easy": 101}
    assert run(150, EARLY, "--limit=90") == 1
    assert project.verdicts == {"tabletop/position_easy": "inconclusive"}
