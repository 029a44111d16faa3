import pytest
from PIL import Image

from spatialtests.core import images
from tests.support.own import copy_example
from tests.support.videos import count_decoding, write_video


@pytest.fixture(autouse=True)
def example(tmp_path):
    copy_example(tmp_path)


def test_it_shows_what_would_be_sent(command):
    code, output = command("check-data")
    assert code == 0
    assert "lab/sides: 8 samples on 8 images" in output
    assert "site: north (4), south (4)" in output
    assert "    > (B) yellow\n    > Answer with the option's letter.\n    truth, which is not sent: (A) blue" in output
    assert "> Locate the blue ball in this image" in command("check-data", "lab/points", "--profile=qwen3_vl")[1]


def test_a_file_is_checked_by_its_table_or_by_a_form(command, tmp_path):
    code, output = command("check-data", "boxes.jsonl", "--show=0")
    assert code == 0
    assert "lab/points" in output
    assert "lab/sides" not in output
    assert ">" not in output
    (tmp_path / "new.csv").write_text("image,question,answer\nphotos/00.jpg,How many?,2\nphotos/00.jpg,How many?,3")
    assert command("check-data", "new.csv")[0] == 4
    code, output = command("check-data", "new.csv", "--form=count")
    assert code == 0
    assert "WARNING: the samples 0 and 1 ask the same" in output


def test_every_bad_row_and_image_is_named(command, tmp_path, monkeypatch):
    rows = tmp_path / "questions.csv"
    rows.write_text(rows.read_text().replace("side-1,side,01", "side-1,side,1").replace("blue|yellow,blue", "a|b,c"))
    (tmp_path / "photos/09.jpg").write_bytes((tmp_path / "photos/09.jpg").read_bytes()[:900])
    Image.new("1", (2000, 2000)).save(tmp_path / "photos/10.jpg", "PNG")
    monkeypatch.setattr(images, "MAX_PIXELS", 10**6)
    code, output = command("check-data")
    assert code == 3
    for finding in ("line 2, column answer", "line 3, column photo", "09.jpg", "limit of 1,000,000 pixels", "2 of 5"):
        assert finding in output


def test_an_enormous_file_is_refused_unread(command, tmp_path):
    with (tmp_path / "photos/11.jpg").open("wb") as file:
        file.truncate(images.MAX_MEGABYTES * 2**20 + 1)
    code, output = command("check-data", "lab/counts")
    assert code == 3
    assert "11.jpg is larger than the limit of 512 MB" in output


def test_a_copy_elsewhere_is_named_with_data(command, tmp_path):
    copy_example(tmp_path / "copy")
    assert f"from {tmp_path}/copy/boxes.jsonl" in command("check-data", "lab", "--data=lab=copy")[1]
    assert "Did you mean 'lab'?" in command("check-data", "--data=labs=copy")[1]


def test_the_other_commands_know_own_benchmarks(command):
    assert "asking again: blank, order" in command("list")[1]
    assert "lab/gaps: 8 samples" in command("fetch", "lab")[1]
    assert "lab/points: reuse" in command("build-protocol", "lab/points")[1]


def gate_videos(folder, names):
    """Two subsets, each with a question on every video."""
    rows = [f"{name},Is {kind} <image> in <video>?,yes,{kind},photos/00.jpg" for name in names for kind in ("a", "b")]
    (folder / "clips.csv").write_text("\n".join(["video,question,answer,kind,image", *rows]))
    tables = (f'[walks.{kind}]\nfile = "clips.csv"\nform = "yes_no"\nonly = {{ kind = "{kind}" }}\n' for kind in "ab")
    (folder / "thresholds.toml").write_text("".join(tables))


def test_each_video_is_decoded_once_and_shown_in_its_place(command, tmp_path, monkeypatch):
    gate_videos(tmp_path, [write_video(tmp_path / f"{first}.mp4", first=first).name for first in (1, 2)] * 2)
    decoded = count_decoding(monkeypatch)
    code, output = command("check-data", "--frames=5")
    assert code == 0
    assert decoded == {"1.mp4": 1, "2.mp4": 1}
    assert "walks/b: 4 samples on 1 images and 2 videos" in output
    assert "1.mp4 (5 frames of 64 x 48), 4 s long\n    > Is a [image] in [video]? Answer" in output


def test_every_broken_or_short_video_is_named(command, tmp_path):
    whole = write_video(tmp_path / "whole.mkv").read_bytes()
    short = write_video(tmp_path / "short.mp4", 5).read_bytes()
    broken = {"cut.mkv": whole[: len(whole) * 3 // 4], "short.mp4": short, "copy.mp4": short}
    broken |= {f"text{number}.mp4": b"No video." for number in range(22)}
    for name, content in broken.items():
        (tmp_path / name).write_bytes(content)
    gate_videos(tmp_path, ["whole.mkv", *broken, "gone.mp4"])
    code, output = command("check-data", "walks/a")
    assert code == 3
    assert [name for name in ("whole.mkv", *broken, "gone.mp4") if output.count(name) != 1] == ["whole.mkv"]
    assert "short.mp4 has only 5 frames, and 32 are asked for" in output


def test_a_folder_with_few_frames_is_pointed_out(command, tmp_path):
    gate_videos(tmp_path, ["photos"])
    assert "WARNING" not in command("check-data", "--frames=4")[1]
    code, output = command("check-data", "--frames=100")
    assert code == 0
    assert f"photos has only {len(list(tmp_path.glob('photos/*')))} of the 100 frames" in output
