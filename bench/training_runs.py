"""Fine-tunes SmolVLM-256M with Trainer, gates the untouched checkpoints, and checks whose replies they gave.

    python -m bench.training_runs FOLDER

Each run takes six steps, on scenes that the gate does not ask about. That teaches it a wording, and no skill. A gate's
replies must equal those of a plain `generate` loop on the same checkpoint, and differ from the base model's. FOLDER
needs 8 GB, and what has been trained there is not trained again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import peft
import torch
import transformers
from huggingface_hub import snapshot_download

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop import load

BASE, MOVED = Path("models/smolvlm"), Path("archive/smolvlm")
STEPS, SAMPLES, CAP = 6, 4, 12
THRESHOLDS = f"""[settings]
model_arg = {{ do_image_splitting = false }}
limit = {SAMPLES}
max_new_tokens = {CAP}

[tabletop.counting_easy]
accuracy = 0.33
"""


class Run(NamedTuple):
    is_lora: bool
    saves_processor: bool
    wording: str


RUNS = {
    "lora": Run(is_lora=True, saves_processor=True, wording="I count {}."),
    "lora-bare": Run(is_lora=True, saves_processor=False, wording="I see {}."),
    "full": Run(is_lora=False, saves_processor=True, wording="Total: {}."),
    "full-bare": Run(is_lora=False, saves_processor=False, wording="Count: {}."),
}


@cache
def processor():
    return transformers.AutoProcessor.from_pretrained(BASE, do_image_splitting=False)


def inputs_of(sample, reply=""):
    (question,) = sample.questions
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question.prompt}]}
    prompt = processor().apply_chat_template([turn], add_generation_prompt=True)
    return processor()(text=[prompt + reply], images=[[question.images[0].open()]], return_tensors="pt")


def collate(wording, samples):
    (sample,) = samples
    inputs = inputs_of(sample, f" {wording.format(sample.truth)}<end_of_utterance>")
    labels = inputs["input_ids"].clone()
    labels[:, : inputs_of(sample)["input_ids"].shape[1]] = -100
    return {**inputs, "labels": labels}


def checkpoint_of(name):
    return Path(f"runs/{name}/checkpoint-{STEPS}")


def load_model(folder):
    return transformers.AutoModelForImageTextToText.from_pretrained(str(folder), dtype=torch.float32)


def train(name, run):
    transformers.set_seed(0)
    model = load_model(BASE)
    if run.is_lora:
        model = peft.get_peft_model(model, peft.LoraConfig(r=8, target_modules=r".*text_model.*_proj"))
    arguments = transformers.TrainingArguments(
        f"runs/{name}",
        max_steps=STEPS,
        per_device_train_batch_size=1,
        learning_rate=1e-3 if run.is_lora else 3e-5,
        lr_scheduler_type="constant",
        use_cpu=True,
        remove_unused_columns=False,
        disable_tqdm=True,
    )
    transformers.Trainer(
        model,
        arguments,
        data_collator=partial(collate, run.wording),
        train_dataset=list(load("counting_easy", Source(seed=1)).samples[:STEPS]),
        processing_class=processor() if run.saves_processor else None,
    ).train()


@cache
def plain_replies(folder):
    """What transformers and PEFT make of the folder, with none of the suite's loading or decoding."""
    is_adapter = (folder / "adapter_config.json").exists()
    model = peft.PeftModel.from_pretrained(load_model(BASE), folder) if is_adapter else load_model(folder)
    replies = []
    for sample in load("counting_easy", Source()).samples[:SAMPLES]:
        inputs = inputs_of(sample)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=CAP)[0, inputs["input_ids"].shape[1] :]
        replies.append(processor().decode(tokens, skip_special_tokens=True).strip())
    return replies


def pytest_on(name, *options):
    """Run the gate with an empty reply cache, show its output, and return its exit code."""
    arguments = [f"--model={checkpoint_of(name)}", *options]
    print("\n$ pytest", *arguments, flush=True)
    with tempfile.TemporaryDirectory() as answers:
        return subprocess.run(
            [sys.executable, "-m", "pytest", *arguments, f"--answers={answers}"], check=False
        ).returncode


def check_refused(name):
    assert pytest_on(name) == 4, "expected a usage error"


def check_gated(name, *options):
    assert pytest_on(name, *options) in (0, 1), "expected a verdict"
    lines = Path("spatialtests-report/samples.jsonl").read_text().splitlines()
    replies = [json.loads(line)["reply"] for line in lines]
    print(f"gate:     {replies}\ngenerate: {plain_replies(checkpoint_of(name))}\nbase:     {plain_replies(BASE)}")
    assert replies == plain_replies(checkpoint_of(name)) != plain_replies(BASE)


@contextmanager
def processor_in(run):
    """As when a script calls `processor.save_pretrained(output_dir)` before it trains."""
    before = set(run.iterdir())
    processor().save_pretrained(run)
    try:
        yield
    finally:
        for path in set(run.iterdir()) - before:
            path.unlink()


@contextmanager
def base_moved():
    os.renames(BASE, MOVED)
    try:
        yield
    finally:
        os.renames(MOVED, BASE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    Path("thresholds.toml").write_text(THRESHOLDS)
    if not BASE.exists():
        shutil.copytree(snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", ignore_patterns="onnx/*"), BASE)
    for name, run in RUNS.items():
        if not checkpoint_of(name).exists():
            train(name, run)

    for name in ("lora", "lora-bare", "full"):
        check_gated(name)
    check_refused("full-bare")
    check_gated("full-bare", "--model-arg", f"processor={BASE}")
    with processor_in(Path("runs/full-bare")):
        check_gated("full-bare")
    with base_moved():
        check_refused("lora")
        check_gated("lora", "--model-arg", f"base={MOVED}")
    print("\nEvery checkpoint answered with its own weights.")


if __name__ == "__main__":
    main()
