"""The gates behave like any other tests, and the plugin keeps out of other projects' way."""

import subprocess
import sys

import pytest

from spatialtests.cli import main
from tests.support.project import SCRIPTED

COUNTING = "spatialtests/gates/test_blink.py::test_blink[counting]"


@pytest.fixture
def gates(project):
    project.blink("counting", "AAAB")
    project.blink("jigsaw", "ABBB")
    project.blink("iq_test", "AAAA")
    project.thresholds("".join(f"[blink.{name}]\naccuracy = 0.6\n" for name in ("counting", "jigsaw", "iq_test")))
    return project


def test_collecting_needs_neither_data_nor_model_and_ids_do_not_move(project, monkeypatch):
    project.pytester.makeini("[pytest]\npython_functions = check_*\naddopts = --strict-markers")
    project.pytester.makepyfile(test_own="def check_own(): pass")
    project.thresholds('[blink.counting]\n[sphere."size_only@short"]\n[sphere.overall]')
    monkeypatch.chdir(project.pytester.mkdir("deeper"))
    result = project.run_here("--model=./absent", "--collect-only", "-q")
    assert result.ret == 0
    assert result.outlines[:4] == [
        COUNTING,
        "spatialtests/gates/test_sphere.py::test_sphere[size_only@short]",
        "spatialtests/gates/test_sphere.py::test_sphere[overall]",
        "",
    ]


@pytest.mark.parametrize(
    "selection", [["-k", "blink and counting"], [COUNTING], [COUNTING, "-n", "2"], ["-m", "blink", "-k", "counting"]]
)
def test_only_the_selected_gates_are_asked(gates, selection):
    assert gates.run(*selection).ret == 0
    assert gates.verdicts == {"blink/counting": "pass"}
    assert gates.report["not_run"] == ["blink/jigsaw", "blink/iq_test"]
    assert len(gates.prompts) == 4


def test_markers_select_gates(project):
    project.thresholds("[blink.counting]\n[sphere.size_only]\n[sphere.overall]")
    result = project.run_here("-m", "gate and sphere and not overall", "--collect-only", "-q")
    assert result.outlines[:2] == ["spatialtests/gates/test_sphere.py::test_sphere[size_only]", ""]


def test_x_stops_at_the_first_failure_and_lf_runs_what_has_not_passed(gates):
    assert gates.run_here("-x", "--model-version=1").ret == 1
    assert gates.verdicts == {"blink/counting": "pass", "blink/jigsaw": "fail"}
    gates.blink("jigsaw", "AAAB")
    assert gates.run_here("--lf", "--model-version=1").ret == 0
    assert gates.verdicts == {"blink/jigsaw": "pass", "blink/iq_test": "pass"}


@pytest.mark.parametrize(
    ("settings", "code"),
    [("[Settings]\nModel = '{}'", 1), ("settings = {{ model = '{}' }}", 1), ("[settings]\nmodel = '{}'\n[broken", 4)],
)
def test_a_bare_pytest_runs_the_gates_if_the_file_names_a_model(project, settings, code):
    project.pytester.makepyfile(test_own="def test_own(): pass")
    spec = SCRIPTED.removeprefix("--model=")
    project.thresholds(settings.format(spec) + "\n[tabletop.position_easy]\naccuracy = 0.9\nsettings.limit = 4")
    assert project.run_bare().ret == code


def test_gate_options_without_a_model_are_refused(gates):
    gates.pytester.makepyfile(test_own="def test_own(): pass")
    result = gates.run_bare("--limit=2")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*no model to gate*"])


def test_a_path_after_a_space_is_refused_before_its_conftest_runs(gates):
    (gates.pytester.mkdir("checkpoint") / "conftest.py").write_text("open('ran', 'w')")
    result = gates.run_bare("--model", "checkpoint")
    assert result.ret == 4
    assert not (gates.path / "ran").exists()
    result.stderr.fnmatch_lines(["*write --model=checkpoint, with an equals sign*"])


def test_a_project_keeps_its_own_model_option_and_fixture(gates):
    gates.pytester.makeconftest(
        """
        import pytest
        def pytest_addoption(parser): parser.addoption("--model")
        @pytest.fixture
        def model(request): return request.config.getoption("--model")
        """
    )
    gates.pytester.makepyfile(test_own="def test_own(model): assert model == 'resnet'")
    gates.pytester.runpytest_subprocess("--model", "resnet", "-o", "spatial_own_options=true").assert_outcomes(passed=1)
    assert gates.run_here("--model=resnet", SCRIPTED.replace("--", "--spatial-")).ret == 1
    assert len(gates.verdicts) == 3


def test_the_model_fixture_can_be_asked_directly(gates):
    gates.pytester.makeconftest(
        """
        import pytest
        from PIL import Image
        from spatialtests import Request
        @pytest.fixture(autouse=True)
        def warm_up(model):
            assert model.generate([Request("Ready?", [Image.new("RGB", (1, 1))], 1)])[0].text == "A"
        """
    )
    assert gates.run_here("-k", "counting").ret == 0
    assert gates.prompts[0] == "Ready?"
    assert len(gates.loads) == 1


def test_the_plugin_works_without_xdist(gates):
    assert gates.run("-p", "no:xdist", "-k", "counting").ret == 0


def test_the_plugin_and_the_readers_import_nothing_heavy():
    def imported_by(statement):
        script = f"{statement}; import sys; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert not imported_by("import spatialtests.plugin") & {"numpy", "pydantic", "PIL", "torch", "datasets", "rich"}
    assert not imported_by("import spatialtests.answers.choice, spatialtests.answers.metrics") & {"pytest", "torch"}


def test_init_writes_a_file_that_gates_and_never_overwrites_one(project):
    assert main(["init"]) == 0
    assert project.run_here("--limit=4", reply="left").ret == 1
    project.thresholds("# mine", few_rows=False)
    assert main(["init"]) == 4
    assert (project.path / "thresholds.toml").read_text() == "# mine"
