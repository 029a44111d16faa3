import pytest

from spatialtests.answers.choice import Choice
from spatialtests.answers.form import MAX_ANSWER_CHARACTERS, read_reply
from spatialtests.answers.reading.reasoning import left_open
from spatialtests.core.records import NoReply, Reply

FORM = Choice(("the lamp", "the sofa"), lettered=True)


@pytest.mark.parametrize(
    ("reply", "answer", "outcome"),
    [
        (Reply("<think>maybe A</think>B"), "B", "answered"),
        (Reply("maybe A</think>B"), "B", "answered"),
        (Reply("[THINK]The answer is A[/THINK] B"), "B", "answered"),
        (Reply("<think>maybe A", truncated=True), None, "truncated"),
        (Reply("<think>The answer is A"), None, "truncated"),
        (Reply("<think>The answer is A</think>"), None, "unparsed"),
        (Reply("maybe A", truncated=True), None, "truncated"),
        (Reply("Let us look at (A) first, which", truncated=True), None, "truncated"),
        (Reply("(B) the sofa. It stands right in fr", truncated=True), "B", "answered"),
        (Reply("(A) the lamp: this one is far from", truncated=True), None, "truncated"),
        (Reply("", truncated=True), None, "truncated"),
        (Reply("A", refused=True), None, "refused"),
        (Reply("Hmm."), None, "unparsed"),
        (NoReply("the server is down"), None, "error"),
    ],
)
def test_outcomes(reply, answer, outcome):
    reading = read_reply(reply, FORM)
    assert reading.answer == answer
    assert reading.outcome == outcome


def test_the_size_limit_spares_reasoning():
    filler = "word " * MAX_ANSWER_CHARACTERS
    assert read_reply(Reply(f"<think>{filler}</think>B"), FORM).answer == "B"
    assert read_reply(Reply(f"B. {filler}"), FORM).outcome == "unparsed"


def test_a_prompt_can_open_the_reasoning():
    assert left_open("assistant\n<think>\n") == "<think>"
    assert left_open("assistant\n<think>\n\n</think>\n") == ""
