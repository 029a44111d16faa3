"""`spatialtests plan`. Its counts are checked against those of the run that follows."""

import json
from pathlib import Path

import pytest

from spatialtests.benchmarks import erqa
from spatialtests.cli import main
from spatialtests.core.run_dir import RunDir
from spatialtests.running.costs import costs_of
from tests.support.chat_server import completion
from tests.support.harness_data import TABLES, write_table
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import picture, write_lines
from tests.support.project import SCRIPTED

VERSIONED = "--model-version=1"


@pytest.fixture
def plan(project, capsys):
    """Takes a run's arguments, and gives the exit code, the output and the JSON."""
    project.blink("counting", "AABB")
    project.blink("jigsaw", "AB")
    project.thresholds("[blink.counting]\n[blink.jigsaw]")

    def run(*arguments, **model_arguments):
        given = [one for one in project.arguments(*arguments, **model_arguments) if not one.startswith("--junit")]
        capsys.readouterr()
        code, path = main(["plan", *given, "--json=plan.json"]), project.path / "plan.json"
        return code, "".join(capsys.readouterr()), json.loads(path.read_text()) if path.exists() else None

    return run


def counts(figures):
    return figures["asked"], figures["reused"]


def test_its_counts_are_the_runs_with_probes_shared_requests_and_a_partly_filled_cache(project, plan):
    project.run_here(VERSIONED, "--limit=2", "-k", "counting")
    project.thresholds(
        """
        [blink.counting]
        settings = { measure = ["order", "blank"] }
        [blink."counting@twin"]
        [blink.jigsaw]
        [blink.pooled]
        """
    )
    (project.path / "loads.jsonl").unlink()
    code, output, planned = plan(VERSIONED)
    assert code == 0
    assert not project.loads
    assert "requests: 12 to ask, 2 reused" in output
    project.run_here(VERSIONED)
    assert counts(planned) == counts(project.report)
    assert counts(plan(VERSIONED)[2]) == (0, 14)


def test_second_tries_in_the_cache_are_counted_as_the_run_does(project, plan):
    project.run_here(VERSIONED, truncate_on="counting_1")
    planned = plan(VERSIONED, truncate_on="counting_1")[2]
    project.run_here(VERSIONED, truncate_on="counting_1")
    assert counts(planned) == counts(project.report) == (0, 7)


def test_a_recording_is_counted_as_the_run_does(project, plan):
    write_lines(project.path / "old.jsonl", [{"gate": "blink/jigsaw", "id": "jigsaw_0", "reply": "A"}])
    planned = plan("--model=replay:old.jsonl")[2]
    project.run_here("--model=replay:old.jsonl")
    assert counts(planned) == counts(project.report)


def test_time_and_tokens_are_unknown_until_a_run_has_measured_them_and_outlast_a_cached_run(project, plan, server):
    server.script = lambda call: completion()
    model = ("--model=openai:old", VERSIONED, "--model-arg", f"base_url={server.url}")
    _, output, planned = plan(*model)
    assert (planned["seconds"], planned["prompt_tokens"]) == (None, None)
    assert "No earlier run has measured blink/counting, blink/jigsaw" in output
    assert not server.calls

    project.run_here(*model, "--limit=2")
    measured = project.report["costs"]
    project.run_here(*model, "--limit=2")
    assert project.report["costs"] == measured
    _, output, planned = plan(*model)
    assert (planned["asked"], planned["prompt_tokens"], planned["completion_tokens"]) == (2, 200, 10)
    assert planned["seconds"] == measured["blink/counting"]["seconds"] > 0
    assert "estimated from openai:old" in output

    Path("spatialtests-report").rename("elsewhere")
    assert plan(*model)[2]["seconds"] is None
    assert plan(*model, "--like=elsewhere")[2] == planned


def test_batches_that_overlap_share_the_time_on_the_clock():
    with RunDir.create() as run_dir:
        batches = [["a", 4, 0, 0, 10, 100, 110], ["a", 4, 0, 0, 5, 100, 105], ["b", 1, 0, 0, 5, 105, 110]]
        run_dir.batches.add(map(json.dumps, batches))
        costs = costs_of(run_dir, model="m")
    assert {task: (cost.requests, cost.seconds) for task, cost in costs.items()} == {"a": (8, 7.5), "b": (1, 2.5)}


def test_it_names_what_would_be_downloaded_and_downloads_none_of_it(project, plan):
    write_table(project.path / "hub" / erqa.REPOSITORY / LATEST / "test.parquet", TABLES["erqa"].rows)
    project.thresholds("[blink.jigsaw]\n[erqa.other]")
    with hub_in_this_process(project.path, erqa.REPOSITORY) as downloaded:
        code, output, planned = plan()
        assert (code, downloaded()) == (0, [])
        assert "downloads: erqa (size unknown)" in output
        assert {task: counts(row) for task, row in planned["subsets"].items()} == {
            "blink/jigsaw": (2, 0),
            "erqa/other": (14, None),
        }
        assert main(["fetch", "erqa/other"]) == 0
        assert counts(plan()[2]) == (3, 0)

        planned = plan("--model=someone/unfetched")[2]
        assert planned["downloads"] == [{"name": "someone/unfetched", "megabytes": None}]
        assert counts(planned) == (3, None)


def test_it_ends_as_the_run_would_where_that_cannot_start(project, plan):
    project.thresholds("[blink.counting]\nmax_proven_drop = 0\n[blink.art_style]")
    assert plan()[0] == 4
    code, output, planned = plan("--snapshot-update")
    assert (code, planned["asked"]) == (3, 4)
    assert "ERROR: blink/art_style cannot run" in output
    assert not (project.path / "__snapshots__").exists()


def test_it_says_what_it_does_not_count(project, plan):
    project.thresholds("[tabletop.size_easy]\n[blink.counting]")
    _, output, planned = plan("blink/counting", SCRIPTED, "--early-stop")
    assert list(planned["subsets"]) == ["blink/counting"]
    assert "This model's replies are not cached" in output
    assert "These are the figures of a full run" in output


def test_neither_a_depth_model_nor_a_judge_is_loaded(project, plan):
    project.pytester.mkdir("depth").joinpath("config.json").write_text('{"model_type": "depth_pro"}')
    write_lines(project.path / "rows.jsonl", [{"image": "0.png", "question": "What is it?", "answer": "a cup"}])
    (project.path / "0.png").write_bytes(picture(0))
    project.thresholds('[lab.names]\nfile = "rows.jsonl"\nform = "text"')
    code, output, planned = plan("--depth=depth", SCRIPTED.replace("--model", "--judge"))
    assert (code, planned["asked"], project.loads) == (0, 1, [])
    assert "Not counted: the judge's requests for lab/names" in output
    assert "Not counted: estimating depth for lab/names" in output


def test_without_a_model_the_requests_are_counted_and_the_cache_is_unknown(plan, command, project, monkeypatch):
    monkeypatch.chdir(project.path)
    code, output = command("plan", "--data=blink=data")
    assert code == 0
    assert output.splitlines()[3].split() == ["in", "all", "~6", "unknown", "unknown", "unknown", "unknown"]
