import json

import pytest
from PIL import Image

from spatialtests.benchmarks.sat import SAT
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import cell, contents, samples_of, sat_row, write_table, write_test_split
from tests.support.engine import WATCHER, accuracy, run
from tests.support.layouts import encoded, picture


@pytest.mark.parametrize(
    ("file", "column", "stored"),
    [
        ("SAT_test.parquet", "image_bytes", picture),
        ("data/test-00000-of-00001.parquet", "image_bytes", cell),
        ("data/test-00000-of-00001.parquet", "images", cell),
    ],
)
def test_a_row_is_asked_in_both_orders_with_its_frames_in_theirs(tmp_path, file, column, stored):
    row = sat_row(0, question_type="ego_movement", correct_answer="right")
    del row["image_bytes"]
    write_table(tmp_path / file, [row | {column: [stored("start"), stored("end")]}])
    write_table(tmp_path / "SAT_val.parquet", [sat_row(1)])
    (sample,) = samples_of(SAT, "real", tmp_path)
    first, second = sample.questions
    assert first.prompt == (
        "Answer in natural language. The first image is from the beginning of the video and the second image is from "
        "the end. which way is the door? Answer the question using a single word or phrase. Choose between the "
        'following options: "left" or "right".'
    )
    assert second.prompt.endswith('options: "right" or "left".')
    assert contents(second) == [picture("start"), picture("end")]
    assert sample.id == "0"
    assert sample.truth == "right"


@pytest.mark.parametrize(("reply", "score"), [("A", 0.5), ("(B)", 0.5), ("Left.", 1), ("right", 0), ("A or B", 0)])
def test_the_first_option_earns_no_more_than_the_second(tmp_path, reply, score):
    write_test_split(tmp_path, [sat_row(0), sat_row(1)])
    assert accuracy(run(tmp_path, "[sat.real]", WATCHER, model_arg={"reply": reply})["sat/real"]) == score


class PaintsTheLeft:
    """Fills the cell that stands for "left" in the direction grid."""

    def generate(self, requests):
        pictures = [request.images[0].copy() for request in requests]
        for one in pictures:
            one.paste("blue", (0, one.height // 3, one.width // 3, 2 * one.height // 3))
        return pictures


def test_a_model_that_draws_is_asked_in_both_orders_too(tmp_path, command):
    photos = [encoded(Image.new("RGB", (120, 90), (200, 190, 150 + n))) for n in range(4)]
    sides = [("left", "right")] * 3 + [("right", "left")]
    write_test_split(tmp_path, [sat_row(0, one, image_bytes=[photo]) for one, photo in zip(sides, photos, strict=True)])
    code, output = command("build-protocol", "sat", f"--data=sat={tmp_path}")
    assert code == 0, output
    result = run(tmp_path, "[sat.real]", f"python:{__name__}:PaintsTheLeft", interface="picture")["sat/real"]
    assert accuracy(result) == 0.75
    assert accuracy(result, "order_agreement") == 1


@pytest.mark.parametrize("change", [{"correct_answer": "up"}, {"answers": ["left", "left"]}, {"answers": list("abc")}])
def test_a_row_without_one_right_option_of_two_is_an_error(tmp_path, change):
    write_test_split(tmp_path, [sat_row(0) | change])
    with pytest.raises(DataError, match="row 1"):
        samples_of(SAT, "real", tmp_path)


def test_always_a_gives_50_on_the_real_rows(project, real_data):
    rows = [
        sat_row(row["database_idx"], row["answer_choices"])
        | {key: row[key] for key in ("question", "question_type", "correct_answer")}
        for row in json.loads((real_data / "sat/test.json").read_text())
    ]
    write_table(project.path / "data/SAT_test.parquet", rows)
    project.thresholds("[sat.overall]\naccuracy = 0.55", few_rows=False)
    assert project.run_here("--data=sat=data", reply="A").ret == 1
    assert project.accuracy("sat/overall") == pytest.approx(0.5)
    assert len(project.prompts) == 300
    for sample in samples_of(SAT, "real", project.path / "data"):
        assert all(asked.form.read(option) == option for asked in sample.questions for option in asked.form.options)
