import pytest

from spatialtests.answers.short_answer import ShortAnswer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Downhill.", "downhill"),
        ("It is green", "green"),
        ("A stop sign", "stop sign"),
        ("The road drops away from us. Answer: **Downhill**", "downhill"),
        ("<answer>Red</answer>", "red"),
        ("Left\n", "left"),
        ("Red or green", None),
        ("Not red", None),
        ("I can't tell", None),
        ("Red?", None),
        ("The light above the red car is green.", None),
        ("...", None),
        ("", None),
    ],
)
def test_only_a_few_words_that_commit_are_an_answer(reply, answer):
    assert ShortAnswer("What is it?").read(reply) == answer


def test_a_word_that_was_cut_short_is_no_answer():
    assert ShortAnswer().read("Down", cut_short=True) is None
