"""A team's rows with videos, and with marks that place their media."""

import base64
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from spatialtests import Benchmark, Count, LazyClip, Question, Rows, Sample, Source, Subset
from spatialtests.benchmarks.validation import validated
from spatialtests.core.errors import DataError, UsageError
from spatialtests.gating.thresholds import load_thresholds
from tests.support.own import loaded, write_photos
from tests.support.videos import number_of, numbered, write_video

TEXT, COUNT = 'form = "text"\n', 'form = "count"\n'


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("videos") / "walk.mp4").read_bytes()


@pytest.fixture(autouse=True)
def files(tmp_path, walk):
    write_photos(tmp_path, "a.png", "b.png")
    (tmp_path / "walk.mp4").write_bytes(walk)
    (tmp_path / "turn").mkdir()
    for number in (1, 2, 10):
        Image.fromarray(numbered(number)).save(tmp_path / f"turn/{number}.png")


def from_rows(folder, *rows, table=TEXT):
    return loaded(folder, table, "\n".join(json.dumps({"answer": "2", **row}) for row in rows), "rows.jsonl")


def notes(folder):
    return load_thresholds(folder / "thresholds.toml").own["shop"].load("shelves", Source()).notes


def sent(sample):
    """Its content, with each image and clip as its name in brackets."""
    parts = sample.questions[0].content
    return "".join(part if isinstance(part, str) else f"[{part.name.rpartition('/')[2]}]" for part in parts)


def numbers(sample, frames=3):
    return [number_of(frame.decode()) for frame in sample.questions[0].with_frames(frames).images]


def chat(*said, **cells):
    roles = ("user", "assistant") * len(said)
    return {"messages": [{"role": role, "content": text} for role, text in zip(roles, said, strict=False)], **cells}


@pytest.mark.parametrize(
    ("cell", "frames"),
    [
        ("walk.mp4", [0, 19, 39]),
        (r".\WALK", [0, 19, 39]),
        ("turn", [1, 2, 10]),
        ("turn/", [1, 2, 10]),
        ("turn/10.png|turn/1.png", [10, 1]),
        (["turn/2.png", "turn/1.png"], [2, 1]),
        (["turn", "walk.mp4"], [1, 2, 10, 0, 19, 39]),
    ],
)
def test_a_video_is_a_file_a_folder_or_a_list_of_frames(tmp_path, cell, frames):
    (sample,) = from_rows(tmp_path, {"video": cell, "question": "Doors?"})
    assert numbers(sample) == frames
    assert sample.questions[0].media == tuple(sample.questions[0].clips)


def test_a_table_may_hold_the_video_itself(tmp_path, walk):
    url = f"data:video/mp4;base64,{base64.b64encode(walk).decode()}"
    rows = [{"video": {"bytes": walk, "path": None}, "question": "Doors?", "answer": "2"}] * 2
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    first, second = loaded(tmp_path, TEXT, name="rows.parquet")
    (inline,) = from_rows(tmp_path, {"video": url, "question": "Doors?"})
    assert numbers(first) == numbers(inline) == [0, 19, 39]
    assert first.questions[0].clips[0] is second.questions[0].clips[0]


@pytest.mark.parametrize("column", ["Video", "video path", "clip", "video_id", "file_name"])
def test_questions_on_one_video_are_one_piece_of_evidence(tmp_path, column):
    write_video(tmp_path / "other.mp4", first=100)
    rows = f"{column},question,answer\nwalk.mp4,Doors?,1\nwalk.mp4,Chairs?,2\nother.mp4,Doors?,3"
    first, second, third = loaded(tmp_path, COUNT, rows)
    assert first.cluster == second.cluster != third.cluster
    assert sent(third).startswith("[other.mp4]Doors? Answer")


def test_the_table_names_the_column_and_the_folder(tmp_path):
    (tmp_path / "turn").rename(tmp_path / "old")
    write_video(tmp_path / "clips/turn.mkv", first=100)
    table = f'{TEXT}videos = "clips"\ncolumns = {{ video = "scene" }}'
    (sample,) = from_rows(tmp_path, {"scene": "turn", "image": "a.png", "question": "Doors?"}, table=table)
    assert sent(sample).startswith("[a.png][turn.mkv]Doors?")


@pytest.mark.parametrize(("table", "cell", "fps"), [("", None, 1), ("fps = 4", None, 4), ("fps = 4", "25/2", 12.5)])
def test_frames_take_their_times_from_the_row_or_the_table(tmp_path, table, cell, fps):
    (sample,) = from_rows(tmp_path, {"video": "turn", "fps": cell, "question": "Doors?"}, table=TEXT + table)
    assert sample.questions[0].clips[0].timing().times == (0, 1 / fps, 2 / fps)
    with pytest.raises(UsageError, match=r"fps.*above 0"):
        loaded(tmp_path, f"{TEXT}fps = 0")


def test_each_bad_row_is_named(tmp_path):
    (tmp_path / "text.mp4").write_text("No video.")
    (tmp_path / "empty").mkdir()
    videos = ["gone.mp4", "text.mp4", "empty", "../walk.mp4", "https://example.invalid/walk.mp4", None]
    rows = [{"video": video, "question": "Doors?"} for video in videos]
    rows.append({"video": "walk.mp4", "question": "Is <image> in <video>?"})
    with pytest.raises(DataError, match="7 of 7 rows") as caught:
        from_rows(tmp_path, *rows)
    reasons = ["no video gone.mp4", "text.mp4", "one frame", "leads out", "Save the video", "it is empty", "0 images"]
    for number, (line, reason) in enumerate(zip(str(caught.value).splitlines()[1:], reasons, strict=True), start=1):
        assert f"line {number}, column" in line
        assert reason in line


def test_a_point_needs_a_photo(tmp_path):
    table = 'form = "point"\ntruth_coordinates = "unit"\nbox_format = "xyxy"'
    row = {"video": "walk.mp4", "question": "After <video>, where is the cup in <image>?", "box": [0, 0, 0.5, 0.5]}
    assert sent(from_rows(tmp_path, {**row, "image": "a.png"}, table=table)[0]).startswith("[a.png][walk.mp4]After ,")
    with pytest.raises(DataError, match="only a video"):
        from_rows(tmp_path, {**row, "question": "Where is the cup?"}, table=table)


@pytest.mark.parametrize(
    ("cells", "table", "media", "warns"),
    [
        ({"video": "walk.mp4"}, "", "[a.png][walk.mp4]", False),
        ({"video": "walk.mp4"}, 'columns = { cluster = "video" }', "[a.png]", False),
        ({"video": "walk.mp4"}, 'slices = ["video"]', "[a.png]", False),
        ({"video_id": "walk"}, "", "[a.png]", False),
        ({"video": "elsewhere.mp4"}, "", "[a.png]", True),
        ({"video": "turn", "image": "turn/1.png"}, "", "[1.png]", True),
    ],
)
def test_beside_an_image_a_column_may_only_say_where_it_came_from(tmp_path, cells, table, media, warns):
    (sample,) = from_rows(tmp_path, {"image": "a.png", "question": "Doors?", **cells}, table=TEXT + table)
    assert sent(sample).startswith(f"{media}Doors?")
    assert ["column video is not shown" in note for note in notes(tmp_path)] == [True] * warns


@pytest.mark.parametrize(
    ("question", "cells", "content"),
    [
        ("Before: <image> After: <image> Cups?", {"image": "b.png|a.png"}, "Before: [b.png] After: [a.png] Cups?"),
        ("<image>\n<image>\nCups?", {"image": "b.png|a.png"}, "[b.png][a.png]Cups?"),
        ("Cups in <image>", {"image": "a.png"}, "Cups in [a.png]"),
        ("<video>Cups like <image>?", {"image": "a.png", "video": "turn"}, "[turn]Cups like [a.png]?"),
        ("Cups like <image>?", {"image": "a.png", "video": "turn"}, "[turn]Cups like [a.png]?"),
        ("Cups in <image>?", {"video": "turn"}, "Cups in [turn]?"),
    ],
)
def test_marks_place_the_media_among_the_words(tmp_path, question, cells, content):
    (sample,) = from_rows(tmp_path, {"question": question, **cells}, table=COUNT)
    assert sent(sample) == f"{content} Answer with a number."
    assert not notes(tmp_path)


def test_the_options_follow_the_last_mark(tmp_path):
    row = {"image": "a.png|b.png", "question": "From <image> to <image>", "options": "left|right", "answer": "right"}
    (sample,) = from_rows(tmp_path, row, table='form = "choice"')
    assert sent(sample) == "From [a.png] to [b.png]\n(A) left\n(B) right\nAnswer with the option's letter."


def test_too_few_marks_place_nothing_and_are_pointed_out(tmp_path):
    (sample,) = from_rows(tmp_path, {"image": "a.png|b.png", "question": "Cups in <image>?"}, table=COUNT)
    assert sent(sample) == "[a.png][b.png]Cups in <image>? Answer with a number."
    assert "line 1: it has 1 <image> mark and 2 images" in notes(tmp_path)[0]


@pytest.mark.parametrize(
    ("row", "contents"),
    [
        (chat("<video>\nCups?", "1", "Forks?", "2", video="turn"), ["[turn]Cups?", "[turn]Forks?"]),
        (chat("<image>\nCups?", "1", video="walk.mp4"), ["[walk.mp4]Cups?"]),
        (chat("Cups?\n<image>", "1", image="a.png"), ["[a.png]Cups?"]),
        (chat("Cups in <image> or so?", "1", images=["a.png", "b.png"]), ["[a.png][b.png]Cups in or so?"]),
        (chat("Of <image> in <image>?", "1", images=["a.png", "b.png"]), ["Of [a.png] in [b.png]?"]),
        (chat([{"type": "video", "video": "turn"}, {"text": "Cups?"}], "1"), ["[turn]Cups?"]),
        (chat([{"type": "video", "path": "turn"}, {"text": "Cups?"}], "1"), ["[turn]Cups?"]),
        (chat([{"text": "Of"}, {"image": "a.png"}, {"text": "how many?"}], "1"), ["Of\n[a.png]\nhow many?"]),
        (
            chat("<image>Cups?", "1", "<video>And here?", "2", image="a.png", video="turn"),
            ["[a.png]Cups?", "[a.png][turn]And here?"],
        ),
    ],
)
def test_a_chat_shows_its_videos_and_keeps_images_that_stand_between_words(tmp_path, row, contents):
    samples = from_rows(tmp_path, row, table=COUNT)
    assert list(map(sent, samples)) == [f"{content} Answer with a number." for content in contents]


def test_a_chat_may_list_frames_and_may_not_lose_its_video(tmp_path):
    frames = [{"type": "video", "video": ["turn/2.png", "turn/1.png"]}, {"text": "Cups?"}]
    assert numbers(from_rows(tmp_path, chat(frames, "1"), table=COUNT)[0]) == [2, 1]
    with pytest.raises(DataError, match="line 2: it has 1 <video> mark and 0 videos"):
        from_rows(tmp_path, chat("Cups?", "1", video="turn"), chat("<video>Cups?", "1", image="a.png"), table=COUNT)


def test_a_video_may_have_a_list_of_questions(tmp_path):
    pairs = [{"question": "Cups?", "answer": "1"}, {"question": "Forks?", "answer": "2"}]
    samples = loaded(tmp_path, TEXT, json.dumps([{"video": "turn", "qa_pairs": pairs}] * 2), "rows.json")
    assert [sent(sample)[:11] for sample in samples] == ["[turn]Cups?", "[turn]Forks"] * 2


def test_a_benchmark_in_python_takes_a_clip_and_not_its_path(tmp_path):
    def loading(video):
        rows = Rows([Sample("0", (Question(content=("In ", video, ", doors?"), form=Count()),), 2, "walk")], "here")
        return validated(Benchmark.of("walks", {"doors": Subset()}, lambda *_: rows)).load("doors", Source())

    assert numbers(loading(LazyClip.from_file(tmp_path / "walk.mp4")).samples[0]) == [0, 19, 39]
    with pytest.raises(DataError, match="LazyClip"):
        loading(tmp_path / "walk.mp4")
