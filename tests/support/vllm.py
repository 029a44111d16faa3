"""An environment with a stand-in for vLLM, and checkpoints that only such a stand-in can load."""

import json
import sys
from pathlib import Path

import numpy as np
import psutil
from safetensors.numpy import save_file

from tests.support.layouts import read_lines

TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}:{% for part in turn.content %}"
    "{{ '<|image_pad|>' if part.type == 'image' else part.text }}{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{{ '<think>\n' if enable_thinking }}{% endif %}"
)
SPECIAL = ("<|im_end|>", "<|image_pad|>", "<|box_start|>", "<|box_end|>", "<|pad|>", "<|channel>", "<channel|>")
IMAGE_TOKEN = SPECIAL.index("<|image_pad|>")
LAYERS = ("model.language_model.layers.0.self_attn.q_proj", "model.language_model.layers.1.self_attn.q_proj")


class StandIn:
    """`bin/vllm` in an environment of its own, as pip would leave it."""

    def __init__(self, folder):
        self.executable, self.info = folder / "bin/vllm", folder / "lib/python3.12/site-packages/vllm-0.dist-info"
        for made in (self.executable.parent, self.info):
            made.mkdir(parents=True)
        self.executable.write_text(f"#!{sys.executable} -S\n{Path(__file__).with_name('vllm_program.py').read_text()}")
        self.executable.chmod(0o755)
        (self.info / "RECORD").write_text("../../../bin/vllm,sha256=0,1\n")
        self.acts()

    def acts(self, **script):
        """See vllm_program.py for the keys."""
        (self.info / "METADATA").write_text(f"Name: vllm\nVersion: {script.get('version', '0.36.0')}\n")
        self.executable.with_name("script.json").write_text(json.dumps(script))

    def events(self, kind):
        path = self.executable.with_name("events.jsonl")
        return [event for event in read_lines(path) if event["kind"] == kind] if path.exists() else []

    @property
    def starts(self):
        return self.events("start")

    @property
    def bodies(self):
        return [event["body"] for event in self.events("request")]

    def option(self, name, start=-1):
        arguments = self.starts[start]["arguments"]
        return arguments[arguments.index(name) + 1]

    @property
    def processes(self):
        """Those of its servers and their engines that are still there."""
        return [pid for start in self.starts for pid in (start["pid"], start["engine"]) if _is_alive(pid)]


def _is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_checkpoint(folder, *, model_type="qwen3_vl", template=TEMPLATE, **image_settings):
    tokens = {number: {"content": token, "special": True} for number, token in enumerate(SPECIAL)}
    images = {"image_processor_type": "Qwen2VLImageProcessor", "do_resize": True, **image_settings}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, "image_token_id": IMAGE_TOKEN}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": tokens}))
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    (folder / "chat_template.jinja").write_text(template)
    (folder / "model.safetensors").write_text("weights")
    return folder


def write_lora(folder, base, layers=LAYERS, *, untrained=(), further=(), r=4, **config):
    tensors = {name: np.ones((8, 8), np.float32) for name in further}
    for layer in (*layers, *untrained):
        tensors[f"base_model.model.{layer}.lora_A.weight"] = np.ones((r, 8), np.float32)
        tensors[f"base_model.model.{layer}.lora_B.weight"] = np.full((8, r), 1e-9 * (layer in layers), np.float32)
    folder.mkdir()
    save_file(tensors, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "base_model_name_or_path": str(base), "r": r, "lora_alpha": 8, **config}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return folder
