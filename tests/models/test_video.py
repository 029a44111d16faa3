"""Clips through tiny checkpoints of real architectures, against transformers with none of our code."""

import shutil
from collections import defaultdict

import numpy as np
import pytest

from spatialtests import Clip, Request
from spatialtests.core.errors import ModelError
from tests.support.checkpoints import load, noise

QWEN = "<|vision_start|><|video_pad|><|vision_end|>"
GLM = "<|begin_of_video|><|video|><|end_of_video|>"
PLACEHOLDERS = {
    **dict.fromkeys(["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5", "llava_onevision1_5"], QWEN),
    **dict.fromkeys(["glm4v", "glm46v"], GLM),
    **dict.fromkeys(["gemma4", "gemma4_large", "gemma4_unified"], "<|video|>"),
    **dict.fromkeys(["internvl", "llava_onevision", "smolvlm"], "<video>"),
}
NUMBERS = [0, 59, 119, 179, 239, 299]
ONE, OTHER = (
    Clip([noise((64, 64), [seed, number]) for number in NUMBERS], [number / 10 for number in NUMBERS], 10, 30)
    for seed in (0, 1)
)


def asking(clip, prompt, cap=4):
    return Request(prompt, clip.frames, cap, interleaved=[clip, prompt])


REQUESTS = [asking(ONE, "Left or right?"), asking(OTHER, "Left or right?"), asking(ONE, "Left, then?", 6)]


@pytest.fixture(scope="module")
def with_video(tiny, tmp_path_factory):
    """The tiny checkpoint of that name, with a template that has a place for a video."""
    root = tmp_path_factory.mktemp("video")

    def folder_of(name):
        if not (root / name).exists():
            template = shutil.copytree(tiny(name), root / name) / "chat_template.jinja"
            placed = f"else '{PLACEHOLDERS[name]}' if part.type == 'video' else part.text"
            template.write_text(template.read_text().replace("else part.text", placed))
        return root / name

    return folder_of


def logits_of_generate(folder, requests):
    import torch
    import transformers
    from transformers.video_utils import VideoMetadata

    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    for request in requests:
        content = [{"type": "video"}, {"type": "text", "text": request.prompt}]
        inputs = processor(
            text=[processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)],
            videos=[np.stack(request.images)],
            video_metadata=[VideoMetadata(total_num_frames=300, fps=10, duration=30, frames_indices=NUMBERS)],
            do_sample_frames=False,
            return_tensors="pt",
        )
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": request.max_new_tokens}
        yield torch.cat(model.generate(**inputs, **greedy, return_dict_in_generate=True, output_logits=True).logits)


@pytest.mark.parametrize("name", PLACEHOLDERS)
def test_a_clip_is_encoded_once_and_gives_the_logits_of_generate(with_video, monkeypatch, name):
    import torch

    from spatialtests.models.checkpoint.fast import decoding, path

    logits, encoded, choose, encode = defaultdict(list), [], decoding.Decoder._choose, path.encode

    def noting(self, tips, rows):
        for tip, row in zip(tips, rows, strict=True):
            logits[tip.branch.number].append(row)
        return choose(self, tips, rows)

    monkeypatch.setattr(decoding.Decoder, "_choose", noting)
    monkeypatch.setattr(path, "encode", lambda *given: encoded.append(1) or encode(*given))
    replies = (model := load(with_video(name))).generate(REQUESTS)
    assert {reply.receipt.plain_because for reply in replies} == {None}
    assert all(reply.receipt.as_video for reply in replies)
    assert len(encoded) == 2
    for number, expected in enumerate(logits_of_generate(with_video(name), REQUESTS)):
        torch.testing.assert_close(torch.stack(logits[number]), expected, atol=2e-4, rtol=0)
    assert (logits[0][0] - logits[1][0]).abs().max() > 0.01, "the frames must matter"
    assert model.generate_plainly(REQUESTS) == replies


def test_the_prompt_has_the_true_times(with_video):
    processing = load(with_video("qwen3_vl"))._processing
    prompt = processing.tokenizer.decode(processing.inputs(REQUESTS[:1])["input_ids"][0])
    assert [part.rpartition("<")[2] for part in prompt.split(" seconds>")[:-1]] == ["3.0", "14.9", "26.9"]


@pytest.mark.parametrize(
    ("name", "settings", "whole"),
    [
        ("idefics3", {}, {"do_image_splitting": False}),
        ("qwen3_vl", {}, {}),  # Its template has no place for a video.
        ("llava_onevision", {}, {}),
        ("paligemma", {}, {}),
        ("smolvlm", {"frames_as_images": True}, {"do_image_splitting": False}),
        ("idefics3", {"do_image_splitting": True}, {}),
    ],
)
def test_any_other_model_gets_every_frame_as_an_untiled_image(tiny, name, settings, whole):
    replies = load(tiny(name), **settings).generate(REQUESTS)
    as_images = [Request(request.prompt, request.images, request.max_new_tokens) for request in REQUESTS]
    expected = load(tiny(name), fast_path=False, batch_size=1, **whole).generate(as_images)
    assert [(one.text, one.receipt.prompt_tokens) for one in replies] == [
        (one.text, one.receipt.prompt_tokens) for one in expected
    ]
    assert not any(reply.receipt.as_video for reply in replies)
    assert bool(replies[0].receipt.plain_because) == (name == "paligemma")


def test_a_clip_beside_an_image_takes_the_plain_path_and_is_still_encoded_once(with_video):
    photo, calls = noise((70, 60), 3), []
    requests = [Request(text, [*ONE.frames, photo], 3, interleaved=[ONE, "and", photo, text]) for text in ("A?", "B?")]
    model = load(with_video("qwen3_vl"))
    model._model.model.visual.register_forward_hook(lambda *_: calls.append(1))
    replies = model.generate(requests)
    assert replies == load(with_video("qwen3_vl"), fast_path=False).generate(requests)
    assert len(calls) == 2


@pytest.mark.parametrize("name", ["qwen2_5_vl", "glm4v", "gemma4", "internvl", "llava_onevision", "smolvlm"])
def test_a_clip_may_stand_beside_an_image_or_another_clip(with_video, name):
    photo = noise((70, 60), 3)
    with_photo = Request("A?", [*ONE.frames, photo], 2, interleaved=[ONE, photo, "A?"])
    with_clip = Request("A?", [*ONE.frames, *OTHER.frames], 2, interleaved=[ONE, OTHER, "A?"])
    replies = load(with_video(name)).generate([with_photo, with_clip])
    assert [reply.receipt.as_video for reply in replies] == [name not in ("smolvlm", "glm4v"), True]
    assert replies == load(with_video(name), fast_path=False).generate([with_photo, with_clip])


@pytest.mark.parametrize("name", ["qwen3_vl", "llava_onevision", "smolvlm"])
def test_a_processor_that_drops_frames_is_an_error(with_video, monkeypatch, name):
    from spatialtests.models.checkpoint import video

    def halving(processor, videos, **settings):
        settings["video_metadata"][0].frames_indices = NUMBERS[:4]
        return call(processor, [np.stack(ONE.frames[:4])], **settings)

    model = load(with_video(name))
    kind = type(model._processing._processor.video_processor)
    call = kind.__call__
    monkeypatch.setattr(kind, "__call__", halving)
    with pytest.raises(ModelError, match="kept 4 of the 6 frames"):
        model.generate(REQUESTS[:1])
    with pytest.raises(ModelError, match="kept 0 of the 6 frames"):
        video.check_frames(None, {"input_ids": []}, [ONE])


@pytest.mark.parametrize("fast_path", [True, False])
def test_a_prompt_that_is_longer_than_the_context_is_an_error(tiny, fast_path):
    model = load(tiny("llava"), fast_path=fast_path)
    model._model.config.text_config.max_position_embeddings = 30
    with pytest.raises(ModelError, match=r"a prompt has 40 tokens, and the model's context holds 30\. Lower --frames"):
        model.generate(REQUESTS[:1])
