import pytest

from spatialtests.benchmarks.mmsi import MMSI
from tests.support.choice_layouts import cell, contents, in_base64, samples_of, write_table, write_tsv
from tests.support.layouts import picture

QUESTION = "Where is the door, seen from point A?\nOptions: A: back left, B: front left, C: behind, and above, D: right"

TYPE = "Positional Relationship (Cam.\N{EN DASH}Obj.)"

ROW = {"question": QUESTION, "answer": "C", "thought": "SECRET"}


def write_bytes(folder):
    rows = [ROW | {"id": 4, "question_type": TYPE, "images": [picture(1), picture(2)]}]
    write_table(folder / "MMSI_Bench.parquet", rows)
    (folder / "MMSI_bench.tsv").write_text("the same rows")


def write_images(folder):
    rows = [ROW | {"id": 4, "question_type": TYPE.replace("\N{EN DASH}", "-"), "images": [cell(1), cell(2)]}]
    write_table(folder / "data/test-00000-of-00001.parquet", rows)


def write_text(folder):
    images = str([in_base64(picture(1)), in_base64(picture(2))])
    write_tsv(folder / "MMSI_bench.tsv", [ROW | {"index": 4, "category": TYPE, "image": images}])


@pytest.mark.parametrize("write", [write_bytes, write_images, write_text])
def test_a_row_is_its_images_its_question_and_the_instruction(tmp_path, write):
    write(tmp_path)
    (sample,) = samples_of(MMSI, "camera_object", tmp_path)
    (question,) = sample.questions
    assert sample.id == "4"
    assert contents(question) == [picture(1), picture(2)]
    assert question.prompt == (
        f"{QUESTION}\nAnswer with the option's letter from the given choices directly. "
        "Enclose the option's letter within ``."
    )
    assert sample.form.options == ("back left", "front left", "behind, and above", "right")


@pytest.mark.parametrize("reply", ["`C`", "``C``", "```C```", "C is correct", "It is a chair, so `C`.", "`C: behind`"])
def test_a_letter_is_read_in_backticks(tmp_path, reply):
    write_bytes(tmp_path)
    assert samples_of(MMSI, "camera_object", tmp_path)[0].form.read(reply) == "C"
