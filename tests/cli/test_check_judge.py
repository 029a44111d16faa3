import json
import re

import pytest

from spatialtests.answers.text.rubric import ANSWERS
from spatialtests.cli import main
from spatialtests.cli.check_judge import built_in_cases
from spatialtests.running.judging import self_check
from tests.support.judges import LITERAL


class Oracle:
    """Knows the labels, and has nothing readable to say about the kite."""

    def generate(self, requests):
        labels = {ANSWERS.question(*case[1:4]).prompt: case.correct for case in built_in_cases()}
        easy = self_check.for_rubric(ANSWERS)
        labels |= {case.question.prompt: case in easy.to_accept for case in (*easy.to_accept, *easy.to_reject)}
        return ["Hmm." if "kite" in one.prompt else ("No", "Yes")[labels[one.prompt]] for one in requests]


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def check(*arguments, says=None):
        script = [f"--judge={LITERAL}", "--judge-arg", f"says={json.dumps([says])}"] if says else []
        code = main(["check-judge", "--answers=cache", *script, *arguments])
        return code, re.sub(" +", " ", "".join(capsys.readouterr()))

    return check


def test_a_judge_that_always_says_yes_agrees_on_half_and_fails(check):
    code, shown = check(says="Yes")
    assert code == 1
    assert "all 60 30 30 0 0" in shown
    assert "agreement: 0.500" in shown
    assert "a run would refuse this judge" in shown


def test_unreadable_replies_count_against_it(check, tmp_path):
    (tmp_path / "thresholds.toml").write_text(f'[settings]\njudge = "python:{__name__}:Oracle"')
    code, shown = check("--min-agreement=0.9")
    assert code == 0
    assert "negation 12 10 0 0 2" in shown
    assert "agreement: 0.967" in shown
    assert check("--min-agreement=98%")[0] == 1


def test_a_judge_that_gives_no_verdict_is_not_measured(check):
    assert check(says="Hmm.")[0] == 3
    assert check(f"--judge={LITERAL}", "--judge-arg", "unknown=1")[0] == 3
    assert check()[0] == 4
