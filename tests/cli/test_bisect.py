"""`spatialtests bisect`."""

import json
from collections import Counter
from pathlib import Path

import pytest

from spatialtests.engine.early_stop import StoppedRun
from tests.support import graded
from tests.support.layouts import read_lines, write_lines
from tests.support.releases import GATE, TABLE, answers

SKILLS = {"g": graded.Good, "b": graded.Poor, "x": graded.Broken}
ROWS = 60


def __getattr__(name):
    """The models: g3 is a good one, b3 a bad one and x3 one that raises. Each logs its loads under its name."""
    if name[0] not in SKILLS or not name[1:].isdigit():
        raise AttributeError(name)
    return type(name, (SKILLS[name[0]],), {})


def spec(name):
    return f"python:{__name__}:{name}"


def specs(kinds):
    return [spec(f"{kind}{number}") for number, kind in enumerate(kinds)]


def loads():
    return Counter(line["model"] for line in read_lines(Path("loads.jsonl")))


@pytest.fixture
def bisected(command, tmp_path):
    """Gives the exit code, the JSON and the output."""
    (tmp_path / "thresholds.toml").write_text(f"{graded.write_rows(tmp_path, 'near', ROWS)}accuracy = 0.7")

    def bisect(*arguments, gate="lab/near"):
        code, output = command("bisect", gate, *arguments, "--model-version=1", "--answers=cache", "--json=found.json")
        return code, json.loads(Path("found.json").read_text()) if code != 4 else None, output

    return bisect


def test_it_halves_and_says_what_it_assumed(bisected):
    models = specs("gggggbbbb")
    code, found, output = bisected(*models)
    assert (code, found["first_bad"], found["before"]) == (1, spec("b5"), spec("g4"))
    assert loads().keys() == {"g0", "b8", "g4", "b6", "b5"}
    assert loads()["b5"] == 1
    assert found["assumed_good"] == models[1:4]
    assert f"assumed not to block since a later model does not: {', '.join(models[1:4])}. To try every" in output
    assert found["asked"] == sum(len(call["prompts"]) for call in read_lines(Path("calls.jsonl"))) < 5 * ROWS
    assert bisected(*models)[1] | {"reused": 0} == found | {"asked": 0, "reused": 0}


def test_it_lists_every_sample_that_broke(bisected):
    _, found, output = bisected(*specs("gb"))
    prompts = {call for line in read_lines(Path("calls.jsonl")) for call in line["prompts"]}
    good, poor = graded.Good(), graded.Poor()
    broke = {prompt.split()[2] for prompt in prompts if good._reply(prompt) != poor._reply(prompt)}
    assert len(prompts) == ROWS
    assert {sample["id"] for sample in found["broke"]} == broke
    assert all(one["reply"] != one["reply_before"] == one["truth"] for one in found["broke"])
    assert f"Against {spec('g0')}, {len(broke)} samples broke" in output


@pytest.mark.parametrize(
    ("kinds", "first_bad", "code"),
    [
        ("ggbgg", "b2", 1),
        ("gbgbg", "b1", 1),
        ("bggb", "b0", 1),
        ("ggg", None, 0),
        ("gxg", None, 3),
        ("gxb", None, 3),
        ("gbx", "b1", 3),
    ],
)
def test_a_lone_bad_model_is_found_and_a_broken_one_is_never_bad(bisected, kinds, first_bad, code):
    exit_code, found, _ = bisected(*specs(kinds))
    assert (exit_code, found["first_bad"]) == (code, first_bad and spec(first_bad))
    assert found["assumed_good"] == []


def test_all_and_then_the_cache_find_what_halving_passes_over(bisected):
    models = specs("gbggb")
    assert bisected(*models)[1]["first_bad"] == spec("b4")
    _, found, _ = bisected(*models, "--all")
    assert found["first_bad"] == spec("b1")
    assert [model["n"] for model in found["models"]] == [ROWS] * 5
    _, found, _ = bisected(*models)
    assert (found["first_bad"], found["asked"]) == (spec("b1"), 0)


def test_a_wrong_early_stop_does_not_decide_the_answer(bisected, monkeypatch):
    def blocks(self, gate, real=StoppedRun.result_of):
        result, members = real(self, gate) or (None, ())
        return result and (result.model_copy(update={"verdict": "fail"}), members)

    monkeypatch.setattr(StoppedRun, "result_of", blocks)
    _, found, output = bisected(*specs("gb"))
    assert f"{spec('g0')}: fail, settled after" in output
    assert found["first_bad"] == spec("b1")


def test_a_first_model_that_blocks_is_compared_with_the_baseline(releases, command):
    releases.accept(answers(), f"{TABLE}max_drop = 0.1")
    lines = [{"gate": GATE, "id": str(row), "reply": reply} for row, reply in enumerate(answers(broken=70))]
    worse = f"replay:{write_lines(releases.folder / 'worse.jsonl', lines)}"
    code, output = command("bisect", "sphere", worse, "--data=sphere=data", "--answers=cache")
    assert code == 1
    assert "Against the baseline, 70 samples broke" in output


@pytest.mark.parametrize(
    ("table", "gate", "model", "message"),
    [
        ("", "lab/naer", spec("g1"), "Did you mean 'lab/near'"),
        ("", "lab/near", "./missing", "missing"),
        ("[tabletop.size_easy]", "tabletop/size_easy", spec("g1"), "no model can block"),
        ("[tabletop.size_easy]\n[tabletop.size_hard]", "tabletop", spec("g1"), "Name one of"),
        ("max_drop = 0.2", "lab/near", spec("g1"), "need a baseline"),
    ],
)
def test_what_cannot_be_searched_is_refused_before_any_model_loads(bisected, table, gate, model, message):
    Path("thresholds.toml").write_text(f"{Path('thresholds.toml').read_text()}\n{table}")
    code, _, output = bisected(spec("g0"), model, gate=gate)
    assert code == 4
    assert message in output
    assert not Path("loads.jsonl").exists()
