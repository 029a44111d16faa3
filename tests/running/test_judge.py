import pytest

from spatialtests import Request
from spatialtests.answers.text.rubric import ANSWERS
from spatialtests.core.errors import UsageError
from spatialtests.models.registry import resolve
from spatialtests.reporting.failures import failure_text
from tests.support.chat_server import KEY, completion, error
from tests.support.checkpoints import save_tiny_llava, save_tiny_qwen2
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.judges import LITERAL, NO, YES, ssr_row, write_ssrbench
from tests.support.layouts import write_lines
from tests.support.scenes import answer_to, as_reply, clevr_scene, truth_of, write_ir3d

GATE = "ssrbench/existence"


@pytest.fixture
def judged(tmp_path, heard):
    def judged(*replies, thresholds="", says=None, **options):
        heard.clear()
        write_ssrbench(tmp_path, [ssr_row(number) for number in range(len(replies))])
        options = {"judge": LITERAL, "judge_arg": {"says": says} if says else {}, "judge_check": "off", **options}
        recorded = {(GATE, number): reply for number, reply in enumerate(replies)}
        return replay(tmp_path, f"[ssrbench.existence]\n{thresholds}", recorded, **options)[GATE]

    return judged


def test_the_judge_gets_text_alone_and_only_where_there_is_an_answer(judged, heard):
    cut = {"reply": "A cat, or rather", "truncated": True}
    result = judged("<think>a dog</think>A cat.", "A dog.", " ", cut, thresholds="accuracy = 0.5")
    assert result.verdict == "fail"
    assert accuracy(result) == 0.25
    assert accuracy(result, "judge_score") == 0.3
    assert [request.images for request in heard] == [[], []]
    assert "What is in picture 0?\nReference answer: cat" in heard[0].prompt
    assert "<reply>\nA cat.\n</reply>" in heard[0].prompt
    assert f'replied "A dog.", on which the judge said "{NO}"' in failure_text(result)


def test_a_plain_verdict_is_an_error_only_where_the_score_is_gated(judged):
    result = judged("cat", " ", says=["Yes"], thresholds="accuracy = 0.4")
    assert result.verdict == "pass"
    assert list(result.metrics) == ["accuracy"]
    result = judged("cat", " ", says=["Yes"], thresholds="judge_score = 0")
    assert result.verdict == "error"
    assert "no such score to 1 of 2 samples" in result.error


def test_an_unreadable_reply_is_asked_again_and_only_the_readable_one_is_kept(judged, heard):
    script = {"says": ["Hmm.", "<think>Let me...", YES], "judge_version": "1"}
    assert accuracy(judged("cat", **script)) == 1
    assert [request.max_new_tokens for request in heard] == [256, 256, 2048]
    assert len({one.prompt for one in heard}) == 3
    assert accuracy(judged("cat", **script)) == 1
    assert heard == []


def test_a_reply_that_stays_unreadable_is_an_error_and_is_not_cached(judged, heard, tmp_path):
    result = judged("cat", says=["The eyes have it."], judge_version="1")
    assert result.verdict == "error"
    assert result.metrics == {}
    assert len(heard) == 3
    assert "no verdict from the judge" in result.error
    assert "The eyes have it." in result.error
    assert not (tmp_path / "cache/replies").exists()


def test_the_judge_its_version_and_its_prompt_decide_what_is_asked_again(judged, heard, tmp_path):
    (tmp_path / "own.txt").write_text("Reference answer: {truth}\n{Reply} As {'pred': ...}")
    first, own = {"judge_version": "1"}, {"judge_version": "1", "judge_prompt": tmp_path / "own.txt"}
    seen = [(judged("{truth}", **one), len(heard)) for one in (first, first, {"judge_version": "2"}, {}, {}, own)]
    assert [asked for _, asked in seen] == [1, 0, 1, 1, 1, 1]
    assert heard[0].prompt == "Reference answer: cat\n<reply>\n{truth}\n</reply> As {'pred': ...}"
    assert len({str(result.provenance[GATE].judge) for result, _ in seen}) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "ssrbench/existence needs a judge, and has none"),
        ({"judge": "python:nowhere:Judge"}, "--judge=python:nowhere:Judge: there is no module"),
        ({"judge": "openai:big"}, "Pass --judge-arg base_url"),
        ({"judge": LITERAL, "judge_prompt": "absent.txt"}, "cannot read .*absent.txt"),
        ({"judge": LITERAL, "judge_prompt": "own.txt"}, r"own.txt: the judge would not see the reply. Add \{reply\}"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_asked(tmp_path, monkeypatch, watched, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    (tmp_path / "own.txt").write_text("Is {truth} right?")
    with pytest.raises(UsageError, match=message):
        run(tmp_path, "[tabletop.size_easy]\n[ssrbench.existence]", WATCHER, **options)
    assert watched == []


def test_a_baseline_is_graded_by_todays_judge(judged):
    judged(*["A dog."] * 12, says=[NO], update=True, force=True)
    lenient = judged(*["A bird."] * 12, says=[YES], thresholds="max_drop = 0.5")
    assert lenient.baseline.metrics["accuracy"].value == 1
    assert lenient.baseline.fixed == []
    assert lenient.baseline.unlike[0].count("says = ") == 2


def test_other_words_that_are_right_too_are_no_change(judged):
    judged("A cat.", "A dog.", "A cat.", update=True)
    changes = judged("It is a cat.", "A bird.", "A dog.").baseline
    assert changes.reworded == ["0"]
    assert changes.changed == ["1"]
    assert changes.broke == ["2"]
    assert changes.unlike == []


def test_a_recorded_judge_speaks_of_todays_replies_and_the_snapshot_of_the_old_ones(judged, tmp_path):
    def recording(verdict, **line):
        return f"replay:{write_lines(tmp_path / 'verdicts.jsonl', [{'gate': GATE, 'id': 0, 'reply': verdict, **line}])}"

    judged("A cat.", judge=recording(YES), update=True)
    assert judged("A dog.", judge=recording(NO)).baseline.broke == ["0"]
    assert "no verdict on this reply" in judged("Yes", judge=f"replay:{tmp_path / 'replies.jsonl'}").error
    # In a run's own samples.jsonl, `reply` is the model's.
    assert accuracy(judged("Yes", judge=recording("Yes", format=1, judge_reply=NO))) == 0
    assert "no verdict on this reply" in judged("Yes", judge=recording("Yes", format=1)).error
    assert "no verdict on this reply" in judged("A dog.", judge=recording("A cat.", format=1, judge_reply=YES)).error


def test_a_served_judge_and_its_outage(judged, server):
    served = {"judge": "openai:big", "judge_arg": {"base_url": server.url, "api_key": KEY, "deadline": 0}}
    server.answers(completion(NO), error(401, f"{KEY} has expired"))
    result = judged("A cat.", **served)
    assert accuracy(result) == 0
    assert server.calls[0].body["temperature"] == 0
    assert server.calls[0].body["messages"][0]["content"].startswith("You grade")
    broken = judged("A cat.", **served)
    assert broken.verdict == "error"
    assert "401" in broken.error
    assert KEY not in result.model_dump_json() + broken.model_dump_json()


def test_scenes_get_a_judge_only_when_its_scores_are_asked_for(tmp_path, heard):
    write_ir3d(tmp_path, scenes := [clevr_scene(number=0), clevr_scene(number=1)])
    texts = (as_reply(answer_to(truth_of(scenes[0]), "turned")), "No JSON.")
    replies = {("ir3d/test", f"CLEVR_val_00000{number}"): text for number, text in enumerate(texts)}
    judge = {"judge": LITERAL, "judge_arg": {"says": ['{"appearance": 5, "layout": 2, "overall": 4}']}}
    assert (
        "in its self-check" in replay(tmp_path, "[ir3d.test]\njudge_layout = 0.2", replies, **judge)["ir3d/test"].error
    )
    heard.clear()
    judge["judge_check"] = "off"
    assert replay(tmp_path, "[ir3d.test]\nrecall = 0.5", replies, **judge)["ir3d/test"].verdict == "measured"
    assert heard == []
    for thresholds, options in (("judge_layout = 0.2", {}), ("", {"measure": "judge"})):
        result = replay(tmp_path, f"[ir3d.test]\n{thresholds}", replies, **judge, **options)["ir3d/test"]
        assert [accuracy(result, f"judge_{name}") for name in ("appearance", "layout", "overall")] == [0.5, 0.2, 0.4]
    listed = [line for line in heard[0].prompt.splitlines() if line.startswith('{"name"')]
    assert sorted(listed[:4]) == listed[4:]  # Both scenes are in one frame.
    with pytest.raises(UsageError, match="ir3d/test needs a judge"):
        replay(tmp_path, "[ir3d.test]\njudge_overall = 0.2", replies)


@pytest.mark.parametrize("save", [save_tiny_qwen2, save_tiny_llava])
def test_a_checkpoint_judges_greedily_and_in_batches_as_it_does_singly(tmp_path, save):
    found = resolve(str(save(tmp_path / "judge")), version=None, cache=tmp_path)
    judge = found.as_helper().load({})
    requests = [Request(ANSWERS.template[:length], [], 12) for length in (5, 60, 23)]
    together = judge.generate(requests)
    assert together == [judge.generate([request])[0] for request in requests]
    assert len({reply.text for reply in together}) == 3


def test_a_model_under_test_may_not_be_text_only(tmp_path):
    with pytest.raises(UsageError, match="has no image processor"):
        run(tmp_path, "[tabletop.size_easy]", save_tiny_qwen2(tmp_path / "model"), limit=1)
