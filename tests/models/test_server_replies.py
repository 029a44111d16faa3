"""What real servers answer that is not what it seems, and the images that they are sent."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from spatialtests import Request
from spatialtests.core.images import LazyImage
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.uploads import Uploads
from tests.support.chat_server import Response, completion, error
from tests.support.engine import accuracy, run
from tests.support.layouts import encoded

GATE = '[farm.fence]\nfile = "rows.csv"\nform = "choice"'
CUT = "From the left, the pony is near the fence, while the"


@pytest.fixture
def asked(tmp_path, server):
    (tmp_path / "rows.csv").write_text("image,question,options,answer\na.jpg,Which is nearest?,goat|pony,B")
    Image.new("RGB", (56, 56)).save(tmp_path / "a.jpg")

    def asked(*responses, name="farm-9b", model_arg=(), **options):
        server.answers(*responses or [completion("B")])
        arguments = {"base_url": server.url, "deadline": 0.01, **dict(model_arg)}
        return run(tmp_path, GATE, f"openai:{name}", model_arg=arguments, **options)["farm/fence"]

    return asked


def changed(response, *, usage=(), **in_the_choice):
    response.body["choices"][0] |= in_the_choice
    response.body["usage"] = {"prompt_tokens": 100, "completion_tokens": 5, **dict(usage)}
    return response


@pytest.mark.parametrize("finish", ["STOP", "COMPLETE", "end_turn", "eos"])
def test_each_servers_word_for_the_end(asked, finish):
    result = asked(completion("The pony is nearest to the fence.", finish))
    assert accuracy(result) == 1
    assert result.shares["truncated"].value == 0


@pytest.mark.parametrize(
    "response", [changed(completion(CUT), usage={"completion_tokens": 12}), completion(CUT, "MAX_TOKENS")]
)
def test_a_reply_that_used_the_whole_cap_was_cut_off(asked, response):
    result = asked(response, max_new_tokens=12)
    assert accuracy(result) == 0
    assert result.shares["truncated"].value == 1


def test_an_error_within_a_200_is_tried_again(asked, server):
    broken = changed(completion("The pony"), error={"code": 502, "message": "The provider went away."})
    assert asked(broken).verdict == "error"
    assert len(server.calls) == 2
    assert accuracy(asked(broken, completion("B"))) == 1


@pytest.mark.parametrize(
    ("response", "problem"),
    [
        (changed(completion("", "length"), usage={"completion_tokens": 0}), "the prompt fills its context"),
        (completion(None, reasoning_content="B"), "text in reasoning_content and none in content"),
        (error(500, "image input is not supported - hint: you may need to provide the mmproj"), "takes images"),
        (error(400, "At most 0 image(s) may be provided in one prompt."), "takes images"),
    ],
)
def test_what_holds_no_reply_is_an_error_at_once(asked, server, response, problem):
    assert problem in asked(response).error
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("text", "fields", "budget", "score"),
    [
        ("The answer is B. Let me double-check", {}, 50, 0),
        ("The answer is B. Let me double-check", {}, 0, 1),
        ("Hm.</think>The answer is B. It stands", {}, 50, 1),
        ("The answer is B. It stands", {"reasoning": "Hm."}, 50, 1),
    ],
)
def test_under_a_thinking_budget_a_cut_off_reply_must_show_that_it_had_finished_thinking(
    asked, text, fields, budget, score
):
    assert accuracy(asked(completion(text, "length", **fields), thinking_budget=budget)) == score


def listing(*entries):
    return Response(200, {"data": [{"id": one} if isinstance(one, str) else one for one in entries]})


def echoing(name):
    return Response(200, completion("B").body | {"model": name})


@pytest.mark.parametrize("response", [echoing("farm-9b"), echoing("barn-2b"), completion("B")])
def test_a_name_that_the_server_does_not_list_is_another_model(asked, server, response):
    server.models = [listing("barn-2b")]
    problem = asked(response).error
    assert "farm-9b" in problem
    assert "served_as=barn-2b" in problem
    assert accuracy(asked(response, model_arg={"served_as": "barn-2b"})) == 1


@pytest.mark.parametrize(
    ("name", "entries", "is_served"),
    [
        ("farm-9b", ["barn-2b", "farm-9b-2026-01-15"], True),
        ("farm-9b", ["models/farm-9b-v2"], True),
        ("farm-9b", ["farm-*"], True),
        ("farm-9b:tuned", ["farm-9b"], True),
        ("farm-9b:tuned", ["farm-9b", {"id": "tuned", "parent": "farm-9b"}], True),
        ("farm-9b:tuned", ["farm-9b", {"id": "other", "parent": "farm-9b"}], False),
        ("tuned", ["farm-9b"], False),
        ("farm-9b", [], True),
    ],
)
def test_dates_versions_and_adapters_in_the_list(asked, server, name, entries, is_served):
    server.models = [listing(*entries)]
    assert (asked(echoing(name), name=name).error is None) == is_served


def test_a_list_that_is_busy_is_waited_for(asked, server):
    server.models = [error(503), listing("barn-2b")]
    assert "lists only barn-2b" in asked(echoing("farm-9b")).error


@pytest.mark.parametrize(("tokens", "is_known"), [(2500 + 60, True), (1024 + 60, False), (4096, False)])
def test_the_size_is_not_known_where_llama_cpp_has_resized_again(tmp_path, server, tokens, is_known):
    Image.new("RGB", (1400, 1400)).save(tmp_path / "a.png")
    (tmp_path / "rows.csv").write_text('image,object,box\na.png,the cup,"[0, 0, 700, 700]"')
    server.models = [listing({"id": "qwen", "owned_by": "llamacpp"})]
    server.answers(changed(completion("[(300, 300)]"), usage={"prompt_tokens": tokens}))
    gate = '[farm.cups]\nfile = "rows.csv"\nform = "point"\ntruth_coordinates = "pixel"\nbox_format = "xyxy"'
    options = {"coordinates": "resized", "model_arg": {"base_url": server.url, "max_pixels": 2_000_000}}
    problem = run(tmp_path, gate, "openai:qwen", **options)["farm/cups"].error
    assert (problem is None) if is_known else ("--image-max-tokens" in problem)


def sent(server):
    kind, _, content = server.calls[-1].body["messages"][-1]["content"][0]["image_url"]["url"].partition(";base64,")
    return kind.removeprefix("data:"), base64.b64decode(content)


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (450, 600, 3), np.uint8)).resize((2000, 1500))


def test_a_jpeg_goes_as_it_is_but_for_its_metadata(asked, server, tmp_path, photo):
    exif = Image.Exif()
    exif[0x010E] = "Taken at home"
    for options in ({}, {"exif": exif, "comment": "Taken at home"}):
        (tmp_path / "a.jpg").write_bytes(encoded(photo, "JPEG", **options))
        assert accuracy(asked()) == 1
        assert sent(server) == ("image/jpeg", encoded(photo, "JPEG"))


def test_a_jpeg_that_must_be_turned_stays_small(asked, server, tmp_path, photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    for size, kind in (((2000, 1500), "image/jpeg"), ((200, 150), "image/png")):
        (tmp_path / "a.jpg").write_bytes(encoded(photo.resize(size), "JPEG", exif=exif))
        asked()
        assert sent(server)[0] == kind
        assert Image.open(io.BytesIO(sent(server)[1])).size == size[::-1]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_sending_a_jpeg_decodes_nothing(photo, monkeypatch, options):
    small = photo.resize((200, 150))
    file = encoded(small, "JPEG", **options)
    monkeypatch.setattr(JpegImageFile, "load", lambda _: pytest.fail("it was decoded"))
    request = Request("Where?", [small], 1, jpeg_files=[lambda: file + b"a second picture"])
    (upload,) = Uploads(ServerArguments(base_url="http://localhost")).of(request)
    assert (upload.media_type, upload.content) == ("image/jpeg", file)


@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 2), ("RGB", 3), ("RGB", 6), ("CMYK", 1)])
def test_a_jpeg_that_is_changed_but_keeps_its_size_goes_as_it_is_shown(
    asked, server, tmp_path, photo, mode, orientation
):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "a.jpg").write_bytes(encoded(photo.resize((60, 60)).convert(mode), "JPEG", exif=exif))
    asked()
    assert (
        Image.open(io.BytesIO(sent(server)[1])).tobytes() == LazyImage.from_file(tmp_path / "a.jpg").decode().tobytes()
    )
