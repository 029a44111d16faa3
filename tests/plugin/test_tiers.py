"""One file serves a quick check and the full run, each with thresholds that fit its size."""

import json

import pytest

from spatialtests.cli import main
from spatialtests.core.errors import UsageError
from spatialtests.gating.thresholds import load_thresholds
from tests.support import lab

TIERS = """\
[tiers.smoke]  # for pull requests
select = ["sides", "more"]
limit = 30
early_stop = true

[tiers.nightly]

"""

BUILT_IN = """
[blink.counting]
settings = { limit = 99 }
[blink."counting@short"]
[blink.jigsaw]
[blink.pooled]
[sphere.size_only]
"""


def text(project):
    return (project.path / "thresholds.toml").read_text()


@pytest.fixture
def accepted(gate, project):
    """The accepted model has rows 30 to 39 of 60 wrong."""
    subsets = ("sides", "more", "rest")
    for subset in subsets:
        lab.write_rows(project.path, subset, rows=60)
    project.thresholds(TIERS + "".join(map(lab.table, subsets)), few_rows=False)
    assert gate("--snapshot-update", "--report=accepted", first=30, wrong=40).ret == 0
    assert main(["calibrate", "accepted"]) == 0


def test_the_accepted_model_passes_both_tiers_and_a_worse_one_neither(gate, project, accepted):
    calibrated = text(project)
    assert "[tiers.nightly." not in calibrated
    assert main(["calibrate", "accepted"]) == 0
    assert text(project) == calibrated

    result = gate("--tier=smoke", first=30, wrong=40)
    assert result.ret == 0
    assert project.report["tier"] == "smoke"
    assert project.report["not_run"] == ["lab/rest"]
    assert project.report["early_stop"]["of"] == 60
    result.stdout.fnmatch_lines(["PASSED: *in the tier smoke*"])
    assert gate("--tier=nightly", "--report=night", first=30, wrong=40).ret == 0
    assert main(["compare", "accepted", "night", "--tier=smoke"]) == 0
    assert gate("--tier=smoke", wrong=40).ret == 1
    assert gate("--tier=nightly", wrong=40).ret == 1


def test_a_limit_on_a_calibrated_file_blocks_only_a_worse_model_and_lets_none_ship(gate, project, accepted):
    result = gate("--limit=3", first=30, wrong=40)
    assert result.ret == 5
    result.stdout.fnmatch_lines(["The limit is below the min_samples of *?tiers.smoke?*", "TOO FEW SAMPLES TO PASS*"])
    assert main(["compare", "accepted", "spatialtests-report"]) == 5
    assert gate("--limit=20", wrong=60).ret == 1
    whole_gate_that_passes = lab.table("tiny", "accuracy = 0.7")
    lab.write_rows(project.path, "tiny", rows=20)
    project.thresholds(text(project) + whole_gate_that_passes, few_rows=False)
    assert gate("--limit=20", "-k", "tiny or sides").ret == 5
    assert project.verdicts["lab/tiny"] == "pass"


@pytest.mark.parametrize("tier", [[], ["--tier=smoke"]])
def test_a_run_that_was_too_small_to_pass_does_not_widen_the_margins(gate, project, accepted, tier):
    calibrated = text(project)
    assert gate("--limit=20", *tier, first=30, wrong=40).ret == 5
    assert main(["calibrate", "spatialtests-report"]) == 4
    assert text(project) == calibrated
    assert main(["calibrate", "spatialtests-report", "--accept-failed"]) == 0
    assert "min_samples = 20" in text(project)


def test_a_new_tier_is_calibrated_from_its_own_first_run(gate, project, accepted):
    project.thresholds(f"{text(project)}\n[tiers.quick]\nlimit = 20", few_rows=False)
    assert gate("--tier=quick", first=30, wrong=40).ret == 5
    assert main(["calibrate", "spatialtests-report"]) == 0
    assert gate("--tier=quick", first=30, wrong=40).ret == 0


def test_a_tier_is_calibrated_on_the_very_samples_that_it_asks(gate, project):
    keys = 'exclude = { "0" = "glare", "1" = "glare", "2" = "glare" }\n[tiers.smoke]\nlimit = 40'
    gate("--report=whole", keys=keys, first=30, wrong=45)
    gate("--tier=smoke", "--report=smoke", first=30, wrong=45)
    assert main(["calibrate", "smoke"]) == 0
    from_its_own_run = text(project)
    assert "min_samples = 40" in from_its_own_run
    assert "min_samples = 100" not in from_its_own_run
    assert main(["calibrate", "whole", "--tier=smoke"]) == 0
    assert text(project) == from_its_own_run


@pytest.mark.parametrize("table", ["settings", "tiers.other"])
def test_calibrate_warns_of_a_tier_that_lets_an_inconclusive_verdict_through(gate, capsys, table):
    gate(keys=f'[tiers.smoke]\nlimit = 40\n[{table}]\ninconclusive = "warn"')
    capsys.readouterr()
    assert main(["calibrate", "spatialtests-report"]) == 0
    assert capsys.readouterr().out.count("still let an inconclusive verdict through") == (table != "settings")


def test_a_tier_that_asks_in_another_way_needs_a_run_of_its_own(gate, project, capsys):
    gate(keys="[tiers.short]\nmax_new_tokens = 8")
    assert main(["calibrate", "spatialtests-report"]) == 0
    assert "Not calibrated, since the run did not ask them as the tier does" in capsys.readouterr().out
    assert "[tiers.short." not in text(project)


@pytest.mark.parametrize(
    "tier",
    [
        "tiers = { smoke = { limit = 40 } }",
        "[tiers]\nsmoke = { limit = 40 }",
        "[tiers]\nsmoke.limit = 40",
        "[Tiers.Smoke]\nsettings = { limit = 40 }\n[Tiers.Smoke.lab.gone]\naccuracy = 0.5\n# Our own data.",
    ],
)
def test_however_a_tier_is_written_it_can_be_calibrated(gate, project, tier):
    gate(keys="")
    project.thresholds(f"{tier}\n{lab.table(keys='max_changed = 0.02')}", few_rows=False)
    assert main(["calibrate", "spatialtests-report"]) == 0
    (smoke,) = load_thresholds(project.path / "thresholds.toml", {"tier": "smoke"}).gates.values()
    bounds = {one.figure: one.bound for one in smoke.thresholds}
    assert bounds["samples"] == 40
    assert bounds["changed_share"] > 1 / 40
    assert text(project).count("# Our own data.") == tier.count("#")


@pytest.mark.parametrize(
    ("names", "asked"),
    [(["lab"], 179), (["lab/overall"], 179), (["lab", "--tier=two"], 119), (["lab/rest", "--tier=two"], None)],
)
def test_naming_gates_to_plan_or_rank_keeps_the_tier_and_the_exclusions(project, names, asked):
    for subset in ("sides", "more", "rest"):
        lab.write_rows(project.path, subset, rows=60)
    tables = lab.table(keys='exclude = { "7" = "glare" }') + lab.table("more") + lab.table("rest")
    project.thresholds(f'[tiers.two]\nselect = "not rest"\n{tables}', few_rows=False)
    model = lab.MODEL.removeprefix("--model=")
    twin = model.replace("tests.support.lab", "twin")
    project.pytester.makepyfile(twin="from tests.support.lab import Model")
    project.pytester.syspathinsert()
    code = 0 if asked else 4
    assert main(["plan", *names, lab.MODEL, "--json=plan.json"]) == code
    assert main(["rank", model, twin, "--gate", *names, "--answers=cache", "--json=rank.json"]) == code
    if asked:
        assert json.loads((project.path / "plan.json").read_text())["asked"] == asked
        assert json.loads((project.path / "rank.json").read_text())["ranking"][0]["photos"] == asked


def test_a_waiver_shows_although_a_block_elsewhere_stopped_the_run(gate, project, accepted):
    waiver = '[lab.more]\nwaive = { until = 2999-01-01, reason = "ROB-123" }'
    project.thresholds(text(project).replace("[lab.more]", waiver), few_rows=False)
    result = gate("--tier=smoke", wrong=60)
    assert project.verdicts["lab/more"] == "unsettled"
    result.stdout.fnmatch_lines(["lab/more is waived until 2999-01-01: ROB-123*"])


def test_extending_the_baseline_in_a_tier_is_refused_without_advice_to_delete_it(gate, project, accepted):
    lab.write_rows(project.path, rows=70)
    result = gate("--tier=smoke", "--extend-baseline", first=30, wrong=40)
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*Leave --limit and --tier out*"])
    assert "delete that file" not in result.stdout.str()


def load(tmp_path, keys, **options):
    (tmp_path / "thresholds.toml").write_text(f"[settings]\nlimit = 50\n[tiers.smoke]\n{keys}\n{BUILT_IN}")
    return load_thresholds(tmp_path / "thresholds.toml", options)


@pytest.mark.parametrize(
    ("select", "chosen"),
    [
        ('"blink"', "counting counting@short jigsaw pooled"),
        ('["blink/counting", "Size-Only"]', "counting size_only"),
        ('"blink.jigsaw, size"', "jigsaw size_only"),
        ('"blink and not (jigsaw or *@short)"', "counting"),
        ('"blink/pooled"', "counting jigsaw pooled"),
    ],
)
def test_select(tmp_path, select, chosen):
    gates = load(tmp_path, f"select = {select}", tier="smoke").gates
    assert " ".join(gate.label for gate in gates.values()) == chosen


def test_a_tier_overrides_the_settings_and_caps_a_gates_own_limit(tmp_path):
    def limits(**options):
        gates = load(tmp_path, "limit = 20", **options).gates
        return [gates[name].settings.limit for name in ("blink/jigsaw", "blink/counting")]

    assert limits() == [50, 99]
    assert limits(tier="smoke") == [20, 20]
    assert limits(tier="smoke", limit=10) == [10, 10]


@pytest.mark.parametrize(
    ("keys", "options", "problem"),
    [
        ("", {"tier": "smok"}, "Did you mean 'smoke'"),
        ('selct = "blink"', {}, "Did you mean 'select'"),
        ('select = "blink/jigsav"', {}, "Did you mean 'blink/jigsaw'"),
        ('select = "blink sphere"', {}, "cannot read"),
        ('select = "blink and sphere"', {}, "chooses no gate"),
        ("select = 3", {}, "names in quotes"),
        ("[tiers.smoke.blink.jigsav]", {}, "unknown gate 'blink/jigsav'"),
        ("[tiers.smoke.blink.jigsaw]\nacuracy = 0.5", {}, "Did you mean 'accuracy'"),
        ('exclude = { "7" = "dark" }', {}, "holds in every tier"),
    ],
)
def test_a_mistake_in_a_tier_shows_in_any_run(tmp_path, keys, options, problem):
    with pytest.raises(UsageError, match=problem):
        load(tmp_path, keys, **options)


def test_a_refused_run_sets_aside_its_own_tiers_report_and_no_other(gate, project):
    keys = 'accuracy = 0.9\n[tiers.smoke]\nlimit = 9\nreport = "smoke"'
    assert gate(keys=keys).ret == gate("--tier=smoke").ret == 0
    assert gate("--limit=none").ret == 4
    assert [(project.path / name / "report.json").exists() for name in ("spatialtests-report", "smoke")] == [
        False,
        True,
    ]
    assert gate("--tier=smoke", "--limit=none").ret == 4
    assert not (project.path / "smoke/report.json").exists()
