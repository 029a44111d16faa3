"""Checkpoints as Trainer leaves them."""

import json
import shutil
from pathlib import Path

import pytest

from spatialtests import Request
from spatialtests.core.errors import ModelError, UsageError
from spatialtests.core.hashing import digest_of, digest_of_file
from spatialtests.models.checkpoint.backend import Checkpoint
from spatialtests.models.saved import folder_or_hub_id
from tests.support.checkpoints import TEMPLATE, find, load, noise, plain_replies
from tests.support.engine import run
from tests.support.training import train

REQUESTS = [Request("Which? " * count, [noise((40, 30), count)], 6) for count in (1, 2, 3)]
GATE = "[settings]\nlimit = 4\nmax_new_tokens = 3\n[tabletop.counting_easy]\n"


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    for name in ("full", "lora"):
        train(tiny("llava"), root / name, lora=name == "lora")
    return root


@pytest.fixture
def full(trained, tmp_path):
    return shutil.copytree(trained / "full", tmp_path / "full") / "checkpoint-2"


@pytest.fixture
def lora(trained, tmp_path):
    return shutil.copytree(trained / "lora", tmp_path / "lora") / "checkpoint-2"


@pytest.fixture
def base(tiny, tmp_path):
    return shutil.copytree(tiny("llava"), tmp_path / "base")


def copy_processor(source, folder):
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("model*", "config*", "gen*"))
    return folder


def texts(folder, **arguments):
    return [reply.text for reply in load(folder, **arguments).generate(REQUESTS)]


def set_base(adapter, name):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": name}))


def test_a_full_fine_tune_takes_the_processor_of_its_run_or_of_the_setting(full, base, tmp_path):
    expected = list(plain_replies(copy_processor(base, shutil.copytree(full, tmp_path / "whole")), REQUESTS))
    assert expected != texts(base)
    assert texts(full, processor=str(base)) == expected
    copy_processor(base, full.parent)
    assert texts(full) == expected
    (tmp_path / "best").symlink_to(full)
    assert find(tmp_path / "best").weights == find(full).weights


def test_a_checkpoint_without_a_processor_is_a_usage_error_that_names_the_setting(full, base, project):
    project.thresholds(GATE)
    refused = project.run_here(f"--model={full}")
    assert refused.ret == 4
    refused.stderr.fnmatch_lines(["*has no image processor*--model-arg processor=PATH."])
    result = project.run_here(f"--model={full}", processor=base)
    assert result.ret == 5
    result.stdout.fnmatch_lines([f"model: *checkpoint-2 (the processor of {base}, weights *"])
    assert project.report["model"]["processor"] == str(base)
    assert project.report["asked"] == 4


def test_only_a_trainers_folder_takes_the_processor_above_it(full, base):
    copy_processor(base, full.parent)
    assert not find(full.rename(full.with_name("v7"))).takes_images


def test_the_processor_that_is_used_is_hashed_and_the_rest_of_its_folder_is_not(full, base):
    copy_processor(base, full.parent)
    found = find(full)
    assert find(full, processor=str(base)).identity({"processor": str(base)}) == found.identity({})
    shutil.copy(base / "model.safetensors", full.parent)  # As when training ends.
    assert find(full).weights == found.weights
    (full.parent / "chat_template.jinja").write_text(TEMPLATE + "!")
    assert find(full).weights != found.weights
    with pytest.raises(ModelError, match="changed during the run"):
        found.load({})


def test_a_whole_checkpoint_keeps_its_key_and_its_own_processor_unless_another_is_named(base, tmp_path):
    digest = digest_of([(path.name, digest_of_file(path)) for path in sorted(base.iterdir())])
    whole = shutil.copytree(base, tmp_path / "run/checkpoint-9")
    (copy_processor(base, whole.parent) / "chat_template.jinja").write_text(f"Tuned {TEMPLATE}")
    found = find(whole)
    assert found.identity({"device": "cpu"}) == digest_of(
        "transformers", 1, digest, {"dtype": "float32"}, (found.runtime.versions, "cpu")
    )
    assert texts(whole) == texts(base) != texts(whole, processor=str(whole.parent))


def test_a_tokenizer_that_was_saved_alone_is_used_but_not_its_template_for_text(full, lora, base):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["<gripper>"])
    tokenizer.chat_template = "{{ messages[0].content }}"
    for folder in (full, lora):
        tokenizer.save_pretrained(folder)
    for model in (load(full, processor=str(base)), load(lora)):
        assert "<gripper>" in model._tokenizer.get_vocab()
        assert model._processing._processor.chat_template == TEMPLATE


def test_an_adapter_takes_the_processor_of_its_run_before_that_of_its_base(lora, base):
    with_the_bases = texts(lora)
    assert with_the_bases != texts(base)
    (copy_processor(base, lora.parent) / "chat_template.jinja").write_text(f"Tuned {TEMPLATE}")
    assert texts(lora) != with_the_bases == texts(lora, processor=str(base))


def with_another_vocabulary(base, folder, change, saved):
    """Saves a LoRA that has the layers `saved` whole, and returns the model as training had it."""
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_pretrained(base)
    model.resize_token_embeddings(model.get_input_embeddings().num_embeddings + change, mean_resizing=False)
    config = peft.LoraConfig(r=2, target_modules=["q_proj"], modules_to_save=saved, init_lora_weights=False)
    model = peft.get_peft_model(model, config)
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize("change", [3, -1])
def test_an_adapter_may_have_another_number_of_tokens_than_its_base(base, tmp_path, change):
    import torch

    trained = with_another_vocabulary(base, tmp_path / "lora", change, ["embed_tokens", "lm_head"])
    model, tokens = load(tmp_path / "lora"), torch.tensor([[9, 10, trained.get_input_embeddings().weight.shape[0] - 1]])
    assert torch.equal(model._model(input_ids=tokens).logits, trained(input_ids=tokens).logits)


@pytest.mark.parametrize("saved", ["embed_tokens", "lm_head"])
def test_added_tokens_that_would_keep_random_weights_are_refused(base, tmp_path, saved):
    with_another_vocabulary(base, tmp_path / "lora", 3, [saved])
    with pytest.raises(ModelError, match="adds tokens, but has their weights only"):
        load(tmp_path / "lora")


def test_a_moved_base_is_named_and_keeps_the_replies_and_the_baseline(lora, base, tmp_path, monkeypatch):
    set_base(lora, str(base))
    run(tmp_path, GATE, lora, update=True, force=True)
    moved = base.rename(tmp_path / "moved")
    with pytest.raises(UsageError, match=r"is not a folder.*--model-arg base=PATH"):
        run(tmp_path, GATE, lora)
    monkeypatch.setattr(Checkpoint, "load", None)  # Every reply is cached.
    (result,) = run(tmp_path, f"{GATE}identical = true", lora, model_arg={"base": str(moved)}).values()
    assert result.baseline.n == 4
    assert result.baseline.unlike == result.baseline.changed == result.baseline.reworded == []


def test_a_relative_base_that_is_missing_is_not_looked_for_on_the_hub(lora, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    set_base(lora, "models/base")
    with pytest.raises(UsageError, match=r"base model models/base .* is not a folder"):
        find(lora)


def test_nor_is_a_missing_model_and_a_runs_folder_names_its_last_checkpoint(lora, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    monkeypatch.chdir(lora.parents[1])
    for missing in ("checkpoints/v7", "lora/checkpoint-3"):
        with pytest.raises(UsageError, match=r"is not a folder.*add @main"):
            find(Path(missing))
    shutil.copytree(lora, "lora/checkpoint-10")
    with pytest.raises(UsageError, match=r"has no config\.json.*such as lora/checkpoint-10\."):
        find(Path("lora"))


@pytest.mark.parametrize(
    ("name", "is_hub_id"),
    [
        ("Qwen/Qwen3-VL-8B-Instruct", True),
        ("models/base@main", True),
        ("models/base", False),
        ("pretrained_models/qwen", False),
        ("team/base", False),
        ("./Qwen/base", False),
        ("a/b/c", False),
        ("base", False),
    ],
)
def test_a_missing_folder_is_not_taken_for_a_hub_id(tmp_path, name, is_hub_id):
    (tmp_path / "team").mkdir()
    assert folder_or_hub_id(name, tmp_path) == (name if is_hub_id else str(tmp_path / name))


def test_locations_in_the_thresholds_file_start_from_its_folder_and_hold_for_every_gate(lora, base, tmp_path):
    set_base(lora, "/gone")
    located = GATE.replace("limit", "model_arg = { base = 'base' }\nlimit")
    assert run(tmp_path, located, lora)["tabletop/counting_easy"].n == 4
    with pytest.raises(UsageError, match="base holds for the whole run"):
        run(tmp_path, f"{GATE}settings = {{ model_arg = {{ base = 'base' }} }}", lora)
    with pytest.raises(UsageError, match="is no PEFT adapter"):
        run(tmp_path, located, base)
    with pytest.raises(UsageError, match="holds no processor"):
        find(base, processor=str(tmp_path))


def test_what_training_keeps_for_itself_is_not_hashed_and_is_no_second_model(full, lora):
    before = [find(folder).weights for folder in (full, lora)]
    for folder in (full, lora):
        (folder / "pytorch_model_fsdp_0").mkdir()
        names = "pytorch_model_fsdp.bin pytorch_model_fsdp_0/a.bin scaler.pt all_results.json latest zero_to_fp32.py"
        for name in [*names.split(), "metrics.json", "running_log.txt", "slurm-7.out"]:
            (folder / name).write_text("State")
    assert [find(folder).weights for folder in (full, lora)] == before
    assert len(texts(lora)) == len(REQUESTS)


@pytest.mark.parametrize(("shards", "tool"), [("pytorch_model_fsdp_0", "merge-weights"), ("global_step2", "zero_to")])
def test_weights_that_are_only_shards_are_refused_with_the_tool_that_joins_them(full, shards, tool):
    (full / shards).mkdir()
    for name in ("model.safetensors", "config.json"):
        (full / name).unlink()
        with pytest.raises(UsageError, match=tool):
            find(full)
