"""One server on each group of GPUs, which always ends, and whose failure shows its log."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.engine import accuracy, run
from tests.support.judges import ssr_row, write_ssrbench
from tests.support.models import wait_for
from tests.support.vllm import write_checkpoint

CAUSE = "(EngineCore pid=7) ERROR 12-01 10:00:00 [core.py:9] ValueError: No memory for the cache blocks."


def test_a_failed_start_shows_the_cause_and_keeps_the_log(gate, vllm):
    vllm.acts(fails_with="\n".join(["The key is KEY", CAUSE, *["  File a.py"] * 90, "RuntimeError: See above."]))
    problem = gate(40, concurrency=1).error
    assert "vLLM exited with code 1 before it was up" in problem
    assert "ValueError: No memory for the cache blocks." in problem
    assert "RuntimeError: See above." in problem
    assert Path(re.search(r"kept in (\S+):", problem)[1]).read_text().startswith("The key is <hidden>")
    assert len(vllm.starts) == 1


def test_warnings_that_quote_errors_do_not_crowd_out_the_cause(gate, vllm):
    warnings = ["No Triton. Error: No module", "WARNING 12-01 10:00:00 It can cause `OSError: [Errno 24]`"]
    cause = f"Value error, max_model_len is greater than the model's own limit, which is 8192. {'More. ' * 99}"
    vllm.acts(fails_with="\n".join([*warnings, CAUSE, *["  File a.py"] * 9, cause]))
    problem = gate().error
    assert "No memory for the cache blocks" in problem
    assert "which is 8192" in problem
    assert "Triton" not in problem
    assert "Errno 24" not in problem


def test_a_start_has_a_time_limit(gate, vllm):
    vllm.acts(loads_for=60)
    assert (
        "not up within 0.3 s. If it needs longer, raise --model-arg startup_timeout" in gate(startup_timeout=0.3).error
    )


def test_a_port_that_was_taken_meanwhile_is_replaced(gate, vllm):
    vllm.acts(fails_with="OSError: [Errno 98] Address already in use", failures=1)
    assert accuracy(gate()) == 1
    assert len(vllm.starts) == 2


def test_a_death_ends_the_run_at_once_and_keeps_what_was_answered(project, vllm, checkpoint):
    vllm.acts(dies_after=2)
    project.blink("counting", "AAAAA")
    project.thresholds("[blink.counting]\naccuracy = 0.9")
    began = time.monotonic()
    result = project.run_here(f"--model=vllm:{checkpoint}", concurrency=1, deadline=600)
    assert (result.ret, len(vllm.starts)) == (3, 1)
    assert time.monotonic() - began < 60
    result.stdout.fnmatch_lines(["*vLLM exited with code 1 during the run*", "*an illegal memory access*"])
    assert len(list(project.path.glob("cache/replies/*/*"))) == 2


def test_the_judges_server_starts_when_the_models_has_gone(vllm, checkpoint, tmp_path):
    write_ssrbench(tmp_path, [ssr_row(0)])
    judge = {"judge": f"vllm:{write_checkpoint(tmp_path / 'judge', model_type='qwen3')}", "judge_check": "off"}
    assert accuracy(run(tmp_path, "[ssrbench.existence]", f"vllm:{checkpoint}", **judge)["ssrbench/existence"]) == 1
    assert [(Path(start["arguments"][1]).name, start["beside"]) for start in vllm.starts] == [("v7", []), ("judge", [])]


@pytest.fixture
def two_gates(project, checkpoint):
    """The arguments of a run that has work for two workers."""
    for subset in ("counting", "relative_depth"):
        project.blink(subset, "AA")
    project.thresholds("[blink.counting]\n[blink.relative_depth]\nsettings = { max_new_tokens = 9 }")
    return [f"--model=vllm:{checkpoint}", "-n", "2"]


def test_each_worker_has_a_server_on_its_own_gpu(project, vllm, two_gates, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    vllm.acts(waits_for_servers=2)
    project.run(*two_gates)
    assert set(project.verdicts.values()) == {"measured"}
    assert sorted(start["environment"]["CUDA_VISIBLE_DEVICES"] for start in vllm.starts) == ["4", "6"]


def test_workers_on_one_gpu_share_a_server_that_outlives_any_one_of_them(project, vllm, two_gates, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4")
    (project.path / "conftest.py").write_text(
        KILLS_THE_STARTER.format(events=str(vllm.executable.with_name("events.jsonl")))
    )
    vllm.acts(waits_for_file=str(project.path / "killed"))
    project.run(*two_gates)
    assert set(project.verdicts.values()) == {"measured"}
    assert (project.path / "killed").exists()
    assert len(vllm.bodies) == 6  # Only the dead worker's two were sent again.
    assert {event["pid"] for event in vllm.events("request")[:4]} == {vllm.starts[0]["pid"]}


KILLS_THE_STARTER = """
import os, pathlib, threading, time, psutil

def kill_when_both_ask():
    events = pathlib.Path({events!r})
    while not (events.exists() and events.read_text().count('"request"') >= 4):
        time.sleep(0.02)
    if any("supervisor" in " ".join(child.cmdline()) for child in psutil.Process().children()):
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), 9)

if "PYTEST_XDIST_WORKER" in os.environ:
    threading.Thread(target=kill_when_both_ask, daemon=True).start()
"""


def test_workers_on_one_gpu_take_turns_if_their_settings_differ(project, vllm, two_gates):
    project.thresholds("[blink.counting]\n[blink.relative_depth]\nsettings = { model_arg = { do_resize = false } }")
    project.run(*two_gates)
    assert set(project.verdicts.values()) == {"measured"}
    assert [start["beside"] for start in vllm.starts] == [[], []]
    variants = {start["pid"] for start in vllm.starts if "--mm-processor-kwargs" in start["arguments"]}
    assert sorted(event["pid"] in variants for event in vllm.events("request")) == [False, False, True, True]


def test_a_kill_of_pytest_leaves_no_process(project, vllm, two_gates):
    vllm.acts(seconds=60)
    command = [sys.executable, "-m", "pytest", *project.arguments(two_gates[0])]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as pytest_run:
        wait_for(lambda: vllm.bodies)
        supervisor = psutil.Process(vllm.starts[0]["pid"]).parent()
        os.killpg(pytest_run.pid, signal.SIGKILL)
    wait_for(lambda: not vllm.processes, seconds=20)
    wait_for(lambda: not supervisor.is_running() or supervisor.status() == psutil.STATUS_ZOMBIE, seconds=20)
