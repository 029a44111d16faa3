"""What the multiple-choice benchmarks share: options within a question, lists of images, and downloads."""

import tracemalloc
from random import Random

import pytest

from spatialtests.benchmarks.loading import folders
from spatialtests.benchmarks.loading.choices import choice_in
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import (
    LETTER_ONLY,
    erqa_row,
    in_base64,
    sat_row,
    write_table,
    write_test_split,
    write_tsv,
)
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import picture


@pytest.mark.parametrize(
    ("text", "question", "options"),
    [
        (f"Is it on? Choices:  A. Yes. B. No. {LETTER_ONLY}", "Is it on?", "Yes|No"),
        ("Which? Choices: A. A. B. B. C. C. D. D.", "Which?", "A|B|C|D"),
        ("Which? Choices: A. B. B. E. C. A. D. C.", "Which?", "B|E|A|C"),
        ("Is it off? Choices: A. No. B. Yes. C. D.", "Is it off?", "No|Yes"),
        ("Which? Choices: A. B. B. C. C. D.", "Which?", "B|C|D"),
        ("Which? A) [1 2] B) [3 4]", "Which?", "[1 2]|[3 4]"),
        ("Which? A: red B: blue Choices: A. Red. B. Blue.", "Which? A: red B: blue", "Red|Blue"),
        ("Stand at A. Face B. What is left? A. TV B. Door", "Stand at A. Face B. What is left?", "TV|Door"),
        ("Where?\nOptions: A: up, B: down, then up, C: 1.5 m", "Where?", "up|down, then up|1.5 m"),
        ("Which?\nA.LCD.\nB.Plan C\nC.N/A.", "Which?", "LCD|Plan C|N/A"),
        ("Which of the pictures?", "Which of the pictures?", "A|B|C|D"),
    ],
)
def test_options_are_found_at_the_end_of_a_question(text, question, options):
    form = choice_in(text)
    assert form.options == tuple(options.split("|"))
    assert form.question == question


@pytest.mark.parametrize("kind", ["bytes", "cells", "tsv"])
def test_lists_of_images_stay_in_their_file_and_can_be_read_in_any_order(tmp_path, kind):
    photos = [[picture((row, n)) + Random(row).randbytes(50_000) for n in range(1 + row % 3)] for row in range(40)]
    if kind == "tsv":
        rows = [{"note": 'two\n"lines"\tand a tab', "image": list(map(in_base64, one))} for one in photos]
        write_tsv(tmp_path / "rows.tsv", rows)
    else:
        cells = [[photo if kind == "bytes" else {"bytes": photo, "path": ""} for photo in one] for one in photos]
        write_table(tmp_path / "rows.parquet", [{"image": one} for one in cells], row_group_size=18)
    DataFolder(tmp_path).table("rows.*")  # Imports aside.
    tracemalloc.start()
    records = DataFolder(tmp_path).table("rows.*").records
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 400_000
    for row in (38, 2, 17, 19, 0):
        assert [image.source() for image in records[row]["image"]] == photos[row]
    assert records[2]["image"][1].name.endswith("image 2")


def test_a_tsv_row_may_name_the_row_that_has_its_image_but_may_not_be_cut_off(tmp_path):
    path = write_tsv(tmp_path / "rows.tsv", [{"index": 8, "image": 9}, {"index": 9, "image": in_base64(picture(9))}])
    assert DataFolder(tmp_path).table("rows.tsv").records[0]["image"][0].source() == picture(9)
    path.write_text(path.read_text() + "10")
    with pytest.raises(DataError, match="row 3 has 1 cells for 2 columns"):
        DataFolder(tmp_path).table("rows.tsv")


def test_a_shared_table_is_read_once_until_its_file_changes(tmp_path, monkeypatch):
    reads, read = [], folders.read_table
    monkeypatch.setattr(folders, "read_table", lambda paths: reads.append(paths) or read(paths))
    for text in ('[{"id": 1}]', '[{"id": 22}]'):
        (tmp_path / "rows.json").write_text(text)
        tables = [DataFolder(tmp_path).shared_table("rows.json") for _ in range(3)]
    assert len(reads) == 2
    assert tables[-1].records == [{"id": 22}]


def test_fetch_downloads_no_training_data_and_check_data_then_shows_the_rows(tmp_path, command):
    for split in ("test", "train", "val"):
        write_table(tmp_path / "hub/array/SAT" / LATEST / f"SAT_{split}.parquet", [sat_row(0)])
    write_test_split(tmp_path / "hub/FlagEval/ERQA" / LATEST, [erqa_row(1)])
    with hub_in_this_process(tmp_path, "array/SAT", "FlagEval/ERQA") as downloaded:
        code, output = command("fetch", "sat", "erqa/multi_view_reasoning")
        assert code == 0, output
        assert f"SAT_test.parquet at {LATEST}" in output
        assert downloaded() == ["SAT_test.parquet", "data/test-00000-of-00001.parquet"]
        code, output = command("check-data", "sat/real")
    assert code == 0, output
    assert "type: goal_aim (1)" in output
    assert "truth, which is not sent: left" in output
