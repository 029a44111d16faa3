"""A question is text and images in order, and every back end gets them so."""

from dataclasses import replace

import pytest
from PIL import Image

from spatialtests import Choice, LazyImage, Question, Sample
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.messages import as_messages
from spatialtests.models.server.uploads import Uploads
from spatialtests.running.probes import BlankImages, OptionOrders
from spatialtests.running.requests import RequestBuilder
from spatialtests.running.units import Job, request_key
from tests.support.checkpoints import load

RED, BLUE = (LazyImage.from_image(Image.new("RGB", (32, 32), colour)) for colour in ("red", "blue"))
SIDES = Choice(("left", "right"))
INTERLEAVED = Question(form=SIDES, content=("Before: ", RED, " After: ", BLUE, " Did it go left or right?"))


def request_for(question):
    job = Job("", question, 4)
    return RequestBuilder([job]).request(job, shared=False)


def test_images_come_first_unless_the_content_says_otherwise():
    plain = Question("Left or right?", (RED, BLUE), SIDES)
    assert plain.content == (RED, BLUE, "Left or right?")
    assert not plain.is_interleaved
    assert INTERLEAVED.images == (RED, BLUE)
    assert INTERLEAVED.prompt == "Before:  After:  Did it go left or right?"


def test_the_order_is_in_the_cache_key():
    flat = Question(INTERLEAVED.prompt, INTERLEAVED.images, SIDES)
    other = Question(form=SIDES, content=("Before: ", RED, BLUE, " After:  Did it go left or right?"))
    assert len({request_key("model", question, 4) for question in (INTERLEAVED, flat, other)}) == 3


def test_a_template_and_the_probes_keep_each_image_in_its_place():
    sample = Sample("0", (INTERLEAVED,), "left", "")
    assert INTERLEAVED.reworded("Look. {prompt} Be brief.").content == ("Look. ", *INTERLEAVED.content, " Be brief.")
    assert OptionOrders().apply(sample).questions[0].content == (
        *INTERLEAVED.content[:4],
        " Did it go right or left?",
    )
    assert BlankImages().apply(sample).questions[0].content[::2] == INTERLEAVED.content[::2]


@pytest.mark.parametrize(
    ("question", "kinds"),
    [
        (INTERLEAVED, ["text", "image_url", "text", "image_url", "text"]),
        (Question("Which?", (RED, BLUE), SIDES), ["image_url", "image_url", "text"]),
    ],
)
def test_a_server_gets_the_parts_in_order(question, kinds):
    request = request_for(question)
    assert [part.getpixel((0, 0)) for part in request.parts if not isinstance(part, str)] == [(255, 0, 0), (0, 0, 255)]
    (message,) = as_messages(request, Uploads(ServerArguments(base_url="http://localhost")).of(request))
    assert [part["type"] for part in message["content"]] == kinds


def test_a_checkpoint_gets_the_parts_in_order(tiny):
    model, request = load(tiny("llava"), device="cpu"), request_for(INTERLEAVED)
    text = model._tokenizer.decode(model._processing.inputs([request])["input_ids"][0])
    assert text.index("Before") < text.index("<image>") < text.index("After") < text.rindex("<image>")
    assert model.generate([request]) == model.generate_plainly([request])


def test_replace_takes_a_prompt_or_images_as_the_constructor_does():
    plain = Question("Left or right?", (RED,), SIDES)
    assert replace(plain, prompt="Which side?").content == (RED, "Which side?")
    assert replace(plain, images=(BLUE,)).content == (BLUE, "Left or right?")
    assert replace(INTERLEAVED, parts={"question": "Where?"}).content == INTERLEAVED.content


def test_another_order_is_another_question_to_a_baseline():
    flat = Question(INTERLEAVED.prompt, INTERLEAVED.images, SIDES)
    assert len({Sample("0", (question,), "left", "").question_hash for question in (flat, INTERLEAVED)}) == 2
