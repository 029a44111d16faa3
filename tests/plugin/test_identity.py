"""Replies, passes and verdicts count only for the model and the project that they came from."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import lab
from tests.support.chat_server import completion

ROBOT = """
from pathlib import Path
from helper import REPLY

class Model:
    def __init__(self, weights=None):
        file = weights and Path(weights, "model.txt") if weights and Path(weights).is_dir() else weights
        self.reply = Path(file).read_text() if file else REPLY

    def generate(self, requests):
        return [self.reply] * len(requests)
"""
CACHED = ("--model=python:robot:Model", "--model-version=1")
OWN_OPTIONS = "def pytest_addoption(parser):\n" + "".join(
    f"    parser.addoption('--{name}')\n" for name in ("model", "thresholds")
)


@pytest.fixture
def robot(project):
    project.blink("jigsaw", "AAAA")
    project.thresholds("[blink.jigsaw]\naccuracy = 0.9")
    Path("robot.py").write_text(ROBOT)
    Path("helper.py").write_text("REPLY = 'A'")
    return project


@pytest.mark.parametrize(("file", "edit"), [("robot.py", "\nREPLY = 'B'"), ("helper.py", "\nREPLY = 'B'")])
def test_edited_code_is_asked_again(robot, file, edit):
    robot.run_here(*CACHED).stdout.fnmatch_lines([f"model: python:robot:Model (version 1, from {robot.path}/robot.py)"])
    Path("unrelated.py").write_text("pass")
    assert robot.run_here(*CACHED).ret == 0
    assert robot.report["asked"] == 0
    Path(file).write_text(Path(file).read_text() + edit)
    assert robot.run_here(*CACHED).ret == 1


@pytest.mark.parametrize("named", ["weights", "weights/model.txt"])
def test_replaced_weights_are_asked_again(robot, named):
    weights = robot.pytester.mkdir("weights") / "model.txt"
    weights.write_text("A")
    assert robot.run_here(*CACHED, weights=named).ret == 0
    weights.write_text("B")
    assert robot.run_here(*CACHED, weights=named).ret == 1


def test_the_same_code_in_another_project_is_asked_again(robot, tmp_path, monkeypatch):
    Path("helper.py").write_text("REPLY = open('reply.txt').read()")
    Path("reply.txt").write_text("A")
    shared = f"--answers={tmp_path / 'cache'}"
    assert robot.run_here(*CACHED, shared).ret == 0
    monkeypatch.chdir(shutil.copytree(robot.path, tmp_path / "other"))
    Path("reply.txt").write_text("B")
    assert robot.run_here(*CACHED, shared).ret == 1


@pytest.mark.parametrize("other", ["transformers", "torch", "device"])
def test_replies_of_other_libraries_or_devices_do_not_serve(robot, tiny, monkeypatch, other):
    from spatialtests.models import runtime
    from spatialtests.models.registry import resolve

    def keys():
        checkpoint = resolve(str(tiny("llava")), version=None, cache=robot.path / "cache")
        return checkpoint.identity({"dtype": "float32"})

    before = keys()
    assert robot.run_here(*CACHED).ret == 0
    version = runtime.version
    monkeypatch.setattr(runtime, "version", lambda name: "0.1" if name == other else version(name))
    monkeypatch.setattr(runtime, "device_kind", lambda: "cuda 9.0" if other == "device" else "cpu")
    assert robot.run_here(*CACHED).ret == 0
    assert robot.report["reused"] == 0
    assert keys() != before


def answering_as(name):
    response = completion()
    return response._replace(body=response.body | {"model": name})


def test_a_server_that_answers_as_another_model_breaks_the_run(robot, server):
    served = ("--model=openai:robot-v7", "--model-version=1", "--model-arg", f"base_url={server.url}")
    server.answers(answering_as("robot-v6"))
    result = robot.run_here(*served)
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*the server answered as robot-v6, and robot-v7 was asked for*"])
    assert robot.run_here(*served, served_as="robot-v6").ret == 0

    server.answers(answering_as("robot-v7-2026-12-01"))
    assert robot.run_here(*served).ret == 0
    assert robot.report["reused"] == 0
    assert robot.report["gates"]["blink/jigsaw"]["provenance"]["blink/jigsaw"]["answered_by"] == ["robot-v7-2026-12-01"]


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([lab.MODEL], "write --spatial-model."),
        (["--model", "resnet"], "write --spatial-model."),
        ([lab.MODEL.replace("--", "--spatial-"), "--thresholds=strict.toml"], "write --spatial-thresholds*"),
    ],
)
def test_an_option_that_the_project_owns_is_not_silently_lost(robot, arguments, fix):
    robot.pytester.makeconftest(OWN_OPTIONS)
    robot.pytester.makepyfile(test_own="def test_own(): pass")
    result = robot.pytester.runpytest_inprocess(*arguments)
    assert result.ret == 4
    result.stderr.fnmatch_lines([f"*is this project's own option*{fix}*spatial_own_options = true*"])


def test_a_project_can_say_that_its_options_are_its_own_and_needs_not_without_gates(robot):
    robot.pytester.makeconftest(OWN_OPTIONS)
    robot.pytester.makepyfile(test_own="def test_own(): pass")
    robot.pytester.runpytest_inprocess("--model=resnet", "-o", "spatial_own_options=true").assert_outcomes(passed=1)
    Path("thresholds.toml").write_text("[coverage]\nleast = 80")
    robot.pytester.runpytest_inprocess("--model=resnet").assert_outcomes(passed=1)


@pytest.mark.parametrize("folder", ["part", "part/deeper"])
def test_every_command_finds_the_nearest_thresholds_file(project, command, monkeypatch, folder):
    project.pytester.makeini("[pytest]")
    lab.write_rows(project.path)
    project.thresholds(lab.table(keys="accuracy = 0.6"))
    (project.path / "part/deeper").mkdir(parents=True)
    lab.write_rows(project.path / "part")
    (near := project.path / "part/thresholds.toml").write_text(lab.table(keys="accuracy = 0.9"))
    monkeypatch.chdir(project.path / folder)
    assert project.run_here(lab.MODEL, wrong=20).ret == 1
    assert f"in {near}" in command("list")[1]
    assert f"Wrote {near}" in command("calibrate", near.with_name("spatialtests-report"), "--accept-failed")[1]


@pytest.fixture
def one_failed(gate, project):
    """lab/sides passed, and lab/more failed, since its model has another argument."""

    def write(failing):
        more = f"accuracy = 0.9\nsettings = {{ model_arg = {{ wrong = {50 * failing} }} }}"
        project.thresholds(lab.table(keys="accuracy = 0.9") + lab.table("more", more), few_rows=False)

    def run(option, *arguments):
        write(failing=True)
        assert gate(option, *arguments).ret == (2 if option == "--sw" else 1)
        write(failing=False)

    lab.write_rows(project.path, "more")
    return run


@pytest.mark.parametrize("option", ["--lf", "--sw"])
def test_a_rerun_skips_what_the_same_model_passed(gate, project, one_failed, option):
    one_failed(option, "--model-version=1")
    assert gate(option, "--model-version=1").ret == 0
    assert project.verdicts == {"lab/more": "pass"}


@pytest.mark.parametrize("option", ["--lf", "--sw"])
def test_a_rerun_skips_nothing_that_another_model_passed(gate, project, one_failed, option):
    one_failed(option, "--model-version=1")
    assert gate(option, "--model-version=1", wrong=50).ret != 0
    assert project.verdicts["lab/sides"] == "fail"


@pytest.mark.parametrize("change", ["data", "no version"])
def test_a_rerun_skips_nothing_on_other_data_or_for_an_unknown_model(gate, project, one_failed, change):
    version = ["--model-version=1"] * (change == "data")
    one_failed("--lf", *version)
    if change == "data":
        Path("sides.csv").write_text(Path("sides.csv").read_text().replace("Where is", "Where was"))
    assert gate("--lf", *version).ret == 0
    assert len(project.verdicts) == 2


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("os._exit(0)", 3),
        ("ctypes.CDLL(None)._exit(0)", 3),
        ("os._exit(1)", 3),
        ("atexit.register(os._exit, 0); REPLY = 'B'", 1),
        ("atexit.register(os._exit, 7); REPLY = 'A'", 0),
    ],
)
def test_a_models_code_never_chooses_the_exit_code(robot, code, expected):
    Path("helper.py").write_text(f"import atexit, ctypes, os\n{code}")
    result = robot.run(*CACHED)
    assert result.ret == expected
    assert ("ended before the run had a verdict" in result.stderr.str()) == (expected == 3)


def test_nor_within_a_program_that_calls_pytest(robot):
    Path("helper.py").write_text("import os\nos._exit(0)")
    assert robot.pytester.runpython_c(f"import pytest; pytest.main({robot.arguments(*CACHED)})").ret == 3


def test_pdb_still_works(robot):
    Path("helper.py").write_text("REPLY = 'B'")
    arguments = (*robot.pytester._getpytestargs(), *robot.arguments(*CACHED), "--pdb")
    result = robot.pytester.run(*arguments, stdin=b"p 6 * 7\ncontinue\n")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["(Pdb) 42"])


@pytest.mark.parametrize(
    ("arguments", "thresholds"),
    [
        (["--model=./absent"], None),
        ([*CACHED, "--no-such-option"], None),
        (["--model", "robot"], None),
        (CACHED, "[blink.jigsaw]\nmax_drop = 0.1"),
        (CACHED, "[blink.jigsaw\nbroken"),
    ],
)
def test_a_refused_run_leaves_no_earlier_verdict_standing(robot, command, monkeypatch, arguments, thresholds):
    monkeypatch.chdir(robot.path)
    settings = '[settings]\nreport = "out"\ndata = { blink = "data" }\nanswers = "cache"\n'
    robot.thresholds(settings + "[blink.jigsaw]\naccuracy = 0.9")
    assert robot.pytester.runpytest_inprocess(*CACHED, "--junitxml=out/junit.xml").ret == 0
    assert robot.pytester.runpytest_inprocess(*CACHED, "--collect-only").ret == 0
    assert json.loads(Path("out/report.json").read_text())["exit_code"] == 0
    if thresholds:
        robot.thresholds(settings + thresholds)
    assert robot.pytester.runpytest_inprocess(*arguments).ret == 4
    assert not {"report.json", "report.html", "summary.md", "junit.xml"} & {one.name for one in Path("out").iterdir()}
    code, printed = command("compare", "out", "out")
    assert code == 4
    assert "has no verdict" in printed
