"""A team's own benchmarks and tests, through pytest."""

import tomllib

import pytest

from spatialtests.cli import main
from tests.support.own import FIRST, FIXTURES, GUESSER, SEER, copy_example

OWN_TESTS = """
import pytest

def test_unrelated(snapshot):
    assert snapshot == 1

def test_says_a(model):
    assert model.ask("Which?") == "A"

def test_skipped(model):
    pytest.skip("not today")
"""
STORED = "# serializer version: 1\n# name: test_unrelated\n  1\n# ---\n"


@pytest.fixture
def with_own_tests(project):
    project.blink("counting", "AAAA")
    project.thresholds("[blink.counting]\naccuracy = 0.6")
    project.pytester.makepyfile(test_mine=OWN_TESTS)
    (project.pytester.mkdir("__snapshots__") / "test_mine.ambr").write_text(STORED)
    return project


def test_the_example_passes_a_model_that_looks_and_no_other(project):
    copy_example(project.path)
    assert project.run(f"--model={SEER}", "-n", "2", "--snapshot-update", "--strict-markers", "test_robot.py").ret == 0
    assert [project.accuracy(f"lab/{name}") for name in ("sides", "counts", "points")] == [1, 1, 1]
    assert project.report["tests"] == {"test_robot.py::test_both_balls_are_seen": "pass"}
    assert "data:image/jpeg" in (project.path / "spatialtests-report/report.html").read_text()
    for model, missed in ((GUESSER, "blank_gain 0.000"), (FIRST, "order_agreement 0.000")):
        result = project.run_here(f"--model={model}", "spatialtests/gates/test_lab.py::test_lab[sides]")
        assert result.ret == 1
        assert project.junit == [("test_lab[sides]", "failure")]
        assert f"lab/sides: {missed} is below the minimum" in result.stdout.str()
        assert project.report["gates"]["lab/sides"]["baseline"]["broke"]


def test_an_entry_point_adds_a_benchmark_and_a_broken_one_troubles_only_those_who_name_it(project):
    entries = tomllib.loads((FIXTURES / "dials/pyproject.toml").read_text())["project"]["entry-points"]
    ((group, names),) = entries.items()
    project.install("dials", group, {**names, "gauges": "gone:X", "blink": "dials:DIALS"})
    (project.path / "dials.py").write_text((FIXTURES / "dials/dials.py").read_text())
    project.thresholds("[dials.needle]\naccuracy = 0.25\norder_agreement = 1\n[dials.overall]")
    assert project.run("-m", "dials", reply="Up.").ret == 5  # It clears both floors, as any blind model would.
    assert project.verdicts == {"dials/needle": "measured", "dials/overall": "measured"}
    assert project.report["asked"] == 96
    project.thresholds("[gauges.all]")
    result = project.run()
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*gone:X cannot be imported*"])


@pytest.mark.parametrize(
    ("arguments", "script", "code", "outcome"),
    [
        (["-n", "2"], {"reply": "(A)"}, 1, "fail"),
        (["-n", "2"], {"raise_on": "Which?"}, 3, "error"),
        (["-n", "1", "--max-worker-restart=0"], {"die_on": "Which?"}, 3, "error"),
        (["-k", "says_a"], {}, 0, "pass"),
    ],
)
def test_own_tests_count_in_the_verdict(with_own_tests, arguments, script, code, outcome):
    assert with_own_tests.run("test_mine.py", *arguments, **script).ret == code
    assert with_own_tests.report["tests"]["test_mine.py::test_says_a"] == outcome
    assert with_own_tests.verdicts == ({} if "-k" in arguments else {"blink/counting": "pass"})
    assert main(["compare", "spatialtests-report", "spatialtests-report"]) == code


def test_own_tests_that_check_nothing_do_not_pass(with_own_tests):
    assert with_own_tests.run("test_mine.py", "-k", "skipped").ret == 5
    assert with_own_tests.run("test_mine.py::test_unrelated", "--snapshot-update").ret == 4
    assert with_own_tests.run("test_mine.py", "--snapshot-update").ret == 0
    assert (with_own_tests.path / "__snapshots__/test_mine.ambr").read_text() == STORED
    with_own_tests.pytester.makepyfile(test_x="import pytest\n@pytest.mark.xfail\ndef test(model): model.ask('Boom')")
    assert with_own_tests.run("test_x.py", raise_on="Boom").ret == 3
    with_own_tests.pytester.makepyfile(test_broken="import no_such_module")
    assert with_own_tests.run("test_broken.py").ret == with_own_tests.run("test_broken.py", "-n", "1").ret == 3


def test_without_a_model_they_are_skipped_and_another_plugins_fixture_is_left_alone(with_own_tests):
    pytester = with_own_tests.pytester
    pytester.runpytest_subprocess("test_mine.py").assert_outcomes(passed=1, skipped=2)
    pytester.makepyfile(
        theirs="import pytest\n@pytest.fixture\ndef model(): return 7", test_it="def test(model): assert model == 7"
    )
    pytester.runpytest_subprocess("-p", "theirs", "test_it.py").assert_outcomes(passed=1)


def test_all_workers_draw_the_same_fresh_scenes(project):
    project.thresholds(
        "[settings]\nlimit = 8\n[tabletop.position_easy]\naccuracy = 1\nmirror_agreement = 1\n[tabletop.counting_easy]"
    )
    result = project.run(f"--model={SEER}", "-n", "2", "--tabletop-seed=fresh")
    assert result.ret == 0
    assert project.report["asked"] == 24
    (revision,) = {
        one["data_revision"] for gate in project.report["gates"].values() for one in gate["provenance"].values()
    }
    result.stdout.fnmatch_lines([f"fresh seed: {revision.rpartition(' ')[2]}. *"])
