"""`exclude` and `waive` show in every report, and let nothing else through."""

from datetime import UTC, datetime, timedelta

import pytest

from spatialtests.cli import main
from spatialtests.core.errors import UsageError
from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.report import exit_code_for
from tests.support import lab
from tests.support.layouts import sphere_row, write_lines
from tests.support.releases import GATE, SIZE, TABLE, answers

OTHER = "sphere/distance_only"

REPORTS = ("junit.xml", *(f"spatialtests-report/{name}" for name in ("report.html", "summary.md", "report.json")))


def waiver(days=1):
    return f'waive = {{ until = {datetime.now(UTC).date() + timedelta(days)}, reason = "ROB-123" }}\n'


def every_report(project, result):
    return [result.stdout.str(), *((project.path / name).read_text() for name in REPORTS)]


@pytest.fixture
def both(releases):
    """Evaluates two subsets of a built-in benchmark, of which the baseline has 160 of 198 right."""
    releases.write_rows([sphere_row(number, photo=1000 + number) for number in range(SIZE)], "distance_only")
    path = releases.folder / "thresholds.toml"

    def evaluate(size_only, distance_only, thresholds, *, update=False, **options):
        replies = {GATE: size_only, OTHER: distance_only}
        lines = [{"gate": gate, "id": row, "reply": one} for gate in replies for row, one in enumerate(replies[gate])]
        path.write_text(thresholds)
        model = f"replay:{write_lines(releases.folder / 'both.jsonl', lines)}"
        places = {"data": {"sphere": releases.folder / "data"}, "answers": releases.folder / "cache"}
        return run_gates(load_thresholds(path, {"model": model, **places, **options}), update_baseline=update)

    evaluate(answers(), answers(), f"{TABLE}[sphere.distance_only]\nmin_samples = {SIZE}", update=True)
    return evaluate


def pooled(keys="", pool_keys=""):
    subsets = f"{TABLE}max_proven_drop = 0\n{keys}\n[sphere.distance_only]\naccuracy = 0.6\nmin_samples = {SIZE}\n"
    return f"{subsets}[sphere.pooled]\naccuracy = 0.7\nmax_drop = 0.1\n{pool_keys}\n[suite.pooled]\nmax_drop = 0.1"


def test_a_waiver_holds_through_its_last_day_and_no_longer(gate, project):
    lab.write_rows(project.path, "more")

    def run(days, *arguments):
        project.thresholds(lab.table(keys=f"accuracy = 0.9\n{waiver(days)}") + lab.table("more", "accuracy = 0.7"))
        return gate(*arguments, wrong=20)

    result = run(0)
    assert result.ret == 0
    assert project.verdicts == {"lab/sides": "waived", "lab/more": "pass"}
    assert project.junit == [("test_lab[more]", "passed"), ("test_lab[sides]", "skipped")]
    assert all("ROB-123" in text for text in every_report(project, result))
    assert run(0, "-k", "sides").ret == 5
    result = run(-1)
    assert result.ret == 1
    assert project.verdicts["lab/sides"] == "fail"
    result.stdout.fnmatch_lines(["WAIVER ENDED: lab/sides was waived until *: ROB-123"])


def test_an_error_is_never_waived(releases):
    assert releases.evaluate([None, *answers()[1:]], f"{TABLE}accuracy = 0.6\n{waiver()}").verdict == "error"


@pytest.mark.parametrize("early_stop", [False, True])
@pytest.mark.parametrize(("also_broken", "pools", "code"), [(0, "waived", 0), (22, "fail", 1)])
def test_a_waiver_reaches_the_pools_but_waters_down_no_other_drop(both, also_broken, pools, code, early_stop):
    """22 of 198 miss the margin of 0.1. Averaged with a subset that is taken as level, they would meet it."""
    results = both(answers(broken=150), answers(broken=also_broken), pooled(waiver()), early_stop=early_stop)
    verdicts = {name: result.verdict for name, result in results.items()}
    assert verdicts == {GATE: "waived", OTHER: "pass", "sphere/pooled": pools, "suite/pooled": pools}
    assert exit_code_for(results.values()) == code


def test_a_pools_waiver_does_not_cover_its_gates(both):
    results = both(answers(broken=150), answers(), pooled(pool_keys=waiver()))
    assert [result.verdict for result in results.values()] == ["fail", "pass", "waived", "waived"]


def test_a_waived_failure_does_not_become_the_baseline(both, releases):
    before = releases.snapshot.read_text()
    results = both(answers(broken=150), answers(fixed=1), pooled(waiver()), update=True)
    assert releases.snapshot.read_text().strip() == before.strip()
    assert results[OTHER].snapshot
    assert "The old baseline of sphere/size_only was kept" in results[GATE].warnings[-1]


def test_calibrate_does_not_lower_the_bar_to_a_waived_failure(gate, project):
    gate(keys=f"accuracy = 0.9\n{waiver()}", wrong=20)
    before = (project.path / "thresholds.toml").read_text()
    assert main(["calibrate", "spatialtests-report"]) == 0
    assert (project.path / "thresholds.toml").read_text().strip() == before.strip()


@pytest.mark.parametrize("early_stop", [False, True])
def test_an_excluded_sample_is_not_asked_and_leaves_the_baseline_and_the_pools(both, early_stop):
    keys = f'identical = true\nmin_samples = {SIZE}\nexclude = {{ 0 = "mislabelled", "1" = "blurred" }}'
    results = both([None, "right", *answers()[2:]], answers(), pooled(keys), early_stop=early_stop)
    assert {result.verdict for result in results.values()} == {"pass"}
    assert results[GATE].n == results[GATE].baseline.n == results[GATE].total == SIZE - 2
    assert results["suite/pooled"].excluded == {f"{GATE}/0": "mislabelled", f"{GATE}/1": "blurred"}


def test_overall_and_its_subsets_share_their_exclusions_and_every_report_shows_them(gate, project):
    lab.write_rows(project.path, "more", rows=101)
    overall = '[lab.overall]\naccuracy = 1.0\nexclude = { "more/0" = "glare", "100" = "a copy" }'
    project.thresholds(lab.table(keys='exclude = { "0" = "cropped" }') + lab.table("more") + overall, few_rows=False)
    result = gate(wrong=1)
    assert result.ret == 0
    gates = project.report["gates"]
    assert gates["lab/overall"]["excluded"] == {"sides/0": "cropped", "more/0": "glare", "more/100": "a copy"}
    assert gates["lab/more"]["excluded"] == {"0": "glare", "100": "a copy"}
    assert all(reason in text for reason in ("cropped", "glare") for text in every_report(project, result))
    project.thresholds(lab.table() + lab.table("more") + overall.replace("more/0", "0"), few_rows=False)
    refused = gate()
    assert refused.ret == 4
    refused.stderr.fnmatch_lines(['*both have the id "0"*"sides/0"*'])


def test_compare_applies_todays_exclusions_and_no_others(gate, project):
    gate("--report=old", keys="")
    gate("--report=new", wrong=1)
    gate("--report=narrow", keys='exclude = { "0" = "glare" }', wrong=1)
    for keys, new, code in [('exclude = { "0" = "glare" }', "new", 0), ("", "new", 1), ("", "narrow", 3)]:
        project.thresholds(lab.table(keys=f"identical = true\n{keys}"), few_rows=False)
        assert main(["compare", "old", new]) == code


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ('exclude = { "1977" = "gone" }', 'no sample has the id "1977". Did you mean "197"'),
        ('exclude = ["7"]', "give each id its reason"),
        ('exclude = { "7" = "" }', "write the reason"),
        ('exclude = { a.png = "dark" }', "put it in quotes"),
        ('[sphere.pooled]\nexclude = { "7" = "dark" }', "a pool takes its gates as they are"),
        ('waive = { reason = "ROB-123" }', "needs its last day"),
        ('waive = { until = "01/03/2027", reason = "ROB-123" }', "its year first"),
        ('waive = { untill = 2027-03-01, reason = "ROB-123" }', "Did you mean 'until'"),
        (f"[defaults]\n{waiver()}", "waive cannot stand here"),
    ],
)
def test_mistakes(releases, keys, problem):
    with pytest.raises(UsageError, match=problem):
        releases.evaluate(answers(), TABLE + keys)
