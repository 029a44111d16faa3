"""A process whose GPU context is spoilt asks nothing more, and costs no sample that another can answer."""

import json

import pytest

from spatialtests.models.devices import spoils_the_device
from tests.support.engine import run
from tests.support.gpus import FRAGILE, FRAGILE_JUDGE, ILLEGAL_ACCESS
from tests.support.judges import ssr_row, write_ssrbench

MODEL = f"--model={FRAGILE}"

FRAGILE_DEPTH_MODEL = """
import sys, types
import numpy as np
from tests.support.gpus import Context

class Estimator:
    def __init__(self, checkpoint, device):
        self._context = Context("photo", {times})

    def estimate(self, photo):
        self._context.compute(["photo"])
        return np.ones((photo.height, photo.width), np.float32)

sys.modules["spatialtests.running.depth.estimator"] = types.SimpleNamespace(Estimator=Estimator)
sys.modules["spatialtests.models.weights"] = types.SimpleNamespace(free_memory=lambda: None)
"""


@pytest.fixture
def gated(project):
    project.blink("counting", "A" * 63 + "B")
    project.blink("jigsaw", "AAB")
    project.thresholds("[blink.counting]\naccuracy = 0.75\n[blink.jigsaw]\naccuracy = 0.6")
    yield project
    assert not (project.path / "used when spoilt").exists()


def errors(project):
    return {line["id"]: line["error"] for line in project.samples if "error" in line}


def test_the_fault_is_found_behind_other_errors():
    during, circular = KeyError("cleaning up"), ValueError("out of range")
    during.__context__, circular.__cause__ = RuntimeError(ILLEGAL_ACCESS), circular
    assert spoils_the_device(ExceptionGroup("threads", [circular, during]))
    assert not spoils_the_device(circular)
    assert not spoils_the_device(RuntimeError("CUDA out of memory"))


def test_spoilt_workers_are_replaced_and_change_no_batch(gated):
    assert gated.run_here(MODEL).ret == 0
    batches, samples = {tuple(call["prompts"]) for call in gated.calls}, gated.samples
    result = gated.run(MODEL, "-n", "2", spoilt_by="counting_9?", times=1)
    assert result.ret == 0
    assert {tuple(call["prompts"]) for call in gated.calls} == batches
    assert gated.samples == samples
    result.stdout.fnmatch_lines([f"WARNING: a worker had to end*{ILLEGAL_ACCESS}*"])


def test_a_request_that_always_spoils_the_context_is_the_only_error(gated):
    assert gated.run(MODEL, "-n", "1", spoilt_by="counting_9?").ret == 3
    assert gated.verdicts == {"blink/counting": "error", "blink/jigsaw": "pass"}
    assert list(errors(gated)) == ["counting_9"]
    assert ILLEGAL_ACCESS in errors(gated)["counting_9"]


def test_the_last_worker_that_xdist_allows_stays_to_report_the_cause(gated):
    result = gated.run(MODEL, "-n", "1", "--max-worker-restart=1", spoilt_by="loading")
    assert result.ret == 3
    assert len(gated.loads) == 2
    assert len(errors(gated)) == 67
    result.stdout.fnmatch_lines([f"*nothing more was asked: *{ILLEGAL_ACCESS}*", "*Raise --max-worker-restart*"])


def test_without_workers_nothing_more_is_asked_and_the_next_run_resumes(gated):
    arguments = {"spoilt_by": "counting_9?", "times": 1}
    result = gated.run_here(MODEL, "--model-version=1", **arguments)
    assert result.ret == 3
    assert len(gated.prompts) == 12
    result.stdout.fnmatch_lines([f"*nothing more was asked: *{ILLEGAL_ACCESS}*"])
    assert gated.run_here(MODEL, "--model-version=1", **arguments).ret == 0
    assert gated.report["reused"] == 8


def test_run_gates_asks_nothing_more_either(gated):
    gates = "[tabletop.size_easy]\n[tabletop.location]"
    results = run(gated.path, gates, FRAGILE, model_arg={"spoilt_by": "?"}, limit=4)
    assert [ILLEGAL_ACCESS in result.error for result in results.values()] == [True, True]
    assert len(gated.calls) == 1


def test_an_own_test_that_spoils_the_context_is_run_again(gated):
    gated.pytester.makepyfile(test_own="def test_it(model):\n    assert model.ask('Well?') == 'A'")
    assert gated.run(MODEL, "-n", "1", "test_own.py", spoilt_by="Well?", times=1).ret == 0
    assert gated.report["tests"] == {"test_own.py::test_it": "pass"}


@pytest.mark.parametrize(("workers", "code"), [("0", 3), ("1", 0)])
def test_a_judge_is_treated_alike(gated, workers, code):
    write_ssrbench(gated.path / "data", [ssr_row(number) for number in range(4)])
    gated.thresholds("[ssrbench.existence]\naccuracy = 1")
    judge = f"--judge={FRAGILE_JUDGE}", "--judge-arg=spoilt_by=picture 0", "--judge-arg=times=1"
    result = gated.run("--data=ssrbench=data", "-n", workers, *judge, reply="a cat")
    assert result.ret == code
    assert ILLEGAL_ACCESS in result.stdout.str()


@pytest.mark.parametrize(("workers", "code", "asked"), [("0", 3, 0), ("1", 0, 67)])
def test_a_depth_model_is_treated_alike(gated, workers, code, asked):
    gated.pytester.makeconftest(FRAGILE_DEPTH_MODEL.format(times=1))
    folder = gated.pytester.mkdir("depth")
    (folder / "config.json").write_text(json.dumps({"model_type": "depth_anything"}))
    (folder / "model.safetensors").touch()
    result = gated.run("--depth=depth", "-n", workers)
    assert result.ret == code
    assert len(gated.prompts) == asked
    assert ILLEGAL_ACCESS in result.stdout.str()


def test_logits_that_are_not_finite_are_neither_scored_nor_cached(gated):
    assert gated.run_here(MODEL, "--model-version=1", nan_on="jigsaw").ret == 3
    assert gated.verdicts == {"blink/counting": "pass", "blink/jigsaw": "error"}
    assert ["NaN or infinite" in error for error in errors(gated).values()] == [True] * 3
    assert len(list(gated.path.glob("cache/replies/*/*"))) == 64
