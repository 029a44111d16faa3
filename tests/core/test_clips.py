"""Which frames are taken from a video, and which videos are refused."""

import numpy as np
import pytest
from PIL import Image

from spatialtests import LazyClip
from spatialtests.core import clips, frames, video_files
from spatialtests.core.errors import DataError
from tests.support.videos import number_of, numbered, write_video

KINDS = {"a.mp4": "libx264", "a.mov": "libx264", "a.mkv": "libx264", "a.webm": "libvpx-vp9", "a.avi": "mpeg4"}


def numbers(clip):
    return [number_of(frame.decode()) for frame in clip.frames]


@pytest.mark.parametrize(("name", "codec"), KINDS.items())
def test_frames_are_evenly_spaced_with_the_first_and_the_last(tmp_path, name, codec):
    clip = LazyClip.from_file(write_video(tmp_path / name, 100, fps=25, codec=codec)).sampled(8)
    assert numbers(clip) == [0, 14, 28, 42, 56, 70, 84, 99]
    assert clip.timing() == ((0, 0.56, 1.12, 1.68, 2.24, 2.8, 3.36, 3.96), 25, 4)


def test_times_are_true_where_the_rate_varies(tmp_path):
    clip = LazyClip.from_file(write_video(tmp_path / "a.mp4", 5, times=[0, 100, 200, 3000, 4000])).sampled(3)
    assert clip.timing().times == (0, 0.2, 4)


def test_a_phones_portrait_video_is_turned_upright(tmp_path):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:, 32:] = 255
    (frame,) = LazyClip.from_file(write_video(tmp_path / "a.mp4", [stored] * 2, rotation=90)).sampled(1).frames
    image = frame.decode()
    assert image.size == frame.size == (48, 64)
    assert image.getpixel((24, 5))[0] > 200 > 50 > image.getpixel((24, 58))[0]


def test_frames_are_known_without_decoding_and_are_decoded_together(tmp_path, monkeypatch):
    calls, decode = [], video_files.VideoFile._decode
    monkeypatch.setattr(video_files.VideoFile, "_decode", lambda *given: calls.append(1) or decode(*given))
    one, other = (LazyClip.from_file(write_video(tmp_path / f"{first}.mp4", first=first)) for first in (0, 1))
    assert len({frame.digest for clip in (one, other, one.sampled(16)) for frame in clip.frames}) == 32 + 32 + 16
    assert one.frames[0].size == (64, 48)
    assert not calls
    assert numbers(one)[-1] == 39
    assert calls == [1]
    assert not video_files._latest.frames


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6, 0.9])
def test_a_file_that_was_cut_short_is_an_error_that_names_it(tmp_path, name, share):
    noise = np.random.default_rng(0).integers(0, 256, (100, 48, 64, 3), np.uint8)
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, noise, fps=5, codec=KINDS[name], **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(DataError, match=rf"^[^.]*the video {path}"):
        numbers(LazyClip.from_file(path).sampled(4))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_file_with_too_few_frames_is_an_error_that_says_how_many_it_has(tmp_path, name):
    with pytest.raises(DataError, match=rf"{name} has only 20 frames, and 32 are asked for.*--frames=20"):
        numbers(LazyClip.from_file(write_video(tmp_path / name, 20)).sampled(32))


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "b.mp4")
    (tmp_path / "a.mp4").write_text(f"ffconcat version 1.0\nfile {tmp_path}/b.mp4\n")
    with pytest.raises(DataError, match="cannot decode the video"):
        LazyClip.from_file(tmp_path / "a.mp4")


def test_a_file_that_changes_during_the_run_is_an_error_and_then_another_clip(tmp_path):
    clip = LazyClip.from_file(write_video(tmp_path / "a.mp4"))
    write_video(tmp_path / "a.mp4", first=1)
    with pytest.raises(DataError, match="changed during the run"):
        numbers(clip)
    assert LazyClip.from_file(tmp_path / "a.mp4").digest != clip.digest


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(clips, "MAX_MEGABYTES", 0), (frames, "MAX_PIXELS", 90_000), (video_files, "MAX_SECONDS", 3)],
)
def test_limits_refuse_before_frames_are_decoded(tmp_path, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(DataError, match=r"a\.mp4 .* than the limit"):
        LazyClip.from_file(write_video(tmp_path / "a.mp4")).sampled(32)


def test_a_folder_is_in_the_order_of_its_numbers_and_gives_all_that_it_has(tmp_path):
    for number in range(12):
        Image.fromarray(numbered(number)).save(tmp_path / f"frame{number}.PNG")
    (tmp_path / "._frame0.PNG").write_text("a Mac's")
    (tmp_path / "notes.txt").write_text("and no frame")
    clip = LazyClip.from_folder(tmp_path, fps=2)
    assert numbers(clip.sampled(32)) == list(range(12))
    assert clip.sampled(3).timing() == ((0, 2.5, 5.5), 2, 6)
    Image.new("RGB", (9, 9)).save(tmp_path / "frame12.png")
    with pytest.raises(DataError, match=r"frame12\.png of one video differ in size"):
        LazyClip.from_folder(tmp_path).sampled(32)
