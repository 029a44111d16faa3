"""The fast path against `generate` on each request alone, in every architecture that may take it."""

import json
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import pytest

from spatialtests import Request
from spatialtests.core.errors import ModelError
from spatialtests.models.checkpoint.fast.families import DECODERS, FAMILIES, LLAVA_TOWERS
from tests.support.checkpoints import TEMPLATE, load, noise, plain_outputs
from tests.support.engine import run
from tests.support.layouts import sphere_row, write_sphere

NAMES = [*FAMILIES, "llava_of_qwen2"]
WIDE, TALL, SQUARE, LARGE = (noise(size, size) for size in [(90, 60), (60, 130), (64, 64), (210, 120)])
LONG = "Is the red cube behind the blue ball, or is it in front of it? "
ASKED = [
    ([WIDE], "Left or right?", 6),
    ([TALL], "Left or right?", 6),
    ([WIDE], "Left or right? Say.", 9),  # It begins with another's whole prompt.
    ([WIDE.copy()], "Left or above?", 2),
    ([WIDE], LONG, 6),  # Longer than a sliding window.
    ([WIDE], "Left or right?", 3),
    ([WIDE, TALL], "Which?", 6),
    ([TALL, WIDE], "Which?", 6),
    ([WIDE, TALL], LONG + "Why?", 1),
    ([LARGE, SQUARE, LARGE], "How many?", 7),
    ([SQUARE], "", 6),
]
REQUESTS = [Request(prompt, images, cap) for images, prompt, cap in ASKED]
CPU = {"device": "cpu"}


def spy(monkeypatch, method, note):
    """Calls `note` with the arguments and the result of each call of a method of the decoder."""
    from spatialtests.models.checkpoint.fast.decoding import Decoder

    real = getattr(Decoder, method)

    def spying(self, *arguments):
        note(*arguments, result := real(self, *arguments))
        return result

    monkeypatch.setattr(Decoder, method, spying)


def reasons(replies):
    return {reply.receipt.plain_because for reply in replies}


def edited(folder, to, **text_config):
    path = shutil.copytree(folder, to) / "config.json"
    config = json.loads(path.read_text())
    config["text_config"] |= text_config
    path.write_text(json.dumps(config))
    return to


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in NAMES),
        ("qwen2_5_vl", {"attn_implementation": "eager"}),
        ("gemma3", {"attn_implementation": "eager"}),
        ("gemma3", {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 32}),
    ],
)
def test_logits_and_replies_are_those_of_generate(tiny, monkeypatch, name, settings):
    import torch

    logits, sittings = defaultdict(list), []

    def note(rows, result):
        for tip, row in zip(rows.tips, result, strict=True):
            logits[tip.branch.number].append(row)

    spy(monkeypatch, "_logits", note)
    spy(monkeypatch, "replies", lambda batch, *_: sittings.extend(map(len, batch)))
    model = load(tiny(name), **settings)
    replies = model.generate(REQUESTS)
    assert reasons(replies) == {None}
    assert len(sittings) > 1 < max(sittings), "stems must be padded, and caches joined"
    for_processor = {key: value for key, value in settings.items() if "pan_and_scan" in key}
    for number, (_, expected) in enumerate(plain_outputs(tiny(name), REQUESTS, **for_processor)):
        torch.testing.assert_close(torch.stack(logits[number]), expected, atol=2e-4, rtol=0)
    assert (logits[0][0] - logits[1][0]).abs().max() > 0.02, "the image must matter"
    plain = model.generate_plainly(REQUESTS, batch_size=1)
    assert [(one, one.receipt) for one in replies] == [(one, one.receipt) for one in plain]
    assert len({reply.text for reply in replies}) > len(REQUESTS) // 2


def test_every_part_that_is_allowed_is_among_those_tested(tiny):
    configs = [json.loads((tiny(name) / "config.json").read_text()) for name in NAMES]
    assert {config["model_type"] for config in configs} == FAMILIES.keys()
    assert {config["text_config"]["model_type"] for config in configs} == DECODERS
    assert {config["vision_config"]["model_type"] for config in configs} >= LLAVA_TOWERS


def test_replies_that_end_early_leave_the_others_as_they_were(tiny, tmp_path):
    import transformers

    folder = shutil.copytree(tiny("qwen3_vl"), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    transformers.GenerationConfig(eos_token_id=tokenizer.encode("abcdefghij0123456789")).save_pretrained(folder)
    model, requests = load(folder), [replace(request, max_new_tokens=12) for request in REQUESTS]
    replies = model.generate(requests)
    assert replies == model.generate_plainly(requests, batch_size=1)
    assert len({reply.receipt.completion_tokens for reply in replies}) > 3


def test_a_run_decodes_and_encodes_each_photo_once_across_orders_and_subsets(tiny, tmp_path, monkeypatch):
    from transformers import CLIPVisionModel

    from spatialtests.core.images import LazyImage

    for subset, first in (("size_only", 0), ("distance_only", 100)):
        write_sphere(tmp_path, subset, [sphere_row(first + row, photo=1 + row % 3) for row in range(30)])
    encoded, decoded, forward, decode = [], [], CLIPVisionModel.forward, LazyImage.decode
    monkeypatch.setattr(
        CLIPVisionModel, "forward", lambda self, pixels, **more: encoded.extend(pixels) or forward(self, pixels, **more)
    )
    monkeypatch.setattr(LazyImage, "decode", lambda self: decoded.append(self.digest) or decode(self))
    gates = "[sphere.size_only]\n[sphere.distance_only]"
    results = run(tmp_path, gates, tiny("llava"), model_arg=CPU, max_new_tokens=2)
    assert [result.n for result in results.values()] == [30, 30]
    assert len(encoded) == len(decoded) == 3


def test_a_stem_and_a_shared_beginning_are_read_once(tiny, monkeypatch):
    seen = []
    spy(monkeypatch, "replies", lambda sittings, *_: seen.extend(chain(*sittings)))
    load(tiny("llava")).generate([Request(f"Where? {options}", [WIDE], 1) for options in ("A or B", "B or A")])
    (tree,) = seen
    assert len(tree.nodes.tokens) == len("Where? " + "A or B>" + "B or A>")


def test_very_many_questions_on_an_image_are_parted_and_answered_alike(tiny, monkeypatch):
    seen, model = [], load(tiny("llava"))
    requests = [Request(f"{number} {LONG}", [WIDE], 2) for number in range(40)]
    spy(monkeypatch, "replies", lambda sittings, *_: seen.extend(chain(*sittings)))
    assert model.generate(requests) == model.generate_plainly(requests, batch_size=40)
    assert len(seen) > 1


def test_batches_are_sized_by_memory_and_by_batch_size(tiny, monkeypatch):
    sizes, expected = [], load(tiny("llava")).generate(REQUESTS)
    spy(monkeypatch, "replies", lambda sittings, *_: sizes.append(sum(map(len, sittings))))
    for memory, settings, most in ((2**30, {"batch_size": 2}, 2), (1000, {}, 1)):
        sizes.clear()
        monkeypatch.setattr("spatialtests.models.checkpoint.fast.memory._CPU_MEMORY", memory)
        replies = load(tiny("llava"), **settings).generate(REQUESTS)
        assert replies == expected
        assert reasons(replies) == {None}
        assert max(sizes) == most


@pytest.mark.parametrize("room", [2, 0])
def test_out_of_memory_halves_batches_and_then_questions(tiny, monkeypatch, room):
    import torch
    from transformers import LlavaModel

    model = load(tiny("llava"))
    expected = model.generate(REQUESTS)

    def cramped(rows, *_):
        if len(rows.tips) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    spy(monkeypatch, "_logits", cramped)
    replies = model.generate(REQUESTS)
    assert replies == expected
    assert reasons(replies) == {None if room else "the fast path failed with MemoryError: no room for a single request"}
    monkeypatch.setattr(LlavaModel, "forward", lambda *_, **__: cramped(SimpleNamespace(tips=range(3))))
    with pytest.raises(ModelError, match="out of memory on a single request"):
        model.generate(REQUESTS)


def test_requests_that_cannot_share_go_the_plain_way_alone(tiny):
    model = load(tiny("llava"))
    requests = [REQUESTS[0], Request("No image", [], 3), REQUESTS[1], Request("Say </s>", [WIDE], 4)]
    replies = model.generate(requests)
    assert replies == model.generate_plainly(requests, batch_size=1)
    assert [bool(reply.receipt.plain_because) for reply in replies] == [False, True, False, True]


def test_a_template_with_the_text_before_the_image_still_gives_the_same_replies(tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(TEMPLATE.replace(".content", ".content | reverse"))
    replies = (model := load(folder)).generate(REQUESTS)
    assert replies == model.generate_plainly(REQUESTS, batch_size=1)
    assert reasons(replies) == {None}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"rope_parameters": {"rope_type": "dynamic", "rope_theta": 10_000.0, "factor": 2.0}}, "rotary positions"),
        ({"sliding_window": 200}, "llama with a sliding window"),
    ],
)
def test_a_decoder_that_is_set_up_otherwise_rules_it_out(tiny, tmp_path, config, cause):
    (reason,) = reasons(load(edited(tiny("llava"), tmp_path / "model", **config)).generate(REQUESTS[:1]))
    assert cause in reason


def test_a_bad_request_costs_only_the_replies_on_its_image(tiny, tmp_path):
    rows = [sphere_row(row, photo=1 + row) for row in range(6)]
    rows[3]["question"] = "Where is the unspeakable?"
    write_sphere(tmp_path, "size_only", rows)
    folder = shutil.copytree(tiny("llava"), tmp_path / "model")
    refusal = "{{ raise_exception('No.') if 'unspeakable' in messages | string }}"
    (folder / "chat_template.jinja").write_text(refusal + (folder / "chat_template.jinja").read_text())
    (result,) = run(tmp_path, "[sphere.size_only]", folder, model_arg=CPU, max_new_tokens=2).values()
    assert result.error.startswith("1 of 6 samples got no reply")


def test_large_photos_are_handed_over_a_few_at_a_time(tiny, tmp_path, monkeypatch):
    sizes = []
    write_sphere(tmp_path, "size_only", [sphere_row(row, photo=1 + row) for row in range(5)])
    monkeypatch.setattr("spatialtests.running.asking._PIXELS_PER_CALL", 2 * 24 * 16)
    spy(monkeypatch, "replies", lambda sittings, *_: sizes.append(sum(map(len, sittings))))
    run(tmp_path, "[sphere.size_only]", tiny("llava"), model_arg=CPU, max_new_tokens=1)
    assert sizes == [2, 2, 1]


@pytest.mark.parametrize(("name", "notes"), [("paligemma", 1), ("gemma3", 0)])
def test_a_run_says_so_where_it_takes_the_plain_path(tiny, tmp_path, name, notes):
    note = "Requests took the slower, plain path: the fast path has not been shown right for paligemma."
    for _ in ("asked", "from the cache"):
        (result,) = run(tmp_path, "[tabletop.size_easy]", tiny(name), model_arg=CPU, limit=2, max_new_tokens=2).values()
        assert result.provenance["tabletop/size_easy"].notes == [note] * notes
