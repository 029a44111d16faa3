"""`openai:` gets a video's frames as images."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from spatialtests.core.records import Clip, Request
from spatialtests.models.server import client, uploads
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.running import requests
from tests.support.chat_server import Response, error
from tests.support.engine import accuracy, run
from tests.support.videos import number_of, write_video


@pytest.fixture
def ask(server, tmp_path):
    """Asks three questions on each video, of which four frames of 64 x 48 are taken."""

    def ask(videos=1):
        rows = []
        for video in range(videos):
            write_video(tmp_path / f"{video}.mp4", 7, first=10 * video)
            row = {"video": f"{video}.mp4", "options": ["goat", "pony"], "answer": "A"}
            rows += [row | {"question": f"Which passes post {post}?"} for post in range(3)]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        table = '[farm.walk]\nfile = "rows.jsonl"\nform = "choice"'
        return run(tmp_path, table, "openai:vlm", frames=4, model_arg={"base_url": server.url})["farm/walk"]

    return ask


def numbers_in(call):
    urls = [part["image_url"]["url"] for part in call.body["messages"][0]["content"] if "image_url" in part]
    return [number_of(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))) for url in urls]


def test_each_frame_is_encoded_once_for_all_its_questions(ask, server, monkeypatch):
    encoded, png = [], uploads._png
    monkeypatch.setattr(uploads, "_png", lambda frame: encoded.append(number_of(frame)) or png(frame))
    result = ask(videos=2)
    assert accuracy(result) == 1
    assert result.provenance["farm/walk"].video.given_as == "images"
    assert sorted(map(numbers_in, server.calls)) == [[0, 2, 4, 6]] * 3 + [[10, 12, 14, 16]] * 3
    assert sorted(encoded) == [0, 2, 4, 6, 10, 12, 14, 16]


def test_a_call_holds_only_the_videos_that_fit(ask, monkeypatch):
    calls, generate = [], client.ChatClient.generate
    monkeypatch.setattr(requests, "_PIXELS_PER_CALL", 2 * 4 * 64 * 48)
    monkeypatch.setattr(client.ChatClient, "generate", lambda self, batch: calls.append(batch) or generate(self, batch))
    assert accuracy(ask(videos=5)) == 1
    assert [len(batch) for batch in calls] == [6, 6, 3]


@pytest.mark.parametrize(("most", "kind"), [(40_000, "image/png"), (30_000, "image/jpeg")])
def test_frames_keep_every_pixel_unless_the_clip_would_be_too_large(most, kind):
    frames = list(map(Image.fromarray, np.random.default_rng(0).integers(0, 256, (4, 48, 64, 3), np.uint8)))
    request = Request("Where?", frames, 1, interleaved=[Clip(frames, range(4), 1, 4), "Where?"])
    sent = uploads.Uploads(ServerArguments(base_url="http://localhost"), most).of(request)
    assert [upload.media_type for upload in sent] == [kind] * 4


@pytest.mark.parametrize(
    "refusal",
    [
        Response(413, "<html>Request Entity Too Large</html>"),
        error(400, "Request payload size exceeds the limit: 20971520 bytes."),
        error(400, "At most 2 image(s) may be provided in one prompt."),
    ],
)
def test_a_request_that_is_too_large_for_the_server_says_what_to_change(ask, server, refusal):
    server.answers(refusal)
    assert "The request has 4 images, of 0.0 MB. Lower --frames" in ask().error
    assert len(server.calls) == 3


def test_a_request_beyond_our_own_limit_is_not_sent(ask, server, monkeypatch):
    monkeypatch.setattr(client, "_MAX_MEGABYTES", 0.0001)
    assert "a request may take at most 0.0001 MB" in ask().error
    assert server.calls == []
