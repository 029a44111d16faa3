"""A model that cannot take the fast path still encodes an image once for all its questions."""

import pytest

from spatialtests import Request
from spatialtests.models.checkpoint import encodings
from tests.support.checkpoints import load, noise

WIDE, TALL = noise((90, 60), 1), noise((60, 130), 2)
SHOWN = [[WIDE]] * 5 + [[TALL, WIDE]] * 2 + [[TALL]] * 3
REQUESTS = [Request(f"Which of {number}? " * number, images, 4) for number, images in enumerate(SHOWN, 1)]


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("name", ["paligemma", "qwen3_vl", "qwen3_5", "idefics3", "gemma4_large", "llava_onevision"])
def test_each_set_of_images_is_encoded_once_and_the_replies_are_the_same(tiny, monkeypatch, name, batch_size):
    expected = load(tiny(name), fast_path=False, batch_size=batch_size).generate(REQUESTS)
    monkeypatch.setattr("spatialtests.models.checkpoint.fast.families.DECODERS", set())
    model, calls = load(tiny(name), batch_size=batch_size), []
    body = model._model.model
    tower = next(getattr(body, part) for part in ("visual", "vision_tower", "vision_model") if hasattr(body, part))
    tower.register_forward_hook(lambda *_: calls.append(1))
    replies = [reply for start in (0, 4, 8) for reply in model.generate(REQUESTS[start : start + 4])]
    assert replies == expected
    assert len(calls) == 3
    assert all(reply.receipt.plain_because for reply in replies)


def test_a_model_that_cannot_be_handed_its_encodings_gets_pixels(tiny, monkeypatch):
    expected = load(tiny("paligemma"), fast_path=False).generate(REQUESTS)
    monkeypatch.setattr(encodings, "_FOR_THE_LANGUAGE_MODEL", set())
    assert load(tiny("paligemma")).generate(REQUESTS) == expected


def test_an_images_digest_follows_its_shape_and_every_strip():
    tall = noise((4, 600), 0)
    changed = tall.copy()
    changed.putpixel((3, 599), tuple(255 - value for value in tall.getpixel((3, 599))))
    flat = [tall.resize(size).point(lambda _: 0) for size in [(2, 3), (3, 2)]]
    assert len(set(map(encodings.pixel_digest, [tall, tall.copy(), changed, *flat]))) == 4
