"""Real architectures with tiny random weights."""

import json
import re
import shutil

import pytest

from spatialtests import Request
from spatialtests.core.errors import ModelError, UsageError
from spatialtests.core.geometry import Size
from spatialtests.models.registry import resolve
from spatialtests.models.server.uploads import fitted
from tests.support import checkpoints
from tests.support.checkpoints import load, noise, plain_replies, save_lora
from tests.support.engine import accuracy, run
from tests.support.layouts import refspatial_row, write_split

CPU = {"device": "cpu"}
FRAMES = {
    "llava": "unit",
    "qwen2_5_vl": "resized",
    "qwen3_vl": "thousand",
    "gemma3": "unit",
    "paligemma": "thousand-yx",
}
SHAPES = [[(90, 60)], [(60, 120), (64, 64), (100, 40)], [(150, 70), (60, 60)], [(90, 60)], [(70, 130)]]


# The first and the fourth differ in their image alone.
REQUESTS = [
    Request("Which? " * (1 + 4 * (number % 3)), [noise(size, [number, *size]) for size in sizes], 8)
    for number, sizes in enumerate(SHAPES)
]


def texts(model):
    return [re.sub(r"</?think>|<\|box_\w+\|>", "", reply.text).strip() for reply in model.generate(REQUESTS)]


def says(monkeypatch, folder, text):
    """Makes the checkpoint's model reply `text`. Returns the prompts that it gets, as its tokens spell them."""
    import transformers

    tokenizer, prompts = transformers.AutoTokenizer.from_pretrained(folder), []
    reply = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]

    def replies(self, sittings, encoded):
        trees = [tree for trees in sittings for tree in trees]
        prompts.extend(tokenizer.decode([*tree.stem, *branch.suffix]) for tree in trees for branch in tree.branches)
        return {branch.number: reply for tree in trees for branch in tree.branches}

    monkeypatch.setattr("spatialtests.models.checkpoint.fast.decoding.Decoder.replies", replies)
    return prompts


@pytest.mark.parametrize("name", FRAMES)
def test_a_batch_of_unlike_prompts_and_images_gives_the_replies_of_single_requests(tiny, name):
    expected = list(plain_replies(tiny(name), REQUESTS))
    assert len(set(expected)) == len(REQUESTS)
    assert texts(load(tiny(name), batch_size=len(REQUESTS), fast_path=False)) == expected


@pytest.mark.parametrize(("name", "frame"), FRAMES.items())
def test_each_runs_a_pointing_gate_with_depth_in_the_frame_of_its_architecture(tiny, tmp_path, name, frame):
    gate = "[tabletop.location]\naccuracy = 0.5\nsettings = { limit = 2, max_new_tokens = 3, depth = 'dataset' }"
    generic = {"profile": "generic"} if frame == "unit" else {}
    (result,) = run(tmp_path, gate, tiny(name), model_arg=CPU, **generic).values()
    provenance = result.provenance["tabletop/location"]
    assert result.verdict == "fail"
    assert result.n == 2
    assert provenance.coordinates.frame == frame
    assert ("architecture" in provenance.coordinates.source) == (frame != "unit")
    assert provenance.tokens.prompt > provenance.tokens.completion > 0


@pytest.mark.parametrize(("max_pixels", "reply"), [(400_000, "[515, 381]"), (50_176, "[202, 134]")])
def test_resized_is_the_size_that_the_processor_used(tiny, tmp_path, monkeypatch, max_pixels, reply):
    """640 x 480 becomes 644 x 476, or under the low limit 252 x 168. The target is at 80% of both sides."""
    write_split(tmp_path, "location", [refspatial_row(0, box=(508, 380, 516, 388), size=(640, 480))])
    prompts = says(monkeypatch, tiny("qwen2_5_vl"), f'[{{"point_2d": {reply}}}]')
    options = {"model_arg": {**CPU, "max_pixels": max_pixels}}
    for _ in ("asked", "from the cache"):
        (result,) = run(tmp_path, "[refspatial.location]", tiny("qwen2_5_vl"), **options).values()
        assert accuracy(result) == 1
    (prompt,) = prompts
    assert "Locate cup 0 in this image and output the point coordinates in JSON format." in prompt

    (result,) = run(tmp_path, "[refspatial.location]", tiny("qwen2_5_vl"), coordinates="thousand", **options).values()
    assert accuracy(result) == 0
    assert result.frame_hints[0].better_value == 1
    assert len(prompts) == 1


@pytest.mark.parametrize("fast_path", [True, False])
def test_sizes_are_told_per_request_and_only_for_a_plain_resize(tiny, fast_path):
    def sizes(name):
        return [reply.input_size for reply in load(tiny(name), batch_size=8, fast_path=fast_path).generate(REQUESTS)]

    assert sizes("qwen2_5_vl") == [(84, 56), (56, 112), (140, 56), (84, 56), (56, 140)]
    assert set(sizes("gemma3")) == {(32, 32)}
    assert set(sizes("llava")) == {None}  # It crops.


@pytest.mark.parametrize("size", [(640, 480), (1440, 1920), (30, 20), (3000, 50), (70, 42), (333, 777)])
@pytest.mark.parametrize("most", [50_176, 1_003_520])
def test_our_resize_for_servers_is_the_one_that_qwen_leaves_alone(size, most):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    ours = fitted(Size(*size), multiple=28, least=3136, most=most)
    assert ours[::-1] == smart_resize(*size[::-1], 28, 3136, most) == smart_resize(*ours[::-1], 28, 3136, most)


def test_box_markers_survive_although_they_are_special_tokens(tiny, monkeypatch):
    says(monkeypatch, tiny("qwen3_vl"), "<|vision_end|><|box_start|>(1,2),(3,4)<|box_end|>")
    assert load(tiny("qwen3_vl")).generate(REQUESTS[:1])[0].text == "<|box_start|>(1,2),(3,4)<|box_end|>"


def test_a_system_prompt_and_template_arguments_reach_the_model_and_the_cache_key(tiny, monkeypatch):
    folder = tiny("qwen3_vl")
    prompts = says(monkeypatch, folder, "Hm</think>B")
    settings = [{"system_prompt": "Be brief."}, {"chat_template_kwargs": {"enable_thinking": True}}, {}]
    replies = [load(folder, **one).generate(REQUESTS[:1])[0].text for one in settings]
    assert [prompt.partition("<")[0] for prompt in prompts] == ["system:Be brief.;user:", "user:", "user:"]
    assert replies == ["Hm</think>B", "<think>Hm</think>B", "Hm</think>B"]
    assert len(set(map(resolve(str(folder), version=None, cache=folder.parent / "cache").identity, settings))) == 3


def test_chat_settings_that_a_template_would_ignore_are_errors(tiny):
    for stray in ("thinking", "think"):
        with pytest.raises(ModelError, match=f"has no '{stray}'"):
            load(tiny("qwen3_vl"), chat_template_kwargs={stray: False})
    for name in ("llava", "paligemma"):
        with pytest.raises(ModelError, match="has no place for one"):
            load(tiny(name), system_prompt="Be brief.")


@pytest.fixture
def adapter(tiny, tmp_path):
    base = shutil.copytree(tiny("qwen2_5_vl"), tmp_path / "base")
    merged = shutil.copytree(base, tmp_path / "merged")
    save_lora(tmp_path / "adapter", base).merge_and_unload().save_pretrained(merged)
    return tmp_path / "adapter"


def edit_config(adapter, **changes):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_an_adapter_is_applied_in_batches_too(adapter):
    expected = list(plain_replies(adapter.with_name("merged"), REQUESTS))
    assert texts(load(adapter, batch_size=8)) == expected != texts(load(adapter.with_name("base")))
    assert texts(load(adapter, batch_size=8, fast_path=False)) == expected
    assert [reply.receipt.plain_because for reply in load(adapter).generate(REQUESTS[:1])] == [None]


def test_an_adapters_identity_follows_both_its_weights_and_its_base(adapter):
    def weights(folder):
        return resolve(str(folder), version=None, cache=adapter.with_name("cache")).weights

    base = adapter.with_name("base")
    seen = [weights(base), weights(adapter)]
    save_lora(adapter, base, seed=1)
    seen.append(weights(adapter))
    shutil.copy(adapter.with_name("merged") / "model.safetensors", base)
    assert len({*seen, weights(adapter)}) == 4


@pytest.mark.parametrize("kind", ["jinja", "json"])
def test_a_template_that_was_saved_with_the_adapter_is_used(adapter, monkeypatch, kind):
    template = "Tuned " + (adapter.with_name("base") / "chat_template.jinja").read_text()
    (adapter / f"chat_template.{kind}").write_text(
        template if kind == "jinja" else json.dumps({"chat_template": template})
    )
    prompts = says(monkeypatch, adapter.with_name("base"), "A")
    load(adapter).generate(REQUESTS[:1])
    assert prompts[0].startswith("Tuned user:")


def test_an_adapter_that_does_not_fit_is_refused_and_never_gated_as_its_base(adapter):
    from safetensors.torch import load_file, save_file

    path = adapter / "adapter_model.safetensors"
    save_file({name.replace("layers", "blocks"): tensor for name, tensor in load_file(path).items()}, path)
    with pytest.raises(ModelError, match="do not fit its base model"):
        load(adapter)
    edit_config(adapter, base_model_name_or_path=str(adapter.with_name("gone")))
    with pytest.raises(UsageError, match=r"base_model_name_or_path in .* is not a folder"):
        load(adapter)
    edit_config(adapter, base_model_name_or_path=None)
    with pytest.raises(UsageError, match="names no base model"):
        load(adapter)
    shutil.copy(adapter.with_name("merged") / "model.safetensors", adapter)
    with pytest.raises(UsageError, match="both a PEFT adapter and a whole model"):
        load(adapter)


def test_an_adapter_and_a_depth_model_run_end_to_end_and_then_from_the_cache_without_torch(adapter, project):
    depth = checkpoints.save_tiny_depth_anything(adapter.with_name("depth"))
    project.thresholds("[settings]\nlimit = 4\nmax_new_tokens = 3\n[tabletop.placement]")
    result = project.run_with_torch(f"--model={adapter}", f"--depth={depth}")
    assert result.ret == 5
    result.stdout.fnmatch_lines(
        [
            "model: *adapter (an adapter on *base, weights *",
            "coordinates: resized, from the checkpoint's architecture, qwen2_5_vl (prompts: qwen2_5_vl)",
            f"depth: {depth}",
        ]
    )
    assert project.report["model"]["adapter"] == str(adapter)
    assert project.report["model"]["base"] == str(adapter.with_name("base"))
    assert len(list(project.path.glob("cache/depth/*/*.npz"))) == project.report["asked"] == 4

    first = project.samples
    shutil.rmtree(project.path / "cache/depth")
    project.pytester.makeconftest("import sys\nsys.modules['torch'] = sys.modules['transformers'] = None")
    assert project.run(f"--model={adapter}", f"--depth={depth}", "-n", "2").ret == 5
    assert project.report["reused"] == 4
    assert project.samples == first
