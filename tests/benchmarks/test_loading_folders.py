import random

import pytest

from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.core.errors import DataError
from tests.support.layouts import picture, write_parquet


def rows(numbers):
    return [{"number": number, "image": picture(number)} for number in numbers]


@pytest.mark.parametrize("row_group_size", [7, 1000])
def test_images_stay_in_the_file_and_are_found_in_any_order(tmp_path, row_group_size):
    write_parquet(tmp_path / "a.parquet", rows(range(50)), row_group_size=row_group_size)
    records = DataFolder(tmp_path).table("a.parquet").records
    for record in random.Random(0).sample(records, 50):
        assert record["image"].open().fp.getvalue() == picture(record["number"])


def test_an_image_that_changed_since_it_was_hashed_is_refused(tmp_path):
    write_parquet(tmp_path / "a.parquet", rows([1]))
    (record,) = DataFolder(tmp_path).table("a.parquet").records
    write_parquet(tmp_path / "a.parquet", rows([2]))
    with pytest.raises(DataError, match="changed during the run"):
        record["image"].decode()


def test_shards_are_joined_and_letter_case_is_ignored(tmp_path):
    for shard in range(2):
        write_parquet(tmp_path / f"deep/COUNTING/val-{shard}.parquet", rows([shard]))
    write_parquet(tmp_path / "deep/Not_Counting/val-0.parquet", rows([9]))
    assert [record["number"] for record in DataFolder(tmp_path).table("Counting/val-*").records] == [0, 1]


def test_two_copies_are_not_chosen_between(tmp_path):
    for copy in ("old", "new"):
        write_parquet(tmp_path / copy / "a.parquet", rows([1]))
    with pytest.raises(DataError, match="found both"):
        DataFolder(tmp_path).table("a.parquet")


def test_no_name_leads_out_of_the_folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "outside.png").touch()
    folder = DataFolder(tmp_path / "data")
    assert folder.file("../outside.png") is folder.file(str(tmp_path / "outside.png")) is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", "version 1 of a pointer", "Git LFS pointer"),
        ("a.json", "[{", "is not JSON"),
        ("a.json", "{}", "a JSON list of objects"),
        ("a.jsonl", "{}\n{", "line 2: not JSON"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        DataFolder(tmp_path).table(name)
