"""What vLLM is asked, and what is made of its replies."""

import json

import pytest
from PIL import Image

from spatialtests.core.errors import UsageError
from spatialtests.models.vllm.concurrency import ConcurrencyLimit
from tests.support.engine import accuracy, run
from tests.support.vllm import IMAGE_TOKEN, TEMPLATE, write_checkpoint

THINKING = {"chat_template_kwargs": {"enable_thinking": True}}
CUT_OFF = "The answer is A. Let me double-check"


def stored_reply(folder):
    (path,) = folder.glob("cache/replies/*/*")
    return json.loads(path.read_text())["text"]


def test_a_request_keeps_special_tokens_and_ends_with_the_turn(gate, vllm, tmp_path):
    vllm.acts(says="<|pad|><|box_start|>(1,2),(3,4)<|box_end|>")
    gate(question="<|image_pad|> Which is nearest")
    (body,) = vllm.bodies
    assert (body["skip_special_tokens"], body["stop_token_ids"], body["temperature"]) == (False, [0], 0)
    assert body["messages"][0]["content"][-1]["text"].startswith("Which is nearest")
    assert stored_reply(tmp_path) == "<|box_start|>(1,2),(3,4)<|box_end|>"


@pytest.mark.parametrize(
    ("says", "arguments", "score"),
    [
        (CUT_OFF, THINKING, 0),
        (CUT_OFF, {}, 1),
        (f"B, perhaps.</think>{CUT_OFF}", THINKING, 1),
        (f"<|channel>thought\n{CUT_OFF}", {}, 0),
        (f"<|channel>thought\nB, perhaps.<channel|>{CUT_OFF}", {}, 1),
    ],
)
def test_reasoning_is_never_scored_as_the_answer(gate, vllm, says, arguments, score):
    vllm.acts(says=says, finish="length")
    assert accuracy(gate(**arguments)) == score


def test_marks_that_only_the_template_explains_become_think_tags(gate, vllm, checkpoint, tmp_path):
    reasoning = "{{ '<|pad|>' + turn.reasoning + '<|image_pad|>' if turn.reasoning }}{% for part"
    write_checkpoint(checkpoint, template=TEMPLATE.replace("{% for part", reasoning))
    vllm.acts(says="<|pad|>B, perhaps.<|image_pad|>A")
    gate()
    assert stored_reply(tmp_path) == "<think>B, perhaps.</think>A"


def test_a_system_prompt_that_the_template_drops_is_an_error(gate, vllm, checkpoint):
    write_checkpoint(checkpoint, template="{{ messages[-1].content[-1].text }} image")
    assert "the chat template has no place for one" in gate(system_prompt="Be brief.").error
    assert vllm.starts == []


@pytest.fixture
def pointing(vllm, checkpoint, tmp_path):
    """Asks for a cup in the lower right corner of 1400 x 700 pixels, which the checkpoint sees as 560 x 280."""
    Image.new("RGB", (1400, 700)).save(tmp_path / "a.png")
    (tmp_path / "rows.csv").write_text('image,object,box\na.png,the cup,"[1300, 600, 1400, 700]"')
    write_checkpoint(checkpoint, model_type="qwen2_5_vl", size={"shortest_edge": 3136, "longest_edge": 160_000})
    table = '[farm.cups]\nfile = "rows.csv"\nform = "point"\ntruth_coordinates = "pixel"\nbox_format = "xyxy"'
    return lambda **arguments: run(tmp_path, table, f"vllm:{checkpoint}", model_arg=arguments)["farm/cups"]


def test_resized_pixels_follow_the_processors_settings(pointing, vllm):
    vllm.acts(says="[(550, 270)]", prompt_ids=[0, *[IMAGE_TOKEN] * 20 * 10])
    assert accuracy(pointing()) == 1
    vllm.acts(says="[(270, 130)]", prompt_ids=[0, *[IMAGE_TOKEN] * 10 * 5])
    assert accuracy(pointing(max_pixels=40_000)) == 1


@pytest.mark.parametrize("ids", [[IMAGE_TOKEN] * 199, None])
def test_a_size_that_the_prompts_tokens_do_not_bear_out_is_an_error(pointing, vllm, ids):
    vllm.acts(says="[(550, 270)]", prompt_ids=ids)
    assert "needs the size at which the model saw the image" in pointing().error


def test_resized_pixels_are_refused_for_a_processor_of_another_kind(pointing, vllm, checkpoint):
    write_checkpoint(checkpoint, model_type="qwen2_5_vl", image_processor_type="CLIPImageProcessor")
    with pytest.raises(UsageError, match="frame `resized`"):
        pointing()
    assert vllm.starts == []


def test_more_requests_are_sent_while_the_server_runs_them_all(gate, vllm):
    vllm.acts(seconds=1.2)
    assert accuracy(gate(40)) == 1
    assert max(event["in_flight"] for event in vllm.events("request")) > 32


def test_fewer_are_sent_to_a_server_that_turns_them_away(gate, vllm):
    vllm.acts(seconds=0.03, takes_at_once=3)
    assert accuracy(gate(40)) == 1
    assert len(vllm.events("refusal")) < 60


def gauges(running, waiting):
    counts = {"running": running, "waiting": waiting, "waiting_by_reason": 1000}
    return "".join(f'vllm:num_requests_{name}{{engine="0"}} {count}.0\n' for name, count in counts.items())


def test_the_limit_follows_the_servers_queue():
    limit, seen = ConcurrencyLimit(100), []
    for running, waiting in ((32, 0), (64, 0), (60, 40), (10, 90), (0, 20)):
        limit.note_metrics(gauges(running, waiting))
        seen.append(limit.limit)
    assert seen == [64, 100, 100, 20, 8]
    limit.note_reply()
    assert limit.limit == 8


def test_after_an_overload_the_limit_grows_slowly():
    limit = ConcurrencyLimit(100)
    with limit.slot(), limit.slot(), limit.slot(), limit.slot():
        limit.note_overload()
    for _ in range(5):
        limit.note_reply()
    limit.note_metrics(gauges(3, 0))
    assert limit.limit == 3
