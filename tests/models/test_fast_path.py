"""The fast path against `generate` on each request alone, in every architecture that may take it."""

import json
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import chain, pairwise

import pytest

from spatialtests import Request
from spatialtests.core.errors import NotFiniteError
from spatialtests.models.checkpoint.fast.families import DECODERS, FAMILIES, LLAVA_TOWERS
from spatialtests.models.checkpoint.fast.trees import BatchLimits
from tests.support.checkpoints import TEMPLATE, load, noise, plain_outputs
from tests.support.engine import run
from tests.support.layouts import sphere_row, write_sphere

NAMES = [*FAMILIES, "llava_of_qwen2", "internvl3", "internvl_of_experts", "gemma4_large"]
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

    logits = defaultdict(list)

    def note(tips, rows, _):
        for tip, row in zip(tips, rows, strict=True):
            logits[tip.branch.number].append(row)

    spy(monkeypatch, "_choose", note)
    # So that stems are padded, several groups fill one cache, and it has to grow.
    monkeypatch.setattr(BatchLimits, "prefills", lambda _, batch: [batch[::2], batch[1::2]])
    monkeypatch.setattr("spatialtests.models.checkpoint.fast.cache._LEAST_SPARE", 2)
    model = load(tiny(name), **settings)
    replies = model.generate(REQUESTS)
    assert reasons(replies) == {None}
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


@pytest.mark.parametrize("name", ["qwen3_vl", "qwen3_5"])
def test_replies_that_end_early_leave_the_others_as_they_were(tiny, tmp_path, name):
    import transformers

    folder = shutil.copytree(tiny(name), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    transformers.GenerationConfig(eos_token_id=tokenizer.encode("abcdefghij0123456789")).save_pretrained(folder)
    model, requests = load(folder), [replace(request, max_new_tokens=12) for request in REQUESTS]
    replies = model.generate(requests)
    assert replies == model.generate_plainly(requests, batch_size=1)
    assert len({reply.receipt.completion_tokens for reply in replies}) > 3


def test_the_cache_is_written_in_place_and_seldom_moves(tiny, monkeypatch):
    from spatialtests.models.checkpoint.fast.cache import RowCache

    places, update = [], RowCache.update

    def noting(self, keys, values, layer, **more):
        rows = update(self, keys, values, layer, **more)
        places.extend([rows[0].data_ptr()] * (layer == 0))
        return rows

    monkeypatch.setattr(RowCache, "update", noting)
    model = load(tiny("internvl"))
    model._end_tokens.clear()
    (reply,) = model.generate([Request("Go on.", [WIDE], 300)])
    assert reply.receipt.completion_tokens == len(places) == 300
    assert sum(before != after for before, after in pairwise(places)) == 2


@pytest.mark.parametrize("name", ["llava", "qwen3_5"])
def test_logits_that_are_not_finite_are_an_error(tiny, name):
    model = load(tiny(name))
    model._model.lm_head.weight.data[7, 0] = float("nan")
    with pytest.raises(NotFiniteError, match="NaN or infinite in float32"):
        model._fast.complete(REQUESTS[:2])


@pytest.mark.parametrize("name", ["qwen3_5", "gemma4_large", "llava_onevision"])
def test_text_between_images_takes_the_fast_path(tiny, name):
    asked = [["A:", WIDE, " B:", TALL, " Which?"], ["A:", WIDE, " B:", TALL, " Why?"], ["Look: ", WIDE]]
    requests = [
        Request("", [part for part in parts if not isinstance(part, str)], 5, interleaved=parts) for parts in asked
    ]
    replies = (model := load(tiny(name))).generate(requests)
    assert reasons(replies) == {None}
    assert replies == load(tiny(name), fast_path=False, batch_size=1).generate(requests)
    assert replies != model.generate([Request("A: B: Which?", one.images, 5) for one in requests])


def test_rotary_positions_that_stretch_rule_out_only_texts_that_are_long_enough(tiny):
    (reason,) = reasons(load(tiny("internvl3")).generate([Request(LONG * 3, [WIDE], 2)]))
    assert "rotary positions change beyond 200 tokens" in reason


def test_out_of_memory_on_an_image_first_answers_those_that_wait(tiny, monkeypatch):
    import torch

    from spatialtests.models.checkpoint.fast import path

    model, waiting, encode = load(tiny("llava")), [], path.encode
    expected = model.generate(REQUESTS)

    def cramped(*arguments):
        if len(waiting) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        waiting.append(arguments)
        return encode(*arguments)

    monkeypatch.setattr(path, "encode", cramped)
    spy(monkeypatch, "replies", lambda *_: waiting.clear())
    replies = load(tiny("llava")).generate(REQUESTS)
    assert replies == expected
    assert reasons(replies) == {None}


def test_recurrent_states_count_against_the_memory_of_a_batch(tiny):
    limits = load(tiny("qwen3_5"))._fast._limits
    assert limits.per_branch == 3 * 2 * (4 * 8 * 8) * 4
    assert limits.per_cached_token == 2 * 16 * 4
    assert load(tiny("gemma4"))._fast._limits.per_cached_token == 2 * (16 + 32) * 4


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
    spy(monkeypatch, "replies", lambda prefills, *_: seen.extend(chain(*prefills)))
    load(tiny("llava")).generate([Request(f"Where? {options}", [WIDE], 1) for options in ("A or B", "B or A")])
    (tree,) = seen
    assert len(tree.trie.nodes) == len("Where? " + "A or B>" + "B or A>")


def test_very_many_questions_on_an_image_are_parted_and_answered_alike(tiny, monkeypatch):
    seen, model = [], load(tiny("llava"))
    requests = [Request(f"{number} {LONG}", [WIDE], 2) for number in range(40)]
    spy(monkeypatch, "replies", lambda prefills, *_: seen.extend(chain(*prefills)))
    assert model.generate(requests) == model.generate_plainly(requests, batch_size=40)
    assert len(seen) > 1


def test_batches_are_sized_by_memory_and_by_batch_size(tiny, monkeypatch):
    sizes, expected = [], load(tiny("llava")).generate(REQUESTS)
    spy(monkeypatch, "replies", lambda prefills, *_: sizes.append(sum(map(len, prefills))))
    for memory, settings, most in ((2**30, {"batch_size": 2}, 2), (1000, {}, 1)):
        sizes.clear()
        monkeypatch.setattr("spatialtests.models.checkpoint.fast.limits._CPU_MEMORY", memory)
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

    def cramped(tips, *_):
        if len(tips) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    spy(monkeypatch, "_choose", cramped)
    replies = model.generate(REQUESTS)
    assert replies == expected
    assert reasons(replies) == {None if room else "the fast path failed with MemoryError: no room for a single request"}
    monkeypatch.setattr(LlavaModel, "forward", lambda *_, **__: cramped(range(3)))
    assert all("out of memory on a single request" in reply.reason for reply in model.generate(REQUESTS))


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
    ("name", "config", "cause"),
    [
        ("llava", {"sliding_window": 200}, "llama with a sliding window"),
        ("gemma4", {"use_bidirectional_attention": "all"}, "read both ways"),
    ],
)
def test_a_decoder_that_is_set_up_otherwise_rules_it_out(tiny, tmp_path, name, config, cause):
    (reason,) = reasons(load(edited(tiny(name), tmp_path / "model", **config)).generate(REQUESTS[:1]))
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
    monkeypatch.setattr("spatialtests.running.requests._PIXELS_PER_CALL", 2 * 24 * 16)
    spy(monkeypatch, "replies", lambda prefills, *_: sizes.append(sum(map(len, prefills))))
    run(tmp_path, "[sphere.size_only]", tiny("llava"), model_arg=CPU, max_new_tokens=1)
    assert sizes == [2, 2, 1]


@pytest.mark.parametrize(("name", "notes"), [("paligemma", 1), ("gemma3", 0)])
def test_a_run_says_so_where_it_takes_the_plain_path(tiny, tmp_path, name, notes):
    note = "Requests took the slower, plain path: the fast path has not been shown right for paligemma."
    for _ in ("asked", "from the cache"):
        (result,) = run(tmp_path, "[tabletop.size_easy]", tiny(name), model_arg=CPU, limit=2, max_new_tokens=2).values()
        assert result.provenance["tabletop/size_easy"].notes == [note] * notes
