import json

import pytest

from spatialtests.cli import main
from tests.support.judges import LITERAL, NO, YES, Literal, ssr_row, write_ssrbench

IN_MEMORY = "python:tests.support.judges:InMemory"
DATA = "--data=ssrbench=data"


@pytest.fixture
def project(project):
    write_ssrbench(
        project.path / "data", [ssr_row(number, ("existence", "counting")[number % 2]) for number in range(80)]
    )
    project.blink("counting", "AAAA")
    project.thresholds("[ssrbench.existence]\naccuracy = 0.5\n[blink.counting]\n[ssrbench.counting]\naccuracy = 0.5")
    return project


def test_no_judge_loads_until_every_worker_has_let_go_of_the_model(project):
    versions = ("--model-version=1", "--judge-version=1")
    arguments = (DATA, f"--model={IN_MEMORY}", f"--judge={IN_MEMORY}", "--judge-arg", "role=judge", *versions)
    assert project.run(*arguments, "-n2", role="model").ret == 0
    events = (project.path / "memory.log").read_text().splitlines()
    roles = [event.split()[0][1:] for event in events]
    assert roles == ["model"] * roles.count("model") + ["judge"] * roles.count("judge")
    assert sorted(event[1:] for event in events if event[0] == "+") == sorted(
        {one[1:] for one in events if one[0] == "-"}
    )
    assert project.report["asked"] == 84
    assert project.report["judge"]["asked"] == 80
    assert {line.get("judge_reply") for line in project.samples} == {YES, None}

    (project.path / "memory.log").unlink()
    project.run(*arguments, role="model").stdout.fnmatch_lines(["requests to the judge: 0 asked, 80 reused"])
    assert not (project.path / "memory.log").exists()


def test_a_selected_gate_without_a_judge_is_a_usage_error(project):
    result = project.run_here(DATA)
    assert result.ret == 4
    assert project.loads == []
    result.stderr.fnmatch_lines(["*ssrbench/existence needs a judge*"])
    assert project.run_here(DATA, "-k", "blink").ret == 5


def test_a_broken_judge_breaks_the_run_and_the_replies_can_be_judged_again(project, capsys):
    assert project.run_here(DATA, f"--judge={LITERAL}", "--judge-arg", 'says=["Hmm"]', reply="A cat").ret == 3
    assert [outcome for _, outcome in project.junit] == ["passed", "error", "error"]
    assert {(line["score"], line["outcome"]) for line in project.samples if "ssr" in line["gate"]} == {(None, "error")}

    again = (DATA, "--model=replay:spatialtests-report/samples.jsonl", f"--judge={LITERAL}")
    assert project.run_here(*again, "--report=old").ret == 0
    assert project.run_here(*again, "--report=new", "--judge-version=2").ret == 0
    project.thresholds("[ssrbench.existence]\njudge_score = { max_drop = 0.2 }")
    assert [main(["compare", "old", other]) for other in ("old", "new")] == [0, 3]
    assert "Judge the earlier one again" in capsys.readouterr().out


@pytest.mark.parametrize("verdict", [YES, NO])
def test_a_judge_that_says_the_same_to_everything_grades_nothing(project, heard, verdict):
    arguments = (DATA, "-k", "ssrbench", f"--judge={LITERAL}", "--judge-arg", f"says={json.dumps([verdict])}")
    result = project.run_here(*arguments, reply="A dog")
    assert result.ret == 3
    assert set(project.verdicts.values()) == {"error"}
    result.stdout.fnmatch_lines(["*in its self-check on easy cases*--judge-check=off*"])
    assert not any("What is in picture" in request.prompt for request in heard)
    assert project.run_here(*arguments, "--judge-check=off", reply="A dog").ret == (0 if verdict == YES else 1)


def test_the_self_check_is_taken_once(project, heard):
    def easy_cases_asked(reply):
        heard.clear()
        assert project.run_here(DATA, f"--judge={LITERAL}", "--judge-version=1", reply=reply).ret == 0
        return sum("What is in picture" not in request.prompt for request in heard)

    assert [easy_cases_asked(reply) for reply in ("A cat", "It is a cat")] == [16, 0]


def test_a_judge_that_fails_on_the_old_replies_lets_no_model_become_the_baseline_unasked(project, monkeypatch):
    arguments = (DATA, "-k", "existence", f"--judge={LITERAL}", "--snapshot-update")
    assert project.run_here(*arguments, reply="A cat, as before").ret == 0
    grade = Literal._grade
    monkeypatch.setattr(Literal, "_grade", lambda self, prompt: "Hmm" if "as before" in prompt else grade(self, prompt))
    result = project.run_here(*arguments, reply="A cat")
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*the baseline cannot be graded*", "*add --force-update*"])
    assert project.run_here(*arguments, "--force-update", reply="A cat").ret == 0
