"""Each fault ends in the right exit code, and costs nothing that was stored."""

import json
import os
import subprocess
import sys

import pytest

CACHED = "--model-version=1"
FAULTY_DISK = """
import errno, os, pathlib, signal, tempfile

WHERE, FAULT = os.environ.get("FAULT", " ").split(" ")
replace = pathlib.Path.replace

def faulty(draft, target):
    if FAULT and WHERE in str(target) and (draft.suffix == ".tmp" or "/new/" in str(draft)):
        draft.write_bytes(draft.read_bytes()[:20])
        if FAULT == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(getattr(errno, FAULT), os.strerror(getattr(errno, FAULT)))
    return replace(draft, target)

pathlib.Path.replace = faulty
"""
SHORT_GRACE = """
from spatialtests.running import watchdog
from spatialtests.plugin import heartbeat
watchdog.GRACE_SECONDS = heartbeat.GRACE_SECONDS = 0.5
"""


@pytest.fixture
def gated(project, monkeypatch):
    project.blink("counting", "A" * 15 + "B")
    project.thresholds("[blink.counting]\naccuracy = 0.6")
    monkeypatch.setenv("TMPDIR", str(project.pytester.mkdir("scratch")))
    return project


def stored(project):
    files = [*(project.path / "cache/replies").rglob("*.json"), *(project.path / "__snapshots__").rglob("*.answers")]
    return {path: path.read_bytes() for path in files}


def test_a_kill_or_a_full_disk_at_each_kind_of_write(gated, monkeypatch):
    gated.pytester.makeconftest(FAULTY_DISK)
    assert gated.run(CACHED, "--snapshot-update").ret == 0
    before, samples = stored(gated), gated.samples
    faults = [
        ("/replies/", "kill", ""),
        ("/replies/", "EROFS", "cannot write to the reply cache"),
        ("counting.answers", "kill", ""),
        ("counting.answers", "ENOSPC", "any earlier ones are as they were"),
        ("scratch/", "ENOSPC", "set TMPDIR"),
        ("/result-", "ENOSPC", "set TMPDIR"),
        ("samples.jsonl", "kill", ""),
        ("report.json", "kill", ""),
        ("report.json", "ENOSPC", "cannot write the report"),
    ]
    for where, fault, message in faults:
        monkeypatch.setenv("FAULT", f"{where} {fault}")
        updating = [] if "json" in where or "result" in where else ["--snapshot-update"]
        result = gated.run(CACHED, *updating, reply="(A)")
        assert result.ret == (-9 if fault == "kill" else 3), where
        assert message in result.stdout.str()
        assert "Traceback" not in result.stdout.str() + result.stderr.str()
        assert before.items() <= stored(gated).items()
        assert not (gated.path / "spatialtests-report/report.json").exists()
        assert gated.samples == samples

    monkeypatch.setenv("FAULT", "/cache/ EROFS")
    assert gated.run(CACHED).ret == 0
    assert gated.report["asked"] == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_junit_file_that_cannot_be_written_is_no_failure_of_the_model(gated):
    result = gated.run("--junitxml=/dev/full")
    assert result.ret == 3
    result.stderr.fnmatch_lines(["*No space left on device*"])


def test_two_runs_share_one_cache_and_damaged_entries_are_asked_again(gated):
    def start(name):
        arguments = gated.arguments(CACHED, f"--report={name}", f"--junitxml={name}.xml", meet=2)
        return subprocess.Popen([sys.executable, "-m", "pytest", *arguments], stdout=subprocess.DEVNULL)

    assert [run.wait(timeout=300) for run in [start("one"), start("two")]] == [0, 0]
    assert (gated.path / "one/samples.jsonl").read_text() == (gated.path / "two/samples.jsonl").read_text()
    flipped, cut, nested, *_ = stored(gated)
    flipped.write_text(json.dumps(json.loads(flipped.read_text()) | {"text": "B"}))
    cut.write_text(cut.read_text()[:50])
    nested.write_text("[" * 100_000)
    assert gated.run(CACHED, meet=2).ret == 0
    assert gated.report["asked"] == 3
    assert gated.accuracy("blink/counting") == 15 / 16


@pytest.mark.parametrize(
    ("workers", "script"), [("0", {}), ("0", {"pooled": 1}), ("0", {"deaf": 1}), ("2", {"deaf": 1})]
)
def test_a_model_that_hangs_breaks_the_run_and_the_next_resumes(gated, workers, script):
    gated.pytester.makeconftest(SHORT_GRACE)
    script = {"hang_on": "counting_15", **script}
    result = gated.run(CACHED, "--model-timeout=1", "-n", workers, **script)
    assert result.ret == 3
    assert "took more than 1 s, and is taken to hang" in result.stdout.str() + result.stderr.str()
    (gated.path / "mended").touch()
    assert gated.run(CACHED, **script).ret == 0
    assert gated.report["reused"] >= 12


def test_a_frozen_lock_holder_is_ended_and_costs_no_verdict(gated):
    gated.pytester.makeconftest(SHORT_GRACE)
    result = gated.run("--model-timeout=2", "-n", "2", freeze_once_on="counting")
    assert result.ret == 0
    assert gated.accuracy("blink/counting") == 15 / 16
    result.stdout.fnmatch_lines(["WARNING: a worker gave no sign of life*"])


def test_a_reply_of_ten_megabytes_is_kept_whole_and_not_read(gated):
    gated.blink("counting", "A")
    result = gated.run(CACHED, padding=1_750_000)
    assert result.ret == 1
    assert gated.samples[0]["outcome"] == "unparsed"
    assert len(gated.samples[0]["reply"]) > 10 * 2**20
    pages = [gated.path / "junit.xml", *(gated.path / "spatialtests-report").glob("*.[hm]*")]
    assert max(len(result.stdout.str()), *(page.stat().st_size for page in pages)) < 250_000
