"""Files that come in archives, from a folder and from the hub."""

import os
import unicodedata
import zipfile

import pytest

from spatialtests.benchmarks.loading import archives
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.core.errors import DataError
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import write_zip


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/spatialtests/unpacked"


def local(folder, *files):
    return folder_or_download(folder, "team/set", *files, benchmark="set")


def test_an_archives_files_are_found_with_or_without_its_own_name(tmp_path):
    write_zip(tmp_path / "data/rooms.zip", {"a.mp4": "a", "rows.json": '[{"id": 1}]'})
    write_zip(tmp_path / "data/halls.zip", {"halls/a.mp4": "b"})
    folder = local(tmp_path / "data", "*.zip")
    assert folder.file("rooms/a.mp4").read_text() == "a"
    assert folder.file("halls/a.mp4").read_text() == "b"
    assert folder.file("halls/b.mp4") is None
    assert list(folder.table("rows.parquet", "rows.json").records) == [{"id": 1}]


def test_nothing_is_unpacked_that_lies_loose_or_was_not_named(tmp_path, cache):
    write_zip(tmp_path / "data/test.zip", {"rows.json": "[]"})
    write_zip(tmp_path / "data/train.zip", {"train.json": "[]"})
    (tmp_path / "data/rows.json").write_text('[{"id": 2}]')
    folder = local(tmp_path / "data", "test.zip")
    assert list(folder.table("rows.parquet", "rows.json").records) == [{"id": 2}]
    assert not cache.exists()
    assert folder.file("train.json") is None


def test_names_match_in_any_unicode_form_and_without_the_zips_flag(tmp_path):
    path = write_zip(tmp_path / "data/photos.zip", {unicodedata.normalize("NFD", "café.jpg"): "a", "tXXe.jpg": "b"})
    path.write_bytes(path.read_bytes().replace(b"tXXe", "tée".encode()))
    folder = local(tmp_path / "data")
    assert folder.file("café.jpg").read_text() == "a"
    assert folder.file("tée.jpg").read_text() == "b"


def test_the_limit_grows_with_the_archive_but_not_with_its_compression(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEGABYTES", 1)
    write_zip(tmp_path / "videos/all.zip", {"a.mp4": os.urandom(2 * 2**20)})
    assert local(tmp_path / "videos").file("a.mp4")
    write_zip(tmp_path / "zeros/all.zip", {"a.mp4": bytes(2 * 2**20)}, compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(DataError, match="more than the limit of 1 MB"):
        local(tmp_path / "zeros").file("a.mp4")


def test_only_the_named_files_are_downloaded_and_the_commit_is_kept(tmp_path):
    served = tmp_path / "hub/team/set" / LATEST
    write_zip(served / "test.zip", {"rows.json": '[{"id": 1}]'})
    write_zip(served / "train.zip", {"rows.json": "[]"})
    with hub_in_this_process(tmp_path, "team/set") as downloaded:
        table = local(None, "test.zip").table("rows.json")
        with pytest.raises(DataError, match=r"download of team/set has no val\.zip.*--data=set=PATH"):
            local(None, "test.zip", "val.zip")
        assert downloaded() == ["test.zip"]
    assert table.revision == LATEST
    assert list(table.records) == [{"id": 1}]
