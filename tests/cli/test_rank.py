"""`spatialtests rank`, and how commands name many models."""

import json
from collections import Counter

import pytest

from spatialtests.cli import main
from spatialtests.cli.model_names import models_named
from tests.support.graded import write_rows
from tests.support.layouts import read_lines

POOR, FAIR, GOOD, TWIN, BROKEN = (
    f"python:tests.support.graded:{name}" for name in ("Poor", "Fair", "Good", "Twin", "Broken")
)


@pytest.fixture
def ranked(tmp_path, monkeypatch):
    """Gives the exit code and the JSON. The file's margin needs a baseline, and there is none."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "thresholds.toml").write_text(f"{write_rows(tmp_path, 'near', 400)}max_drop = 0.1")

    def rank(*models):
        code = main(["rank", *models, "--model-version=1", "--answers=cache", "--json=ranking.json"])
        return code, json.loads((tmp_path / "ranking.json").read_text())

    return rank


def standings(result):
    return [(row["model"], row["standing"]) for row in result["ranking"]]


def test_it_names_the_best_and_its_twin_and_spends_little_on_the_rest(ranked, tmp_path, capsys):
    code, result = ranked(POOR, GOOD, FAIR, TWIN)
    assert (code, result["best"]) == (0, GOOD)
    assert standings(result) == [(GOOD, "best"), (TWIN, "tied"), (FAIR, "worse"), (POOR, "worse")]
    assert f"These cannot be told from it: {TWIN}." in capsys.readouterr().out
    assert result["asked"] == sum(len(call["prompts"]) for call in read_lines(tmp_path / "calls.jsonl")) < 2 * 400 + 160
    loads = Counter(line["model"] for line in read_lines(tmp_path / "loads.jsonl"))
    assert loads == {"Good": 2, "Twin": 2, "Fair": 1, "Poor": 1}
    assert ranked(POOR, GOOD, FAIR, TWIN)[1] | {"reused": 0} == result | {"asked": 0, "reused": 0}


@pytest.mark.parametrize("models", [(BROKEN, GOOD), (GOOD, BROKEN)])
def test_a_model_that_breaks_is_an_error_and_not_the_worst(ranked, models):
    code, result = ranked(*models)
    assert code == 3
    assert standings(result) == [(GOOD, "best"), (BROKEN, "error")]


@pytest.mark.parametrize("models", [[GOOD], [GOOD, GOOD], [GOOD, "./missing"]])
def test_too_few_or_unknown_models_are_refused_before_any_loads(ranked, tmp_path, models):
    assert main(["rank", *models]) == 4
    assert not (tmp_path / "loads.jsonl").exists()


def test_an_output_folder_stands_for_its_checkpoints_in_step_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("checkpoint-1000", "checkpoint-200", "checkpoint-best", "runs"):
        (tmp_path / "out" / name).mkdir(parents=True)
    in_order = ["out/checkpoint-200", "out/checkpoint-1000"]
    assert models_named(["org/base", "out"]) == ["org/base", *in_order]
    assert models_named(sorted(in_order)) == in_order
    assert models_named(["vllm:out"]) == [f"vllm:{spec}" for spec in in_order]


def test_an_order_that_no_shell_made_is_kept():
    backwards = ["out/checkpoint-300", "out/checkpoint-200", "out/checkpoint-100"]
    assert models_named(backwards) == backwards
