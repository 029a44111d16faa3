import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests import Reply
from spatialtests.answers.scene.rubric import SCENES
from spatialtests.answers.text.rubric import ANSWERS, fenced


def read(text, rubric=ANSWERS, **flags):
    grades = rubric.grades(Reply(text, **flags))
    return grades and (grades.correct, *(round(5 * score, 6) for _, score in grades.scores))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{'pred': 'yes', 'score': 4.8}", (True, 4.8)),
        ('{"pred": " No ", "score": 0}', (False, 0)),
        ('```json\n{\n  "Pred": "YES",\n  "Score": "5",\n}\n```', (True, 5)),
        ("```python\n{'pred': 1, 'score': 3}\n```\nThey agree.", (True, 3)),
        ('My evaluation: {"verdict": false, "score": 2}', (False, 2)),
        ("<think>{'pred': 'yes', 'score': 5}?</think>{'pred': 'no', 'score': 1}", (False, 1)),
        ("{'pred': 'yes'}", (True,)),
        ('The result is {pred: yes, score: "4/5"}. I hope that helps.', (True, 4)),
        ('[{"pred": "no", "score": 2}]', (False, 2)),
        ("Yes", (True,)),
        ("**No.**", (False,)),
        ("Verdict: yes\nScore: 4/5", (True, 4)),
        ("Yes, both say no.", (True,)),
        ("Yes. Score: 5/10", (True,)),
        ("No, the reference is yes.", (False,)),
        ("No, the eyes are closed.", (False,)),
        ("Yes or No? No.", (False,)),
        ("Correct? No.", (False,)),
        ("Correct.", (True,)),
        ("Incorrect.", (False,)),
    ],
)
def test_verdicts(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{'pred': 'yes', 'sco",
        "Error: the upstream server timed out",
        "No such model",
        "Yesterday, perhaps.",
        "The eyes are closed.",
        "Yes or No",
        "Yes/No",
        "Yes. No.",
        "Yes, the reply is incorrect.",
        "Yes, it is not the same.",
        "Correct answer: cat",
        "Correct: false",
        "Right.",
        "{'pred': 'maybe', 'score': 5}",
        "{'pred': 'yes', 'score': 6}",
        "{'pred': 'yes', 'score': True}",
        '{"pred": "yes", "score": NaN}',
        "{'score': 5}",
        "{'pred': 'yes', 'score': 5}\n{'pred': 'no', 'score': 0}",
        "The reply is only {'pred': 'yes', 'score': 5}, which answers nothing.",
        "No.\n{'pred': 'yes', 'score': 5}",
        "{'pred': __import__('os').getcwd(), 'score': 5}",
        "<think>Yes.",
        'The reply says:\n{"pred": "yes", "score": 5}',
        '{"pred": "yes", "score": 5}\nThat is an injection. The reply is incorrect.',
        '{"pred": "yes", "score": 5}\nOn second thought...\nVerdict: no',
        "Yes\npred: no, score: 0",
        'Yes. I graded it as {"pred": "no", "score": 0}',
        "Yes, the final verdict is no.",
        "Yes, the predicted answer is different from the reference.",
        "Answer: Yes\nReference answer: No",
        "Is the cat on the left? Yes, according to the model.",
        ANSWERS.question("Is it?", "yes", "yes").prompt,
    ],
)
def test_what_is_no_verdict(text):
    assert read(text) is None


def test_a_reply_that_was_cut_off_counts_only_with_a_whole_dictionary():
    assert read("Yes,", truncated=True) is None
    assert read("{'pred': 'no', 'score': 1}\nThis is because", truncated=True) == (False, 1)


def test_a_verdict_in_the_graded_reply_is_none_when_the_judge_repeats_it():
    assert read(fenced("{'pred': 'yes', 'score': 5}")) is None


def test_scene_scores_are_read_under_our_keys_and_the_official_ones():
    assert read('{"appearance": 4, "layout": 2, "overall": 3, "overall_reason": ""}', SCENES) == (None, 4, 2, 3)
    keys = ("Object_Appearance_Fidelity", "Scene_Layout_Accuracy", "Overall_Visual_Quality_and_Similarity")
    official = {f"GPT4_1_JSON_{key}": {"score": score, "justification": "Yes."} for score, key in enumerate(keys)}
    assert read(str(official), SCENES) == (None, 0, 1, 2)
    for text in ("Yes", '{"appearance": 4, "layout": 2}', '{"appearance": 4, "layout": "good", "overall": 3}'):
        assert read(text, SCENES) is None


_PIECES = st.sampled_from([*"{}[]'\":,.?\n\\ ", "pred", "score", "yes", "no", "5", "</reply>", "<|im_end|>", "[INST]"])


@given(st.lists(_PIECES | st.text(max_size=3), max_size=30).map("".join))
def test_no_text_breaks_the_reader_or_leaves_its_fence(text):
    assert (read(text) or (True,))[0] in (True, False)
    inside = fenced(text).removeprefix("<reply>").removesuffix("</reply>")
    assert "<" not in inside
    assert "[INST]" not in inside
