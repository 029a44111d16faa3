import os
import time

import pytest
from PIL import Image

from spatialtests.core.drawings import Drawing
from spatialtests.core.records import Reply
from spatialtests.running.reply_cache import ReplyCache

OLD, NEW, DRAWN = "a" * 64, "b" * 64, "c" * 64


@pytest.fixture
def cache(tmp_path):
    folder = tmp_path / "cache"
    ReplyCache(folder, model="/models/v1").put(OLD, Reply("x" * 5000))
    ReplyCache(folder, model="diffusers:painter").put(DRAWN, Reply("", picture=Drawing.of(Image.new("RGB", (4, 4)))))
    (folder / "replies/aa/notes.txt").write_text("a user's own")
    for path in folder.rglob("*.*"):
        os.utime(path, (time.time() - 40 * 86_400,) * 2)
    ReplyCache(folder, model="/models/v10").put(NEW, Reply("y"))
    (tmp_path / "thresholds.toml").write_text('[settings]\nanswers = "cache"')
    return folder


def kept(folder):
    return {path.name[0] if path.suffix == ".json" else path.suffix for path in folder.rglob("*.*")}


def test_it_is_shown_by_model_and_nothing_changes(command, cache):
    code, output = command("cache")
    assert code == 0
    assert kept(cache) == {"a", "b", "c", ".png", ".txt"}
    assert [line.split()[1:3] for line in output.splitlines() if "/models" in line] == [
        ["/models/v1", "1"],
        ["/models/v10", "1"],
    ]
    assert "4 files" in output


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--older-than=30"], {"b"}),
        (["--of-model=v1"], {"b", "c", ".png"}),
        (["--of-model=v10", "--older-than=30"], {"a", "b", "c", ".png"}),
        (["--max-size=300B"], {"b"}),
        (["--max-size=0GB"], set()),
        (["--max-size=0GB", "--dry-run"], {"a", "b", "c", ".png"}),
        ([], {"a", "b", "c", ".png"}),
    ],
)
def test_pruning_takes_what_is_asked_for_and_no_file_of_the_users(command, cache, options, left):
    assert command("cache", "prune", *options)[0] == 0
    assert kept(cache) == {*left, ".txt"}


def test_a_reply_that_was_used_is_young_again(command, cache):
    assert ReplyCache(cache).get(DRAWN).picture
    command("cache", "prune", "--older-than=30")
    assert kept(cache) == {"b", "c", ".png", ".txt"}


def test_damaged_entries_and_old_drafts_go_and_a_later_releases_stay(command, cache):
    (cache / f"replies/aa/{OLD}.json").write_text("{")
    (cache / f"replies/bb/{NEW}.json").write_text('{"format": 2}')
    old, young = (cache / f"replies/aa/.{OLD}.json.0000000{number}.tmp" for number in (0, 1))
    old.touch(), young.touch(), os.utime(old, (0, 0))
    assert "damaged replies" in command("cache")[1]
    command("cache", "prune")
    assert kept(cache) == {"b", "c", ".png", ".txt", ".tmp"}
    assert not old.exists()


@pytest.mark.parametrize("arguments", [["--older-than=1"], ["prune", "--of-model=v2"], ["prune", "--max-size=5"]])
def test_a_doubtful_order_removes_nothing(command, cache, arguments):
    assert command("cache", *arguments)[0] == 4
    assert len(kept(cache)) == 5
