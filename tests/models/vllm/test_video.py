"""A model that takes video gets every frame with its true time. Any other gets the frames as images."""

import base64
import io
import json

import pytest
from PIL import Image

from tests.support.engine import accuracy, run
from tests.support.videos import number_of, write_video
from tests.support.vllm import TEMPLATE, write_checkpoint

WITH_VIDEO = TEMPLATE.replace("part.type == 'image'", "part.type in ('image', 'video')")
EVERY_OTHER = list(range(0, 79, 2))


@pytest.fixture
def ask(vllm, checkpoint, tmp_path):
    """Asks about 40 of the 79 frames of a video with 10 frames a second."""
    write_checkpoint(checkpoint, template=WITH_VIDEO, do_image_splitting=True)
    write_video(tmp_path / "a.mp4", 79)

    def ask(video="a.mp4", **arguments):
        row = {"video": video, "question": "Which came first?", "options": ["goat", "pony"], "answer": "A"}
        (tmp_path / "rows.jsonl").write_text(json.dumps(row))
        table = '[farm.walk]\nfile = "rows.jsonl"\nform = "choice"'
        return run(tmp_path, table, f"vllm:{checkpoint}", frames=40, model_arg=arguments)["farm/walk"]

    return ask


def numbers_in(urls):
    files = (base64.b64decode(frame) for url in urls for frame in url.split(",")[1:])
    return [number_of(Image.open(io.BytesIO(file))) for file in files]


def sent(vllm, kind):
    return numbers_in(part[kind]["url"] for part in vllm.bodies[-1]["messages"][0]["content"] if kind in part)


def given_as(result):
    assert accuracy(result) == 1
    return result.provenance["farm/walk"].video.given_as


@pytest.mark.parametrize("version", ["0.30.0", "0.36.0"])
def test_a_video_has_all_its_frames_and_their_times(ask, vllm, version):
    vllm.acts(version=version)
    assert given_as(ask()) == "video"
    assert sent(vllm, "video_url") == EVERY_OTHER
    timing = vllm.bodies[-1]["media_io_kwargs"]["video"]
    assert timing["frames_indices"] == EVERY_OTHER
    assert (timing["fps"], timing["total_num_frames"], timing["duration"]) == (10, 79, pytest.approx(7.9))
    assert ("--trust-request-mm-kwargs" in vllm.starts[0]["arguments"]) == (version == "0.36.0")


@pytest.mark.parametrize("cause", ["vllm", "template", "user"])
def test_any_other_model_gets_whole_images(ask, vllm, checkpoint, cause):
    vllm.acts(takes_video=cause != "vllm")
    if cause == "template":
        write_checkpoint(checkpoint, do_image_splitting=True)
    assert given_as(ask(frames_as_images=cause == "user")) == "images"
    assert sent(vllm, "image_url") == EVERY_OTHER
    assert vllm.bodies[-1]["mm_processor_kwargs"] == {"do_image_splitting": False}


def test_tiles_that_the_user_asks_for_are_kept(ask, vllm):
    assert given_as(ask(frames_as_images=True, do_image_splitting=True)) == "images"
    assert "mm_processor_kwargs" not in vllm.bodies[-1]


@pytest.mark.parametrize(
    ("script", "message"),
    [({"heeds_times": False}, "passes over the times"), ({"cuts_video": True}, "number of frames sent (32)")],
)
def test_a_server_that_loses_frames_or_times_gives_no_score(ask, vllm, script, message):
    vllm.acts(**script)
    assert message in ask().error


def test_two_videos_in_a_question_need_frames_as_images(ask, vllm, tmp_path):
    write_video(tmp_path / "b.mp4", 50)
    assert (
        "only one video in a request. For several, pass --model-arg frames_as_images" in ask(["a.mp4", "b.mp4"]).error
    )
    assert vllm.bodies == []
