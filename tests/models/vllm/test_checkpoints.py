"""`vllm:` takes a checkpoint's parts, and gives it room to think, as the transformers back end does."""

import shutil

import pytest

from spatialtests.core.errors import UsageError
from tests.support.engine import accuracy
from tests.support.vllm import TEMPLATE, write_lora


def weights_alone(checkpoint, folder):
    folder.mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(checkpoint / name, folder)
    return folder


def test_a_trainers_checkpoint_gets_the_processor_of_its_run(gate, vllm, checkpoint):
    step = weights_alone(checkpoint, checkpoint / "checkpoint-30")
    assert accuracy(gate(model=step)) == 1
    files = vllm.starts[0]["files"]
    assert files["model.safetensors"] == str(step)
    assert files["preprocessor_config.json"] == files["tokenizer_config.json"] == str(checkpoint)
    assert vllm.starts[0]["template"] == TEMPLATE


def test_a_processor_that_is_elsewhere_has_to_be_named_and_counts_by_its_content(gate, vllm, checkpoint, tmp_path):
    weights = weights_alone(checkpoint, tmp_path / "weights")
    with pytest.raises(UsageError, match="--model-arg processor=PATH"):
        gate(model=weights)
    for processor in (checkpoint, shutil.copytree(checkpoint, tmp_path / "copy")):
        assert accuracy(gate(model=weights, processor=str(processor))) == 1
    (start,) = vllm.starts
    assert start["files"]["preprocessor_config.json"] == str(checkpoint)
    assert "--mm-processor-kwargs" not in start["arguments"]


def test_a_base_that_has_moved_can_be_named(gate, vllm, checkpoint, tmp_path):
    adapter = write_lora(tmp_path / "lora", tmp_path / "gone")
    assert accuracy(gate(model=adapter, base=str(checkpoint))) == 1
    assert vllm.starts[0]["arguments"][1] == str(checkpoint)


def test_a_model_that_reasons_gets_room_for_it(gate, vllm):
    vllm.acts(says="B, perhaps.</think>A")
    for thinks in (False, True):
        assert accuracy(gate(chat_template_kwargs={"enable_thinking": thinks})) == 1
    plain, thinking = (body["max_tokens"] for body in vllm.bodies)
    assert thinking == plain + 4096
