"""Runs on one cache pay for each reply once, and none can hold another up for good."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from spatialtests.running import request_locks
from tests.support.models import wait_for

CACHED = "--model-version=1"


@pytest.fixture
def gated(project):
    project.blink("counting", "A" * 31 + "B")
    project.blink("jigsaw", "A" * 63 + "B")
    project.thresholds("[blink.counting]\naccuracy = 0.75\n[blink.jigsaw]\naccuracy = 0.75")
    return project


@pytest.fixture
def start(gated):
    """Starts another run, and returns its future once it is inside the model."""

    def begin(*arguments, **model_arguments):
        other = threads.submit(gated.run, CACHED, "--report=other", *arguments, **model_arguments)
        wait_for(lambda: gated.calls or other.done())
        return other

    with ThreadPoolExecutor() as threads:
        yield begin
        (gated.path / "go on").touch()


def ask_here(project, *arguments, **model_arguments):
    """Like `run_here`, but the log keeps the other run's calls."""
    return project.pytester.runpytest_inprocess(*project.arguments(CACHED, *arguments, **model_arguments))


def batches(project):
    return sorted(call["prompts"] for call in project.calls)


def test_two_runs_ask_each_batch_of_a_lone_run_once(gated, start):
    assert gated.run_here().ret == 0
    alone, samples = batches(gated), gated.samples
    (gated.path / "calls.jsonl").unlink()
    other = start(meet=2)
    assert ask_here(gated, meet=2).ret == 0
    assert other.result().ret == 0
    assert batches(gated) == alone
    assert gated.samples == samples
    assert [path.name for path in gated.path.glob("cache/**/*.lock")] == ["requests.lock"]


def test_runs_of_overlapping_gates_share_although_their_units_differ(gated, start):
    other = start("-k", "counting", meet=2, delay=0.01)
    assert ask_here(gated, meet=2, delay=0.01).ret == 0
    assert other.result().ret == 0
    assert Counter(Counter(gated.prompts).values()) == {1: 96}


def test_what_failed_in_one_run_is_asked_by_the_other(gated, start):
    script = {"raise_on": "counting_0?"}
    assert start(**script).result().ret == 3
    (gated.path / "mended").touch()
    assert ask_here(gated, **script).ret == 0
    assert gated.report["asked"] == 6


def test_a_killed_run_holds_nothing(gated, start):
    script = {"meet": 2, "die_once_on": "counting_0?"}
    other = start(**script)
    assert ask_here(gated, **script).ret == 0
    assert other.result().ret == -signal.SIGKILL


def test_a_frozen_run_is_not_waited_for(gated, start, monkeypatch):
    monkeypatch.setattr(request_locks, "FROZEN_SECONDS", 0.2)
    other = start(freeze_once_on="counting_0?")
    frozen = gated.calls[0]["pid"]
    try:
        assert ask_here(gated, freeze_once_on="counting_0?").ret == 0
        assert gated.report["asked"] == 96
    finally:
        with suppress(ProcessLookupError):
            os.kill(frozen, signal.SIGCONT)
    assert other.result().ret == 0


def test_a_live_run_is_waited_for_until_the_model_timeout(gated, start):
    other = start(hang_on="counting_0?")
    hanging = gated.calls[0]["pid"]
    try:
        wait_for((gated.path / "hanging").exists)
        (gated.path / "mended").touch()
        assert ask_here(gated, "--model-timeout=1", hang_on="counting_0?").ret == 0
    finally:
        os.kill(hanging, signal.SIGKILL)
    assert other.result().ret != 0


def test_a_holder_shows_that_it_lives(tmp_path, monkeypatch):
    monkeypatch.setattr(request_locks, "_BEAT_SECONDS", 0.01)
    monkeypatch.setattr(request_locks, "FROZEN_SECONDS", 0)
    holder, waiter = (request_locks.RequestLocks(tmp_path, timeout=600) for _ in range(2))
    monkeypatch.setattr(waiter, "_lock", lambda key: False)  # One process never keeps itself out.
    with holder.holding(["abc"]):
        assert not waiter.are_free(["abc"])
        wait_for((tmp_path / request_locks.FILE_NAME).read_bytes)
    assert not waiter.are_free(["abc"])
    assert waiter.are_free(["abc"])


def test_a_cache_that_takes_no_locks_still_serves(gated):
    (gated.path / "cache" / request_locks.FILE_NAME).mkdir(parents=True)
    assert gated.run_here(CACHED).ret == 0
    assert gated.run_here(CACHED).ret == 0
    assert gated.report["reused"] == 96
