"""Molmo 3, whose points come from a head of its own."""

import pytest

from spatialtests import Request
from spatialtests.answers.form import read_reply
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.core.images import LazyImage
from spatialtests.models.checkpoint.grounding import with_coordinates
from tests.support.checkpoints import load, noise

POINT = "<|POINT_PATCH|><|POINT_SUBPATCH|><|POINT_LOC|>"


def test_its_points_are_read_where_transformers_puts_them(tiny, monkeypatch, tmp_path):
    import torch

    model, photos = load(tiny("molmo3")), [noise((90, 60), 1), noise((50, 80), 2)]
    script = model._tokenizer.encode(f'<points coords="{POINT}1">cup</points></s>', add_special_tokens=False)
    generate, expected = model._model.generate, []

    def scripted(logits_processor, **inputs):
        start = inputs["input_ids"].shape[1]

        def next_token(tokens, logits):
            return torch.zeros_like(logits).index_fill(1, torch.tensor(script[tokens.shape[1] - start]), 1)

        output = generate(**inputs, logits_processor=[*logits_processor, next_token])
        sizes = [[(photo.height, photo.width)] for photo in photos]
        decode = model._processing._processor.post_process_grounding
        found = decode(output.sequences[:, start:], output.grounding, inputs, target_sizes=sizes)
        expected.extend(element["points"][0].tolist() for (element,) in found)
        return output

    monkeypatch.setattr(model._model, "generate", scripted)
    replies = model.generate([Request("Point to the cup.", [photo], 40) for photo in photos])
    for photo, reply, pixels in zip(photos, replies, expected, strict=True):
        photo.save(tmp_path / "photo.png")
        (point,) = read_reply(
            reply, Places(LazyImage.from_file(tmp_path / "photo.png"), frame=FRAMES["thousand"])
        ).answer
        assert [point.x * photo.width, point.y * photo.height] == pytest.approx(pixels, abs=0.01)


def test_the_numbers_of_points_that_were_not_found_are_no_coordinates():
    assert with_coordinates('<points coords="1 2 3 4">cups</points>', []) == '<points coords="">cups</points>'
