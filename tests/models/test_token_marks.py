"""A checkpoint's special tokens, and placeholders in a question."""

import pytest
from PIL import Image

from spatialtests import Reply, Request
from spatialtests.answers.count import Count
from spatialtests.answers.form import read_reply
from spatialtests.models.checkpoint.processing import Completion
from spatialtests.models.registry import resolve
from tests.support import checkpoints

MOORED = "Near side: the answer is 11. Three are moored behind."
TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}:"
    "{% if turn.reasoning_content %}<|a1|>{{ turn.reasoning_content }}<|a2|>{% endif %}"
    "{{ turn.content }}<|turn_done|>\n{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    import transformers

    folder = checkpoints.save_tiny_qwen2(tmp_path_factory.mktemp("marks"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<|ponder|>", "<|/ponder|>", "<|a1|>", "<|a2|>", "<|turn_done|>"], special_tokens=True)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    return resolve(str(folder), version=None, cache=folder).as_helper().load({})


def decoded(model, text, prompt="assistant:"):
    tokens = [model._tokenizer.encode(one, add_special_tokens=False) for one in (prompt, text)]
    return model._reply(Request(prompt, (), 99), Completion(*tokens, None))


@pytest.mark.parametrize(
    ("prompt", "written"),
    [
        ("", f"<|ponder|>{MOORED}<|/ponder|>14"),
        ("", f"<|a1|>{MOORED}<|a2|>14"),
        ("<|a1|>", f"{MOORED}<|a2|>14"),
        ("<|ponder|>", f"{MOORED}<|/ponder|>14"),
    ],
)
def test_reasoning_marks_that_are_special_tokens_outlast_decoding(model, prompt, written):
    reply = decoded(model, f"{written}<|turn_done|>", f"assistant:{prompt}")
    assert read_reply(reply, Count()).answer == 14


@pytest.mark.parametrize("opener", ["<|a1|>", "<|ponder|>"])
def test_reasoning_that_the_template_opened_and_the_cap_cut_off_is_no_answer(model, opener):
    assert read_reply(decoded(model, MOORED, f"assistant:{opener}\n"), Count()).outcome == "truncated"


def test_the_templates_end_of_turn_ends_a_reply(model):
    assert decoded(model, "Yes<|turn_done|>Is it plugged in? Answer: no") == Reply("Yes")
    assert model._tokenizer.convert_tokens_to_ids("<|turn_done|>") in model._model.generation_config.eos_token_id


def test_a_placeholder_in_the_question_does_not_place_the_image_again(tiny, tmp_path):
    llava, photo = resolve(str(tiny("llava")), version=None, cache=tmp_path).load({}), Image.new("RGB", (32, 32), "red")
    marked, plain = llava.generate([Request(f"{mark}Which animal?", [photo], 6) for mark in ("<image> ", "")])
    assert marked == plain
