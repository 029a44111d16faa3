import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import read_reply
from spatialtests.answers.yes_no import YesNo
from spatialtests.core.records import Reply

WRAPPINGS = st.sampled_from(
    [
        "{}",
        " {}.\n",
        "**{}**",
        "`{}`",
        '"{}"',
        "<s> {}</s>",
        "{}<|im_end|>",
        "Answer: {}",
        "The answer is {}.",
        "The correct answer is:\n\n{}",
        "Final answer: **{}**",
        "I think it is {}.",
        "Looking closely, I would say {}.",
        "{}. That is what the photo shows.",
        "<answer>{}</answer>",
        "$\\boxed{{\\text{{{}}}}}$",
        '```json\n{{"answer": "{}"}}\n```',
        "<think>It could be A, B, yes, no, 7 or the mug.</think>\n{}",
    ]
)
PHRASES = ["the mug", "left", "right", "in front", "behind", "the TV", "less than 1/2", "1/2", "man in a red hat"]
PHRASES += ["man in a blue hat", "person's hand", "1.5 times the height", "they have the same size", "not sure"]
OPTIONS = st.lists(st.sampled_from(PHRASES), min_size=2, max_size=6, unique=True).map(tuple)
SCRAPS = [*PHRASES, *"ABC()?.,:\n*-", " or ", " not ", "answer is ", "yes", "no", "2", "one", " so ", "<think>", " "]
TEXTS = st.text() | st.lists(st.sampled_from(SCRAPS)).map("".join) | st.lists(st.sampled_from(SCRAPS)).map(" ".join)


@given(OPTIONS, WRAPPINGS, st.sampled_from(["{0}", "({0})", "({0}) {1}", "{0}. {1}", "{0}) {1}", "{1}"]), st.data())
def test_a_wrapped_letter_is_read(options, wrapping, style, data):
    form = Choice(options, lettered=True)
    letter, option = data.draw(st.sampled_from(list(zip(form.answers, options, strict=True))))
    assert read_reply(Reply(wrapping.format(style.format(letter, option))), form).answer == letter


@given(OPTIONS, WRAPPINGS, st.sampled_from([str, str.upper, str.capitalize]), st.data())
def test_a_wrapped_option_is_read(options, wrapping, case, data):
    option = data.draw(st.sampled_from(options))
    assert read_reply(Reply(wrapping.format(case(option))), Choice(options)).answer == option


@given(st.integers(0, 999), WRAPPINGS)
def test_a_wrapped_count_is_read(count, wrapping):
    assert read_reply(Reply(wrapping.format(count)), Count()).answer == count


@given(st.sampled_from(["yes", "no", "Yes", "NO"]), WRAPPINGS)
def test_a_wrapped_yes_or_no_is_read(word, wrapping):
    assert read_reply(Reply(wrapping.format(word)), YesNo()).answer == word.lower()


@given(OPTIONS, TEXTS, st.data())
def test_the_order_of_options_changes_nothing(options, text, data):
    shuffled = tuple(data.draw(st.permutations(options)))
    assert Choice(shuffled).read(text) == Choice(options).read(text)


@given(OPTIONS, st.sampled_from([" or ", ", ", " / ", "\n", ". "]))
def test_naming_every_option_is_no_answer(options, separator):
    assert Choice(options).read(separator.join(options)) is None


@given(OPTIONS | st.lists(st.text(), min_size=2, max_size=4).map(tuple), st.booleans(), TEXTS, st.booleans())
def test_any_text_gives_a_valid_answer_or_none(options, lettered, text, truncated):
    reply, form = Reply(text, truncated), Choice(options, lettered)
    assert read_reply(reply, form).answer in (*form.answers, None)
    assert read_reply(reply, YesNo()).answer in ("yes", "no", None)
    count = read_reply(reply, Count()).answer
    assert count is None or count >= 0


def test_no_repetition_makes_a_reader_hang():
    script = """
from spatialtests import Choice, Count, Reply, YesNo
from spatialtests.answers.form import MAX_ANSWER_CHARACTERS, read_reply
forms = Count(), YesNo(), Choice(("left", "right"), True), Choice(("1", "2"))
for piece in ["(A) ", "A", "1", "1,", "1. ", " ", "(", "<a", "answer is the ", "left ", "no, ", "A or ", "not left, "]:
    for form in forms:
        read_reply(Reply(piece * (MAX_ANSWER_CHARACTERS // len(piece))), form)
"""
    # In a process of its own, since a regular expression that runs away cannot be interrupted.
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
