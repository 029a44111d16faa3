"""Labels are corrected, and rows come and go, long after the baseline's model has gone."""

import json
import shutil

import pytest

from spatialtests.cli import main
from spatialtests.core.errors import UsageError
from tests.support import lab
from tests.support.graded import GRADED, write_rows
from tests.support.releases import SIZE, TABLE, answers

GATE = "lab/sides"


def edit_rows(project, change):
    path = project.path / "sides.csv"
    head, *rows = path.read_text().splitlines()
    path.write_text("\n".join([head, *change(rows)]))


def edit_thresholds(project, old, new):
    path = project.path / "thresholds.toml"
    path.write_text(path.read_text().replace(old, new))


def comparison(project):
    return project.report["gates"][GATE]["baseline"]


@pytest.fixture
def calibrated(gate, project):
    """The accepted model has rows 20 to 29 wrong. No reply is cached, so only its snapshot is left of it."""
    assert gate("--snapshot-update", keys="", first=20, wrong=30).ret == 0
    assert main(["calibrate", "spatialtests-report"]) == 0
    shutil.copytree("spatialtests-report", "accepted")


def test_a_corrected_label_counts_for_both_models(gate, project, calibrated, capsys):
    edit_rows(project, lambda rows: [row.replace("sides 20?,left", "sides 20?,right") for row in rows])
    result = gate(first=21, wrong=30)
    assert result.ret == 0
    assert comparison(project)["relabelled"] == {"20": {"before": "A", "now": "B"}}
    assert comparison(project)["metrics"]["accuracy"]["value"] == pytest.approx(0.91)
    assert comparison(project)["broke"] == ["20"]
    said = 'lab/sides: the label changed for 1 sample (20 from "A" to "B")'
    assert said in result.stdout.str()
    assert main(["compare", "accepted", "spatialtests-report"]) == 0
    compared = capsys.readouterr().out
    assert said in compared
    assert "1 broke; broke: 20" in compared


def test_scrambled_labels_do_not_let_a_model_that_guesses_pass(gate, project):
    assert gate("--snapshot-update", "--report=accepted", keys="max_drop = 0.3").ret == 0
    swapped = {"left": "right", "right": "left"}

    def scrambled(rows):
        cells = [row.split(",") for row in rows[:50]]
        return [*(",".join([*row[:3], swapped[row[3]], *row[4:]]) for row in cells), *rows[50:]]

    edit_rows(project, scrambled)
    guessing = {"first": 25, "wrong": 75}
    result = gate(**guessing)
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*the labels of lab/sides look scrambled*50 samples*of 100*"])
    assert gate("--early-stop", **guessing).ret == 3
    gate(keys="", **guessing)
    edit_thresholds(project, "[lab.sides]", "[lab.sides]\nmax_drop = 0.3")
    assert main(["compare", "accepted", "spatialtests-report"]) == 3


def test_any_number_of_labels_may_change_in_the_baselines_favour(gate, project):
    mended = (project.path / "sides.csv").read_text()
    edit_rows(project, lambda rows: [row.replace(",left,", ",right,") for row in rows[:80]] + rows[80:])
    assert gate("--snapshot-update", keys="max_drop = 0.3").ret == 0
    (project.path / "sides.csv").write_text(mended)
    assert gate().ret == 0


@pytest.mark.parametrize("declared", ["min_samples = 99", 'min_samples = 100\nexclude = { "50" = "blurred" }'])
def test_a_removed_row_is_an_error_until_the_file_says_so(gate, project, calibrated, declared):
    edit_rows(project, lambda rows: rows[:50] + rows[51:])
    result = gate()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*has 99 rows, and its baseline has 100*exclude*min_samples = 99 in ?lab.sides?."])
    edit_thresholds(project, "min_samples = 100", declared)
    assert gate().ret == 0
    assert comparison(project)["n"] == project.report["gates"][GATE]["n"] == 99
    assert main(["compare", "accepted", "spatialtests-report"]) == 0
    assert gate("--snapshot-update").ret == 0
    assert gate().ret == 0


def test_new_rows_cannot_help_a_model_over_its_floor(gate, project):
    assert gate("--snapshot-update", keys="accuracy = 0.85\nmax_drop = 0.4").ret == 0
    lab.write_rows(project.path, rows=200)
    result = gate(wrong=20)
    assert result.ret == 1
    assert project.accuracy(GATE) == pytest.approx(0.9)
    result.stdout.fnmatch_lines(
        [
            "lab/sides without the samples that the baseline lacks: accuracy 0.800 is below the minimum of 0.850",
            "lab/sides: cannot compare 100 samples (100, * They cannot help it pass. *--extend-baseline*",
        ]
    )
    assert comparison(project)["drops"]["accuracy"]["value"] == pytest.approx(0.2)
    assert ["change" in line for line in project.samples] == [True] * 100 + [False] * 100
    assert gate(first=100, wrong=200).ret == 1, "but they can fail it"


def test_one_command_asks_the_baselines_model_for_only_the_new_and_changed_rows(project):
    declared, model = write_rows(project.path, "near", 60), (f"--model={GRADED}", "--model-version=6")
    project.thresholds(f"{declared}max_drop = 0.2\n[lab.overall]\nmax_drop = 0.2", few_rows=False)
    assert project.run_here(*model, "--snapshot-update").ret == 0
    shutil.rmtree("cache"), shutil.rmtree("near")
    write_rows(project.path, "near", 62)
    rows = project.path / "near.jsonl"
    rows.write_text(rows.read_text().replace("near 7 odd", "near 7 uneven"))
    assert project.run_here(f"--model={GRADED}", "--model-arg=skill=0.9", "--early-stop").ret == 0
    before = project.report["gates"]["lab/near"]["baseline"]
    assert (before["uncompared"], before["altered"]) == (["7", "60", "61"], ["7"])

    for other in (["--model-version=7"], ["--model-arg=skill=0.9"], ["--max-new-tokens=9", "--changed=max_new_tokens"]):
        refused = project.run_here(*model, "--extend-baseline", *other)
        assert refused.ret == 4
        assert not project.loads
    assert project.run_here(*model, "--extend-baseline").ret == 0
    assert sorted(prompt.split()[2] for prompt in project.prompts) == ["60", "61", "7"]
    assert project.run_here(*model, "--snapshot-update", "--baseline=anew").ret == 0
    for name in ("lab/near.answers", "lab/overall.answers"):
        assert (project.path / "__snapshots__" / name).read_text() == (project.path / "anew" / name).read_text()


def test_a_gate_does_not_stop_if_its_pool_needs_all_of_its_samples_for_new_rows(gate, project):
    lab.write_rows(project.path, "more")
    project.thresholds(
        f"{lab.table(keys='accuracy = 0.6')}{lab.table('more')}[lab.pooled]\nmax_drop = 0.2", few_rows=False
    )
    assert gate("--snapshot-update", "--report=accepted").ret == 0
    lab.write_rows(project.path, "more", rows=110)
    result = gate("--early-stop")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["--early-stop saved nothing*"])
    assert project.report["gates"][GATE]["n"] == 100
    assert main(["compare", "accepted", "spatialtests-report"]) == 0


def test_a_file_without_ids_may_lose_a_row_in_the_middle(gate, project):
    path = project.path / "sides.csv"
    path.write_text("\n".join(line.partition(",")[2] for line in path.read_text().splitlines()))
    assert gate("--snapshot-update", keys="identical = true").ret == 0
    edit_rows(project, lambda rows: rows[:5] + rows[6:])
    assert gate(keys="identical = true\nmin_samples = 99").ret == 0
    assert (comparison(project)["n"], len(comparison(project)["removed"])) == (99, 1)


@pytest.mark.parametrize(
    ("kept", "keys", "options", "verdict"),
    [
        (slice(150), "min_samples = 100", {}, "error"),
        (slice(150), "min_samples = 150", {}, "pass"),
        (slice(48, None), "min_samples = 100", {}, "pass"),
        (slice(48, None), "", {"limit": 50}, "error"),
    ],
)
def test_neither_a_rough_count_nor_a_limit_lets_a_file_be_cut_short(releases, kept, keys, options, verdict):
    releases.accept(answers())
    releases.write_rows(releases.rows[kept])
    assert releases.evaluate(answers(), f"{TABLE}max_drop = 0.2\n{keys}", **options).verdict == verdict


def test_a_recording_extends_only_the_baseline_that_it_agrees_with(releases):
    releases.accept(answers(), limit=50)
    with pytest.raises(UsageError, match="has another reply to the sample"):
        releases.evaluate(answers(broken=SIZE), extend=True)
    result = releases.evaluate(answers(), TABLE + "accuracy = 0.99", extend=True)
    assert result.verdict == "fail"
    header = json.loads(releases.snapshot.read_text().partition("\n")[0])
    assert header["subsets"]["size_only"]["n"] == SIZE
    assert "forced" not in header
