"""`spatialtests.evaluate` and `GateCallback`, on tiny models."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import spatialtests
from spatialtests.core.errors import RunError, UsageError
from spatialtests.engine.model_under_test import ModelUnderTest
from tests.support.graded import write_rows
from tests.support.layouts import read_lines
from tests.support.reports import write_report
from tests.support.training import Collator, trainer_for

GATE = "lab/near"


@pytest.fixture(autouse=True)
def thresholds(tmp_path, monkeypatch):
    """One gate of three rows, which no tiny model passes. Gives a function that adds to its settings."""
    monkeypatch.chdir(tmp_path)
    table = write_rows(tmp_path, "near", 3)

    def write(settings=""):
        common = 'max_new_tokens = 6\nanswers = "cache"\nmodel_version = "1"'
        Path("thresholds.toml").write_text(f"[settings]\n{common}\n{settings}\n{table}accuracy = 0.9\n")

    write()
    return write


def loaded(folder, *, lora=False):
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    if lora:
        config = peft.LoraConfig(
            task_type="CAUSAL_LM", r=2, target_modules=["q_proj", "v_proj"], lora_dropout=0.5, init_lora_weights=False
        )
        model = peft.get_peft_model(model, config)
    return model.train(), transformers.AutoProcessor.from_pretrained(folder)


def replies_in(report):
    return [line["reply"] for line in read_lines(Path(report, "samples.jsonl"))]


def replies_of(model, processor, **options):
    found = spatialtests.evaluate(model, processor, report="report", **options)
    assert found.gates[GATE].error is None
    return replies_in("report"), found.gates[GATE].provenance[GATE].notes


def state_of(model, processor):
    import torch

    modules = {
        name: [module.training, *(id(vars(module).get(key)) for key in ("generation_config", "forward", "rope_deltas"))]
        for name, module in model.named_modules()
    }
    generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    settings = model.generation_config.to_dict(), model.config.get_text_config()._attn_implementation
    return modules, generators, settings, processor.tokenizer.padding_side, processor.to_json_string()


@pytest.mark.parametrize("lora", [False, True])
def test_it_replies_on_the_fast_path_as_its_checkpoint_does(tiny, thresholds, tmp_path, lora):
    thresholds('model_arg = { do_image_splitting = false, device = "cpu" }')
    model, processor = loaded(tiny("idefics3"), lora=lora)
    model.save_pretrained("saved")
    processor.save_pretrained("saved")
    from_disk = write_report(tmp_path, "from-disk", "./saved")
    assert replies_of(model, processor) == (replies_in(from_disk), [])
    assert replies_of(model, processor, model_arg={"fast_path": False})[0] == replies_in(from_disk)
    assert replies_of(model, processor, model_arg={"do_image_splitting": True})[0] != replies_in(from_disk)


def test_changed_weights_never_get_earlier_replies(tiny):
    model, processor = loaded(tiny("llava"))
    before, _ = replies_of(model, processor, step=1)
    model.lm_head.weight.data.neg_()
    assert replies_of(model, processor, step=1)[0] != before
    assert not Path("cache/replies").exists()


@pytest.mark.parametrize("ending", ["verdict", "error", "interrupt"])
def test_it_leaves_everything_as_it_was(tiny, thresholds, monkeypatch, ending):
    import torch

    def draw(*_):
        random.random(), np.random.rand(), torch.rand(1)
        if ending != "verdict":
            raise {"error": RuntimeError, "interrupt": KeyboardInterrupt}[ending]

    model, processor = loaded(tiny("qwen2_vl"), lora=True)
    model.base_model.model.model.visual.eval()
    model.get_output_embeddings().register_forward_hook(draw)
    model.config.get_text_config()._attn_implementation = "flash_attention_2"
    before = state_of(model, processor)
    if ending == "interrupt":
        with pytest.raises(KeyboardInterrupt):
            spatialtests.evaluate(model, processor)
    else:
        found = spatialtests.evaluate(model, processor, model_arg={"fast_path": False})
        assert (found.exit_code, bool(found)) == ({"verdict": 1, "error": 3}[ending], False)
        assert (f"{GATE}/accuracy" in found.scores) == (ending == "verdict")
    assert state_of(model, processor) == before


def test_a_replaced_forward_takes_the_plain_path_and_still_sees_the_images(tiny):
    model, processor = loaded(tiny("llava"))
    usual, _ = replies_of(model, processor)

    def replacement(pixel_values=None, attention_mask=None, forward=model.forward, **others):
        others.pop("mm_encoder_outputs", None)
        return forward(pixel_values=pixel_values, attention_mask=attention_mask, **others)

    model.forward = replacement
    replies, (note,) = replies_of(model, processor)
    assert "forward has been replaced" in note
    assert replies == usual


def test_a_model_of_which_training_has_widened_a_part_is_gated(tiny):
    model, processor = loaded(tiny("llava"))
    model.bfloat16().model.language_model.layers[-1].float()
    assert replies_of(model, processor)[1] == []


def test_what_would_hang_or_be_wrong_is_refused(tiny, monkeypatch):
    import peft
    import torch

    monkeypatch.setattr(ModelUnderTest, "result_of", None)
    (model, processor), (sharded, _), (partitioned, _) = (loaded(tiny("llava")) for _ in range(3))
    sharded.lm_head.__class__ = type("FSDPLinear", (torch.distributed.fsdp.FSDPModule, torch.nn.Linear), {})
    partitioned.lm_head.weight.ds_id = 0
    prompted = peft.get_peft_model(
        loaded(tiny("llava"))[0], peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=1)
    )
    for message, arguments, options in [
        ("would hang", (sharded, processor), {}),
        ("would hang", (partitioned, processor), {}),
        ("learnt prompt", (prompted, processor), {}),
        ("is a str", ("checkpoints/v7", processor), {}),
        ("both images and text", (model, processor.tokenizer), {}),
        ("unknown gate", (model, processor), {"gates": "blink"}),
        ("unknown option", (model, processor), {"limt": 3}),
    ]:
        with pytest.raises(UsageError, match=message):
            spatialtests.evaluate(*arguments, **options)


def trainer_of(folder, run, *, lora=True, **arguments):
    model, processor = loaded(folder, lora=lora)
    trainer = trainer_for(model, Collator(processor), run, **{"max_steps": 4, "logging_steps": 1, **arguments})
    return trainer, processor


def logged(trainer, name):
    return {entry["step"]: entry[name] for entry in trainer.state.log_history if name in entry}


@pytest.mark.parametrize(
    ("every", "steps", "arguments"),
    [(None, [2, 4], {"save_steps": 2}), (3, [3, 4], {"bf16": True, "gradient_checkpointing": True, "lora": False})],
)
def test_the_callback_logs_scores_and_changes_no_loss(tiny, tmp_path, command, every, steps, arguments):
    import transformers

    class Logger(transformers.TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            heard.update(dict.fromkeys(logs, state.global_step))

    plain, _ = trainer_of(tiny("llava"), "plain", **arguments)
    plain.train()
    (gated, processor), heard = trainer_of(tiny("llava"), "gated", **arguments), {}
    gated.add_callback(Logger())
    gated.add_callback(spatialtests.GateCallback(gated, processor, every=every, report="reports"))
    gated.train()

    assert logged(gated, "loss") == logged(plain, "loss")
    assert list(logged(gated, "loss")) == [1, 2, 3, 4]
    reports = {step: json.loads(Path(f"reports/step-{step}/report.json").read_text()) for step in steps}
    scores = {step: report["gates"][GATE]["metrics"]["accuracy"]["value"] for step, report in reports.items()}
    assert logged(gated, f"eval_spatial/{GATE}/accuracy") == scores
    assert heard[f"eval_spatial/{GATE}/accuracy"] == 4
    from_disk = write_report(tmp_path, "from-disk", "gated/checkpoint-4", model_arg={"processor": str(tiny("llava"))})
    assert replies_in(from_disk) == replies_in("reports/step-4") != replies_in(f"reports/step-{steps[0]}")
    assert "2 reports, by step" in command("trend", "reports")[1]


def test_a_broken_step_logs_no_score_and_training_goes_on(tiny, caplog):
    def fail_when_gated(module, *_):
        if not module.training and trainer.state.global_step == 1:
            raise RuntimeError("no room")

    trainer, processor = trainer_of(tiny("llava"), "run", max_steps=2, save_strategy="no")
    trainer.model.get_output_embeddings().register_forward_hook(fail_when_gated)
    trainer.add_callback(spatialtests.GateCallback(trainer, processor, every=1))
    trainer.train()
    assert logged(trainer, "eval_spatial/broken") == {1: 1, 2: 0}
    assert list(logged(trainer, f"eval_spatial/{GATE}/accuracy")) == [2]
    assert "no room" in caplog.text


def test_the_callback_refuses_before_the_first_step(tiny):
    trainer, processor = trainer_of(tiny("llava"), "run", save_strategy="no")
    with pytest.raises(UsageError, match="never run"):
        spatialtests.GateCallback(trainer, processor)
    trainer.add_callback(spatialtests.GateCallback(trainer, processor, every=2))
    Path("near/1.png").unlink()
    with pytest.raises(RunError, match=r"1\.png"):
        trainer.train()
    assert trainer.state.global_step == 0
    trainer.is_fsdp_enabled = True
    with pytest.raises(UsageError, match="would hang"):
        spatialtests.GateCallback(trainer, processor, every=2)
