import json
import os
import signal
import subprocess
import sys
from collections import Counter
from itertools import accumulate

import pytest

from spatialtests.core.hardware import usable_cores
from tests.support.models import wait_for


@pytest.fixture
def one_gate(project):
    project.blink("counting", "A" * 63 + "B")
    project.thresholds("[blink.counting]\naccuracy = 0.75")
    return project


def test_one_gate_keeps_four_workers_busy_with_the_batches_of_one_process(one_gate):
    assert one_gate.run_fresh("-n", "0").ret == 0
    batches, samples = sorted(call["prompts"] for call in one_gate.calls), one_gate.samples
    assert one_gate.run("-n", "4", meet=4).ret == 0
    assert len({call["pid"] for call in one_gate.calls}) == 4
    assert sorted(call["prompts"] for call in one_gate.calls) == batches
    assert one_gate.samples == samples
    assert one_gate.report["asked"] == 64
    assert {call["threads"] for call in one_gate.calls} == {str(max(1, usable_cores() // 4))}


def test_three_samples_on_four_workers_are_each_asked_once(project):
    project.blink("counting", "AAA")
    project.thresholds("[blink.counting]\naccuracy = 1")
    assert project.run("-n", "4").ret == 0
    assert len(project.prompts) == len(set(project.prompts)) == 3


@pytest.mark.parametrize(
    ("arguments", "groups"), [([], ["3", "5", "6", "GPU-a"]), (["--gpus-per-worker=2"], ["3,5", "6,GPU-a"])]
)
def test_auto_gives_each_worker_its_own_gpus(one_gate, monkeypatch, arguments, groups):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6,GPU-a")
    result = one_gate.run("-n", "auto", *arguments, meet=len(groups))
    assert result.ret == 0
    assert sorted(load["gpus"] for load in one_gate.loads) == groups
    result.stdout.fnmatch_lines([f"GPUs by worker: {' | '.join(groups)}"])


@pytest.mark.parametrize("deaths", [1, 2])
def test_killed_workers_cost_no_verdict_and_hand_on_their_gpus(one_gate, monkeypatch, deaths):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert one_gate.run("-n", "2", meet=2, delay=0.05, die_once_on="counting", deaths=deaths).ret == 0
    assert one_gate.junit == [("test_blink[counting]", "passed")]
    assert len(one_gate.samples) == 64
    if deaths == 2:
        assert Counter(load["gpus"] for load in one_gate.loads) == {"3": 2, "5": 2}


def test_a_unit_that_kills_every_worker_is_given_up_and_the_other_gates_go_on(project):
    project.blink("counting", "AAAA")
    project.blink("jigsaw", "AAAA")
    project.thresholds("[blink.counting]\naccuracy = 0\n[blink.jigsaw]\naccuracy = 1")
    result = project.run("-n", "2", die_on="counting_3")
    assert result.ret == 3
    assert project.junit == [("test_blink[counting]", "error"), ("test_blink[jigsaw]", "passed")]
    assert sum("counting_3" in prompt for prompt in project.prompts) == 3
    result.stdout.fnmatch_lines(["*3 workers in turn died*"])


def test_a_gate_lost_with_the_last_worker_is_an_error(one_gate):
    assert one_gate.run("-n", "1", "--max-worker-restart=0", die_on="counting").ret == 3
    assert one_gate.junit == [("test_blink[counting]", "error")]
    assert one_gate.verdicts == {"blink/counting": "error"}


def test_x_stops_the_other_workers_and_lf_still_knows_their_gates(project):
    project.blink("counting", "BB")
    project.blink("jigsaw", "B" * 200)
    project.thresholds("[blink.counting]\naccuracy = 1\n[blink.jigsaw]\naccuracy = 1")
    assert project.run().ret == 1
    assert project.run("-n", "2", "-x", delay=0.2).ret == 1
    assert project.verdicts == {"blink/counting": "fail"}
    assert project.report["stopped_early"]
    assert len(project.prompts) < 200
    assert len(json.loads((project.path / ".pytest_cache/v/cache/lastfailed").read_text())) == 2


@pytest.mark.parametrize("workers", ["0", "2"])
def test_ctrl_c_exits_2_and_the_same_command_resumes(one_gate, workers):
    arguments = ("-n", workers, "--model-version=1")
    command = [sys.executable, "-m", "pytest", *one_gate.arguments(*arguments, wait_on="counting_40?")]
    with subprocess.Popen(
        command,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as process:
        wait_for((one_gate.path / "waiting").exists)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 2
    assert one_gate.report["exit_code"] == 2

    stored = len(list((one_gate.path / "cache").rglob("*.json")))
    assert 32 <= stored < 64
    (one_gate.path / "go on").touch()
    assert one_gate.run(*arguments, wait_on="counting_40?").ret == 0
    assert one_gate.report["reused"] == stored
    assert len(one_gate.prompts) == 64 - stored


@pytest.mark.parametrize("workers", ["0", "2"])
def test_progress_shows_the_time_left_while_the_run_goes_on(one_gate, workers):
    command = [sys.executable, "-m", "pytest", *one_gate.arguments("-n", workers, wait_on="counting_63")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        # Not by lines: a status is ended only by the next one.
        shown = accumulate(iter(lambda: process.stdout.read(1), ""))
        line = next(text for text in shown if "60 of 64 requests" in text and text.endswith(" left")).splitlines()[-1]
        (one_gate.path / "go on").touch()
        process.communicate()
    assert "about 0:00:" in line
    assert process.returncode == 0


def test_a_death_while_a_replacement_is_starting_costs_no_verdict(one_gate):
    """The helper dies, then the gate's own worker dies while the helper's replacement is collecting."""
    one_gate.pytester.makeconftest(
        """
        import os, pathlib, pytest
        from tests.support.models import wait_for
        WORKER = os.environ.get("PYTEST_XDIST_WORKER")

        @pytest.hookimpl(wrapper=True, trylast=True)
        def pytest_runtestloop(session):
            outcome = yield
            if WORKER in ("gw0", "gw1"):
                os.kill(os.getpid(), 9)
            return outcome

        @pytest.fixture(autouse=True)
        def die():
            if WORKER in ("gw0", "gw1"):
                wait_for(pathlib.Path("collecting").exists)
                os.kill(os.getpid(), 9)

        def pytest_collection_modifyitems():
            if WORKER == "gw2":
                pathlib.Path("collecting").touch()
                wait_for(pathlib.Path("second death").exists)

        def pytest_handlecrashitem():
            pathlib.Path("second death").touch()
        """
    )
    assert one_gate.run("-n", "2").ret == 0
    assert one_gate.junit == [("test_blink[counting]", "passed")]


def test_workers_that_all_die_before_collecting_break_the_run(one_gate):
    one_gate.pytester.makeconftest("import os\nif 'PYTEST_XDIST_WORKER' in os.environ: os._exit(1)")
    assert one_gate.run("-n", "1", "--max-worker-restart=0").ret == 3
    assert one_gate.verdicts == {"blink/counting": "error"}


def test_a_killed_run_leaves_no_earlier_pass_as_its_report(one_gate):
    assert one_gate.run().ret == 0
    assert one_gate.run(die_on="counting").ret == -signal.SIGKILL
    files = sorted(path.name for path in (one_gate.path / "spatialtests-report").iterdir())
    assert files == ["report.earlier.html", "report.earlier.json", "samples.jsonl", "summary.earlier.md"]


def test_a_death_costs_no_verdict_under_a_projects_own_scheduler(one_gate):
    assert one_gate.run("-n", "1", "--dist=loadfile", die_once_on="counting").ret == 0
    assert one_gate.junit == [("test_blink[counting]", "passed")]
