"""A LoRA adapter under vLLM never gives its base's replies."""

import pytest

from spatialtests.core.errors import UsageError
from tests.support.engine import accuracy
from tests.support.vllm import LAYERS, TEMPLATE, write_lora

VISION = "model.visual.blocks.0.attn.qkv"


@pytest.fixture
def lora(checkpoint, tmp_path):
    return lambda *layers, **settings: write_lora(tmp_path / "lora", checkpoint, layers or LAYERS, **settings)


@pytest.mark.parametrize(("layers", "r", "highest"), [(LAYERS, 4, "8"), ((*LAYERS, VISION), 48, "64")])
def test_the_adapter_is_asked_by_a_server_that_takes_its_rank_and_layers(
    gate, vllm, lora, checkpoint, layers, r, highest
):
    adapter = lora(*layers, r=r)
    assert accuracy(gate(model=adapter)) == 1
    arguments, name = vllm.starts[0]["arguments"], vllm.bodies[0]["model"]
    assert arguments[1] == str(checkpoint)
    assert vllm.option("--lora-modules") == f"{name}={adapter}"
    assert vllm.option("--served-model-name") != name
    assert vllm.option("--max-lora-rank") == highest
    assert ("--enable-tower-connector-lora" in arguments) == (VISION in layers)


@pytest.mark.parametrize(
    ("word", "kind"), [("visual", "model.visual.blocks.*.attn.qkv"), ("q_proj", "self_attn.q_proj")]
)
def test_layers_that_vllm_passes_over_are_an_error(gate, vllm, lora, word, kind):
    vllm.acts(passes_over=word)
    problem = gate(model=lora(*LAYERS, VISION)).error
    assert "vLLM passes over the weights" in problem
    assert kind in problem
    assert vllm.bodies == []


def test_layers_that_training_never_reached_need_not_be_applied(gate, vllm, lora):
    vllm.acts(passes_over="visual")
    assert accuracy(gate(model=lora(untrained=[VISION]))) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"use_dora": True}, "sets use_dora"),
        ({"modules_to_save": ["merger"]}, "sets modules_to_save"),
        ({"alpha_pattern": {"q_proj": 64}}, "sets alpha_pattern"),
        ({"init_lora_weights": "pissa_niter_4"}, "changes the base model's weights"),
        ({"peft_type": "IA3"}, "of the type IA3"),
        ({"r": 600}, "its rank is 600"),
        ({"further": ["base_model.model.lm_head.base_layer.weight"]}, "holds base_model.model.lm_head"),
    ],
)
def test_what_vllm_would_compute_otherwise_is_refused(gate, vllm, lora, settings, message):
    with pytest.raises(UsageError, match=f"{message}.*merge_and_unload"):
        gate(model=lora(**settings))
    assert vllm.starts == []


def test_files_that_were_saved_with_the_adapter_win(gate, vllm, lora, checkpoint):
    adapter = lora()
    (checkpoint / "vocab.json").write_text("{}")
    (adapter / "tokenizer_config.json").write_text("{}")
    (adapter / "chat_template.jinja").write_text(f"{TEMPLATE}<think>")
    assert accuracy(gate(model=adapter)) == 0
    files = vllm.starts[0]["files"]
    assert files["tokenizer_config.json"] == str(adapter)
    assert files["model.safetensors"] == files["preprocessor_config.json"] == str(checkpoint)
    assert not files.keys() & {"vocab.json", "adapter_config.json"}
    assert vllm.starts[0]["template"] == f"{TEMPLATE}<think>"
