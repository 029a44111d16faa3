"""What would give garbage is an error, and what is harmless is not."""

import json
import shutil
from importlib.util import find_spec

import pytest

from spatialtests import Request
from spatialtests.core.errors import ModelError, NotFiniteError, UsageError
from spatialtests.models.runtime import Runtime
from tests.support.checkpoints import find, load, noise
from tests.support.engine import run

REQUESTS = [Request("Which? " * count, [noise((40, 30), count)], 4) for count in (1, 2)]
GATE = "[settings]\nlimit = 2\nmax_new_tokens = 3\n[tabletop.counting_easy]\n"
LAYERS = "language_model.model.layers"
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [32, 32]}


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny("llava"), tmp_path / "model")


def edit_weights(folder, change):
    from safetensors.torch import load_file, save_file

    weights = load_file(folder / "model.safetensors")
    save_file(weights | change(weights), folder / "model.safetensors", {"format": "pt"})


def add_weights(folder, *names):
    import torch

    edit_weights(folder, lambda _: {name: torch.ones(1) for name in names})


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_logits_that_are_not_finite_break_the_run_and_are_not_cached(folder, tmp_path, value):
    edit_weights(folder, lambda weights: {name: weights[name] * float(value) for name in weights if "lm_head" in name})
    (result,) = run(tmp_path, GATE, folder, model_arg={"fast_path": False}).values()
    assert "logits are NaN or infinite in float32" in result.error
    assert not list(tmp_path.glob("cache/replies/*/*"))


def test_a_token_that_is_ruled_out_and_what_follows_a_replys_end_are_no_garbage(folder):
    import torch

    model, tokens = load(folder), torch.tensor([[2, 9, 2], [2, 9, 9]])  # 2 ends a turn, and the prompt has one too.
    logits = torch.tensor([[torch.nan, 1], [-torch.inf, 1]])
    assert model._finite(1, tokens, logits) is logits
    with pytest.raises(NotFiniteError):
        model._finite(1, tokens, logits.flip(0))


@pytest.mark.parametrize("error", [NotFiniteError("float16"), RuntimeError("CUDA error: an illegal memory access")])
def test_the_plain_path_is_not_tried_after_garbage_or_on_a_spoilt_device(folder, monkeypatch, error):
    def fail(requests):
        raise error

    model = load(folder)
    monkeypatch.setattr(model._fast, "complete", fail)
    with pytest.raises(type(error)) as raised:
        model.generate(REQUESTS)
    assert raised.value is error


@pytest.mark.parametrize(
    "name",
    [f"{LAYERS}.0.mlp.up_proj.weight_scale", f"{LAYERS}.0.self_attn.q_proj.lora_A.weight", f"{LAYERS}.2.mlp.weight"],
)
def test_weights_that_the_model_would_ignore_are_refused(folder, name):
    add_weights(folder, name)
    with pytest.raises(ModelError, match="has no place for 1 of the weights"):
        load(folder)


def test_weights_that_change_no_reply_are_let_be(folder):
    expected = load(folder).generate(REQUESTS)
    drafting = [f"{LAYERS}.2.eh_proj.weight", f"{LAYERS}.2.mlp.up_proj.weight", "mtp.fc.weight"]
    buffers = [f"{LAYERS}.0.self_attn.{name}" for name in ("rotary_emb.inv_freq", "rotary_emb.cos_cached", "k_scale")]
    add_weights(folder, *drafting, *buffers, "v_head.summary.weight", "vision_tower.vision_model.head.probe")
    assert load(folder).generate(REQUESTS) == expected


def test_a_tied_head_may_be_saved_too(folder):
    edit_config(folder, tie_word_embeddings=True)
    add_weights(folder, "draft.lm_head.weight")
    assert len(load(folder).generate(REQUESTS)) == len(REQUESTS)


@pytest.mark.parametrize("where", ["config", "text_config", "own file"])
def test_an_unknown_quantisation_is_a_usage_error_for_transformers_alone(folder, tmp_path, where):
    stated = {"quantization_config": {"quant_method": "modelopt"}}
    if where == "own file":
        (folder / "hf_quant_config.json").write_text("{}")
    else:
        text = json.loads((folder / "config.json").read_text())["text_config"]
        edit_config(folder, **(stated if where == "config" else {"text_config": text | stated}))
    assert find(folder).quantisation == "modelopt"  # Finding it is no error, since vLLM can run it.
    with pytest.raises(UsageError, match="quantised with modelopt"):
        run(tmp_path, GATE, folder)
    with pytest.raises(ModelError, match="quantised with modelopt"):
        load(folder, trust_remote_code=True)


@pytest.mark.skipif(bool(find_spec("bitsandbytes")), reason="the package is installed")
def test_a_known_quantisation_names_the_package_that_it_lacks(folder, tmp_path):
    edit_config(folder, quantization_config={"quant_method": "bitsandbytes", "load_in_4bit": True})
    (result,) = run(tmp_path, GATE, folder).values()
    assert "pip install -U bitsandbytes" in result.error


def test_fp8_is_widened_only_on_request_and_under_another_key(folder, tmp_path):
    import torch

    def quantised(weights):
        names = [name for name in weights if name.startswith(LAYERS) and name.endswith("proj.weight")]
        scales = {f"{name}_scale_inv": torch.full((1, 1), 0.5) for name in names}
        return scales | {name: (2 * weights[name]).to(torch.float8_e4m3fn) for name in names}

    def rounded(weights):
        return {name: one.float() / 2 for name, one in quantised(weights).items() if name in weights}

    widened = shutil.copytree(folder, tmp_path / "widened")
    edit_weights(widened, rounded)
    edit_weights(folder, quantised)
    edit_config(folder, quantization_config={**FP8, "modules_to_not_convert": ["vision_tower", "projector", "lm_head"]})

    def on(kind):
        return find(folder).updated(runtime=Runtime(versions={}, device=kind))

    on("cuda 9.0").check({})
    for kind in ("cpu", "cuda 8.0 and 9.0"):
        with pytest.raises(UsageError, match="dequantize=true"):
            on(kind).check({})
    if not torch.cuda.is_available():
        with pytest.raises(ModelError, match="dequantize=true"):  # Only loading shows it here.
            on("rocm").load({"device": "auto"})
    assert find(folder).identity({"dequantize": True}) != find(folder).identity({})
    assert load(folder, dequantize=True).generate(REQUESTS) == load(widened).generate(REQUESTS)


@pytest.fixture
def with_gpus(monkeypatch):
    """Pretends that torch sees GPUs. The model loads on the CPU, and the `device_map` that was asked for is kept."""
    import torch
    import transformers

    loader, maps = transformers.AutoModelForImageTextToText, []
    original = loader.from_pretrained

    def from_pretrained(folder, device_map, **settings):
        maps.append(device_map)
        with monkeypatch.context() as real:
            real.setattr(torch.cuda, "is_available", lambda: False)
            return original(folder, **settings)

    def pretend(*capabilities):
        monkeypatch.setattr(loader, "from_pretrained", from_pretrained)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        return maps

    return pretend


def test_weights_that_spill_off_the_gpus_are_refused(folder, with_gpus):
    maps = with_gpus((9, 0), (9, 0))
    with pytest.raises(ModelError, match="would be offloaded to the CPU"):
        load(folder, device="auto")
    assert maps == ["auto"]


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_training_jobs_rank_does_not_choose_the_gpu(folder, with_gpus, monkeypatch, device):
    monkeypatch.setenv("LOCAL_RANK", "3")
    maps = with_gpus((9, 0))
    load(folder, device=device)
    assert maps == ["cuda:0"]


def test_a_gpu_of_another_kind_than_the_keys_is_refused(folder, with_gpus):
    with_gpus((7, 5))
    with pytest.raises(ModelError, match="CUDA_DEVICE_ORDER=PCI_BUS_ID"):
        find(folder).updated(runtime=Runtime(versions={}, device="cuda 9.0")).load({})


@pytest.mark.parametrize(
    ("saved", "of_the_machine", "used"),
    [
        ({"dtype": "bfloat16"}, "float16", "float32"),
        ({"dtype": None, "torch_dtype": "bfloat16"}, "float16", "float32"),
        ({"dtype": "float16"}, "bfloat16", "float16"),
        ({"dtype": "float32"}, "bfloat16", "bfloat16"),
        ({"dtype": "bfloat16"}, "float32", "float32"),
    ],
)
def test_the_default_dtype_holds_what_the_checkpoint_was_trained_in(folder, saved, of_the_machine, used):
    edit_config(folder, **saved)
    checkpoint = find(folder).updated(default_dtype=of_the_machine)
    assert checkpoint.settings({})["dtype"] == used
    assert checkpoint.settings({"dtype": "float16"})["dtype"] == "float16"


def test_workers_that_share_a_gpu_split_its_memory(monkeypatch):
    from types import SimpleNamespace

    from spatialtests.core.hardware import worker_environments
    from spatialtests.models.checkpoint.fast.limits import _memory

    monkeypatch.setattr("torch.cuda.get_device_properties", lambda gpu: SimpleNamespace(total_memory=80))
    weight = SimpleNamespace(device=0, is_cuda=True)
    model = SimpleNamespace(parameters=lambda: [weight], get_memory_footprint=lambda: 20)

    def memory(workers, groups):
        found = []
        for environment in worker_environments(workers, groups):
            with monkeypatch.context() as worker:
                for name, value in environment.items():
                    worker.setenv(name, value)
                found.append(_memory("cuda", model))
        return found

    assert memory(1, ["0"]) + memory(2, ["0", "1"]) == [30] * 3
    assert memory(3, ["0", "1"]) == [10] * 3
    assert memory(5, ["0"]) == [0] * 5
