import base64
import io

import pytest
from PIL import Image

from spatialtests import Request
from spatialtests.core.errors import UsageError
from spatialtests.models.registry import resolve
from tests.support.chat_server import KEY, Response, completion, error
from tests.support.engine import accuracy, run
from tests.support.layouts import encoded, refspatial_row, write_split
from tests.support.scenery import dot, drawn_on

MODEL, GATE = "openai-image:painter", "[refspatial.location]\naccuracy = 0.9\n"
SOURCE = Image.new("RGB", (200, 100), (244, 219, 223))
RIGHT = base64.b64encode(encoded(drawn_on(SOURCE, lambda pen: dot(pen, 150, 75)).resize((768, 512)), "JPEG")).decode()
URL = f"data:image/jpeg;base64,{RIGHT}"
EDITED = Response(200, {"data": [{"b64_json": RIGHT}], "usage": {"input_tokens": 7, "output_tokens": 9}})


def gated(folder, server, **arguments):
    write_split(folder, "location", [refspatial_row(0)])
    arguments = {"base_url": server.url, "deadline": 0.2, **arguments}
    return run(folder, GATE, MODEL, model_arg=arguments, model_version="1")["refspatial/location"]


def test_an_image_server_is_gated_end_to_end(project, server):
    write_split(project.path / "data", "location", [refspatial_row(0)])
    project.thresholds(GATE)
    server.answers(error(503), EDITED)
    assert project.run(f"--model={MODEL}", base_url=server.url).ret == 0
    call = server.calls[-1]
    assert call.path == "/v1/images/edits"
    assert call.authorization == f"Bearer {KEY}"
    assert call.body["size"] == [b"1536x1024"]
    assert Image.open(io.BytesIO(call.body["image"][0])).tobytes() == SOURCE.tobytes()
    assert b"cyan" in call.body["prompt"][0]
    assert project.report["tokens"] == {"prompt": 7, "completion": 9}
    kept = project.path / "spatialtests-report" / project.samples[0]["reply"]["picture"]
    assert kept.read_bytes() == base64.b64decode(RIGHT)


def test_several_images_go_as_a_list_and_settings_go_as_fields(server, tmp_path):
    server.answers(EDITED)
    arguments = {"base_url": server.url, "quality": "low", "extra_body": {"output_format": "webp"}}
    resolve(MODEL, version=None, cache=tmp_path).load(arguments).generate(
        [Request("?", [SOURCE.rotate(90, expand=True)] * 3, 1)]
    )
    body = server.calls[0].body
    assert len(body.pop("image[]")) == 3
    wanted = {"model": "painter", "prompt": "?", "size": "1024x1536", "quality": "low", "output_format": "webp"}
    assert {name: value.decode() for name, (value,) in body.items()} == wanted


@pytest.mark.parametrize(
    "response",
    [
        completion("Here.", images=[{"type": "image_url", "image_url": {"url": URL}}]),
        completion([{"type": "text", "text": "Here."}, {"type": "image_url", "image_url": {"url": URL}}]),
        completion(f"![result]({URL})"),
    ],
)
def test_chat_replies_that_hold_an_image(server, tmp_path, response):
    server.answers(response)
    assert accuracy(gated(tmp_path, server, api="chat")) == 1
    body = server.calls[0].body
    assert body.keys() == {"model", "messages", "modalities", "image_config"}
    assert body["modalities"] == ["image", "text"]
    assert body["image_config"] == {"aspect_ratio": "16:9"}


@pytest.mark.parametrize(
    ("api", "response"), [("chat", completion("I only write.")), ("edits", error(400, code="moderation_blocked"))]
)
def test_words_and_refusals_score_nothing_and_are_not_asked_again(server, tmp_path, api, response):
    server.answers(response, EDITED)
    for _ in range(2):
        result = gated(tmp_path, server, api=api)
        assert accuracy(result) == 0
        assert result.failures["generation"] == 1
        assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"data": [{"b64_json": RIGHT[:400]}]}, "picture is damaged"),
        ({"data": [{"url": "/picture.png"}]}, "links are not followed"),
        ({"data": []}, "no finished reply"),
    ],
)
def test_a_broken_picture_is_an_error_and_is_not_cached(server, tmp_path, body, message):
    server.answers(Response(200, body))
    assert message in gated(tmp_path, server).error
    server.answers(EDITED)
    assert accuracy(gated(tmp_path, server)) == 1


def test_a_damaged_picture_in_the_cache_is_asked_for_again(server, tmp_path):
    server.answers(EDITED)
    assert [accuracy(gated(tmp_path, server)) for _ in range(2)] == [1, 1]
    (kept,) = (tmp_path / "cache/pictures").rglob("*.jpeg")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert accuracy(gated(tmp_path, server)) == 1
    assert len(server.calls) == 2


def test_a_setting_that_would_not_be_sent_is_refused(server, tmp_path):
    with pytest.raises(UsageError, match="system_prompt is not sent with api=edits"):
        gated(tmp_path, server, system_prompt="Edit little.")
