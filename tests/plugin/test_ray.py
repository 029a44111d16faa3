"""`--ray`, on two nodes with one make-believe GPU each."""

import socket
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.cluster import loopback_cluster
from tests.support.gpus import FRAGILE, ILLEGAL_ACCESS
from tests.support.judges import LITERAL, YES, ssr_row, write_ssrbench
from tests.support.layouts import sphere_row, write_sphere
from tests.support.models import wait_for

pytest.importorskip("ray")


@pytest.fixture(scope="module")
def shared_cluster():
    with loopback_cluster(gpus_per_node=1) as cluster:
        yield cluster


@pytest.fixture
def project(project):
    project.blink("counting", "A" * 63 + "B")
    project.blink("jigsaw", "AAB")
    project.thresholds("[blink.counting]\naccuracy = 0.75\n[blink.jigsaw]\naccuracy = 0.6")
    return project


def joining(cluster, monkeypatch):
    for name, value in cluster.environment.items():
        monkeypatch.setenv(name, value)
    return f"--ray={cluster.address}"


@pytest.fixture
def ray(project, shared_cluster, monkeypatch):
    return joining(shared_cluster, monkeypatch)


def start(project, *arguments, **model_arguments):
    command = [sys.executable, "-m", "pytest", *project.arguments(*arguments, **model_arguments)]
    return subprocess.Popen(command, cwd=project.path, stdout=subprocess.PIPE, text=True)


def stored(project, cache):
    entries = {path.name: path.read_text() for path in project.path.glob(f"{cache}/replies/*/*")}
    return project.report | {"finished": None, "costs": None, "command": None}, project.samples, project.junit, entries


def test_batches_verdicts_reports_and_cache_are_those_of_a_local_run(project, ray):
    project.thresholds("[blink.counting]\naccuracy = 0.75\n[blink.jigsaw]\naccuracy = 0.9")
    (project.path / "met-0").touch()  # So that the local run meets someone.
    assert project.run("--model-version=1", "--answers=local", meet=2).ret == 1
    local, batches = stored(project, "local"), sorted(call["prompts"] for call in project.calls)
    for path in project.path.glob("met-*"):
        path.unlink()

    result = project.run("--model-version=1", ray, "-n", "4", meet=2)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["ray: 127.0.0.1:*-n has no effect)"])
    assert stored(project, "cache") == local
    assert sorted(call["prompts"] for call in project.calls) == batches
    assert [load["gpus"] for load in project.loads] == ["0", "0"]

    assert project.run("--model-version=1", ray, meet=2).ret == 1
    assert project.report["reused"] == 67
    assert project.loads == []


def test_a_checkpoint_gives_the_replies_that_it_gives_here(project, ray, tiny):
    write_sphere(project.path / "data", "size_only", [sphere_row(row, photo=1 + row % 12) for row in range(24)])
    project.thresholds("[settings]\nmax_new_tokens = 4\n[sphere.size_only]")
    model = f"--model={tiny('qwen2_5_vl')}"
    assert project.run_with_torch(model, "--answers=local").ret == 5
    local = stored(project, "local")
    assert project.run(model, ray, "--ray-actors=1").ret == 5
    assert stored(project, "cache") == local
    assert len({line["reply"] for line in project.samples}) > 5


def test_a_killed_actor_costs_one_batch_and_a_deadly_batch_only_its_gate(project, ray):
    result = project.run(ray, die_once_on="counting_7", die_on="jigsaw")
    assert result.ret == 3
    assert project.verdicts == {"blink/counting": "pass", "blink/jigsaw": "error"}
    result.stdout.fnmatch_lines(["*3 workers in turn died*"])
    times = Counter(Counter(map(tuple, (call["prompts"] for call in project.calls))).values())
    assert times == {1: 15, 2: 1, 3: 1}


def test_a_spoilt_actor_is_replaced_and_only_the_culprit_is_an_error(project, ray):
    result = project.run(ray, f"--model={FRAGILE}", "-k", "jigsaw", spoilt_by="jigsaw_1")
    assert result.ret == 3
    assert [ILLEGAL_ACCESS in line.get("error", "") for line in project.samples] == [False, True, False]
    assert not (project.path / "used when spoilt").exists()


def test_a_replacement_that_cannot_load_leaves_the_work_to_the_others(project, ray):
    result = project.run(ray, meet=2, die_once_on="counting", fail_to_reload=1)
    assert result.ret == 0
    assert len(project.loads) > 2


def test_a_model_that_kills_its_actors_as_it_loads_is_given_up(project, ray):
    result = project.run(ray, "--ray-actors=1", die_on_load=1)
    assert result.ret == 3
    assert len(project.loads) == 3
    result.stdout.fnmatch_lines(["*3 actors in a row failed to start*"])


def test_gates_with_other_arguments_and_a_judge_take_the_gpus_in_turn(project, ray):
    write_ssrbench(project.path / "data", [ssr_row(number) for number in range(4)])
    project.thresholds("""
        [blink.jigsaw]
        accuracy = 0.6
        [ssrbench.existence]
        accuracy = 1
        settings = { model_arg = { reply = "a cat" } }
    """)
    assert project.run(ray, "--data=ssrbench=data", f"--judge={LITERAL}", "--ray-timeout=30").ret == 0
    assert {line.get("judge_reply") for line in project.samples} == {YES, None}


def test_a_models_errors_are_shown_as_in_a_local_run_and_without_secrets(project, ray):
    result = project.run(ray, raise_on="jigsaw")
    assert result.ret == 3
    assert project.verdicts == {"blink/counting": "pass", "blink/jigsaw": "error"}
    result.stdout.fnmatch_lines(["*the model failed on its batch: RuntimeError: the server is down (at *models.py:*"])
    result = project.run(ray, fail_to_load=1, api_key="hush-hush")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*cannot load python:*no weights*"])
    assert "hush-hush" not in result.stdout.str() + result.stderr.str()


def test_an_actor_that_hangs_breaks_the_run(project, ray):
    result = project.run(ray, "--model-timeout=6", "-k", "jigsaw", hang_on="jigsaw")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*an actor took more than 6 s*"])


def test_a_lost_node_costs_only_its_unfinished_batch(project, monkeypatch):
    with loopback_cluster(gpus_per_node=1) as cluster:
        run = start(project, joining(cluster, monkeypatch), meet=2, wait_on="?")
        wait_for(lambda: len(list(project.path.glob("met-*"))) == 2)
        cluster.kill("worker")
        (project.path / "go on").touch()
        output, _ = run.communicate(timeout=300)
    assert run.returncode == 0, output
    assert project.report["asked"] == 67
    assert len(set(project.prompts)) == 67
    assert len(project.prompts) <= 67 + 4


def test_a_full_cluster_is_waited_for_only_so_long(project, ray):
    first = start(project, ray, "--report=first", meet=2, wait_on="?")
    try:
        wait_for(lambda: len(list(project.path.glob("met-*"))) == 2)
        result = project.run(ray, "--ray-timeout=1")
    finally:
        (project.path / "go on").touch()
        first.communicate(timeout=300)
    assert first.returncode == 0
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*had no room for an actor in 1 s*"])


def test_a_cluster_that_does_not_answer_breaks_the_run(project):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = project.run(f"--ray=127.0.0.1:{unheard.getsockname()[1]}")
    assert result.ret == 3
    assert set(project.verdicts.values()) == {"error"}
    assert project.loads == []
    result.stdout.fnmatch_lines(["*does not answer: Connection refused*"])


def test_a_bad_address_and_a_missing_extra_are_usage_errors(project):
    result = project.run("--ray=local")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*expected a running cluster's HOST:PORT*"])
    project.pytester.makeconftest("import sys\nsys.modules['ray'] = None")
    result = project.run("--ray=127.0.0.1:9")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*pip install 'spatialtests?ray?'*"])
