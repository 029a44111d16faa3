import pytest

from spatialtests.benchmarks.realworldqa import REALWORLDQA
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import LETTER_ONLY, cell, samples_of, write_table, write_test_split
from tests.support.engine import accuracy, replay

CHOICE = f"Which lane is free?\n\nA. Left\nB. Right\nC. Both\n{LETTER_ONLY}"

SHORT = "What lies ahead?\nPlease answer directly with a single word or number."


def row(question, answer):
    return {"image": cell(answer), "question": question, "answer": answer}


def test_rows_are_numbered_across_shards_and_sent_unchanged(tmp_path):
    write_table(tmp_path / "data/test-00001-of-00002.parquet", [row(SHORT, "Yes")])
    write_table(tmp_path / "data/test-00000-of-00002.parquet", [row(CHOICE, "B")])
    choice, short = samples_of(REALWORLDQA, "test", tmp_path)
    assert [choice.id, short.id] == ["0", "1"]
    assert [choice.questions[0].prompt, short.questions[0].prompt] == [CHOICE, SHORT]
    assert [choice.slices["kind"], short.slices["kind"]] == ["choice", "short_answer"]


@pytest.mark.parametrize(
    ("question", "truth", "right", "wrong"),
    [
        (CHOICE, "B", "The right lane.", "Both"),
        (CHOICE, "Both", "both", "Left"),
        (SHORT, "P", "p", "R"),
        (SHORT, "Yes", "Yes, it does.", "Not sure"),
        (SHORT, "2", "Two.", "2 or 3"),
        (SHORT, "0", "There are no cars.", "10"),
        (SHORT, "Downhill", "**downhill**.", "Uphill or downhill"),
    ],
)
def test_each_kind_of_answer_is_read_as_that_kind(tmp_path, question, truth, right, wrong):
    write_test_split(tmp_path, [row(question, truth)])
    for reply, score in ((right, 1), (wrong, 0)):
        (result,) = replay(tmp_path, "[realworldqa.test]", {("realworldqa/test", "0"): reply}).values()
        assert accuracy(result) == score


def test_a_letter_that_is_no_option_is_an_error(tmp_path):
    write_test_split(tmp_path, [row(CHOICE, "D")])
    with pytest.raises(DataError, match="row 1: the answer 'D' is not one of: A, B, C"):
        samples_of(REALWORLDQA, "test", tmp_path)
