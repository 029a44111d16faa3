import io
import os
import re
import shutil
from unittest import mock

import pytest
from PIL import Image

from spatialtests import Request
from spatialtests.core.errors import ModelError, UsageError
from spatialtests.core.records import NoReply
from spatialtests.models.registry import resolve
from tests.support.checkpoints import TEMPLATE, plain_replies, save_tiny_llava
from tests.support.layouts import picture

CPU = {"device": "cpu"}
REQUESTS = [
    Request("Which? " * (1 + 3 * number), [Image.open(io.BytesIO(picture((number, n)))) for n in range(count)], 8)
    for number, count in enumerate([1, 3, 2, 1, 4, 1])
]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return save_tiny_llava(tmp_path_factory.mktemp("llava"))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "latest")


def find(folder):
    return resolve(str(folder), version=None, cache=folder.parent / "cache")


def texts(replies):
    return [re.sub("</?think>", "", reply.text).strip() for reply in replies]


def test_a_padded_batch_gives_the_greedy_replies_of_single_requests(folder):
    expected = list(plain_replies(folder, REQUESTS))
    assert len(set(expected)) == len(REQUESTS)
    assert texts(find(folder).load({**CPU, "batch_size": 6, "fast_path": False}).generate(REQUESTS)) == expected


def test_a_reply_is_truncated_only_if_it_did_not_end(folder):
    import transformers

    (whole,) = find(folder).load(CPU).generate(REQUESTS[:1])
    assert whole.truncated
    end = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(whole.text[-1])
    transformers.GenerationConfig(eos_token_id=end).save_pretrained(folder)
    (ended,) = find(folder).load(CPU).generate(REQUESTS[:1])
    assert ended.text == whole.text.partition(whole.text[-1])[0].strip()
    assert ended.truncated is False


def test_reasoning_that_the_template_opens_is_marked_in_the_reply(folder):
    (folder / "chat_template.jinja").write_text(TEMPLATE + "<think>")
    assert all(reply.text.startswith("<think>") for reply in find(folder).load(CPU).generate(REQUESTS))


@pytest.mark.parametrize("room", [True, False])
def test_batches_shrink_on_out_of_memory_and_a_request_that_never_fits_fails_alone(folder, monkeypatch, room):
    import torch
    from transformers import LlavaForConditionalGeneration as Llava

    model = find(folder).load({**CPU, "batch_size": 6, "fast_path": False})
    expected, generate, sizes = model.generate(REQUESTS), Llava.generate, []

    def cramped(self, **inputs):
        sizes.append(len(inputs["input_ids"]))
        if sizes[-1] > 2 or (not room and len(sizes) == 8):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return generate(self, **inputs)

    monkeypatch.setattr(Llava, "generate", cramped)
    if not room:
        expected[-1] = NoReply(mock.ANY)
    replies = model.generate(REQUESTS)
    assert replies == expected
    assert sizes == [6, 3, 1, 1, 1, 1, 1, 1]
    assert room or "out of memory on a single request" in replies[-1].reason


def test_identity_follows_content_and_settings_but_not_place_or_batch(folder, original):
    identity = find(folder).identity(CPU)
    (folder / "README.md").write_text("Notes")
    (folder / "optimizer.pt").write_text("State")
    assert find(folder).identity({**CPU, "batch_size": 2}) == find(original).identity(CPU) == identity
    assert find(folder).identity({**CPU, "dtype": "float32"}) == identity
    assert find(folder).identity({**CPU, "dtype": "bfloat16"}) != identity
    assert find(folder).identity({**CPU, "do_resize": False}) != identity
    assert find(folder).identity({**CPU, "fast_path": False}) != identity
    (folder / "chat_template.jinja").write_text(TEMPLATE + "!")
    assert find(folder).identity(CPU) != identity


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("vision/model.safetensors", True),
        ("projector.pt", True),
        ("checkpoint-9/model.bin", False),
        ("out/a.txt", False),
    ],
)
def test_parts_of_the_model_count_wherever_they_lie(folder, name, counts):
    before = find(folder).weights
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("new")
    assert (find(folder).weights != before) == counts


def test_remembered_hashes_are_not_fooled_by_a_kept_size_and_date(folder, monkeypatch):
    monkeypatch.setattr("spatialtests.models.fingerprint._SETTLED_SECONDS", -1)
    before, weights = find(folder), folder / "model.safetensors"
    assert any((folder.parent / "cache/file-hashes").iterdir())
    status = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert find(folder).weights != before.weights
    with pytest.raises(ModelError, match="changed during the run"):
        before.load(CPU)


def test_mistakes_are_refused(folder):
    from safetensors.torch import load_file, save_file

    with pytest.raises(UsageError, match="dtype"):
        find(folder).identity({"dtype": "float8"})
    with pytest.raises(ModelError, match="Did you mean 'do_resize'"):
        find(folder).load({**CPU, "do_rezise": False})
    weights = load_file(folder / "model.safetensors")
    save_file(dict(list(weights.items())[1:]), folder / "model.safetensors")
    with pytest.raises(ModelError, match="lacks 1 of the model's weights"):
        find(folder).load(CPU)


def test_a_second_run_never_imports_torch_and_new_weights_are_asked_again(project, original):
    shutil.copytree(original, project.path / "latest")
    project.blink("counting", "AAAB")
    project.thresholds("[settings]\nmax_new_tokens = 4\n[blink.counting]")
    assert project.run_with_torch("--model=latest").ret == 5
    first = project.samples

    project.pytester.makeconftest("import sys\nsys.modules['torch'] = sys.modules['transformers'] = None")
    assert project.run("--model=latest", "-n", "2").ret == 5
    assert project.report["asked"] == 0
    assert project.report["reused"] == 4
    assert project.samples == first

    project.pytester.makeconftest("")
    save_tiny_llava(project.path / "latest", seed=1)
    assert project.run_with_torch("--model=latest").ret == 5
    assert project.report["asked"] == 4
    assert project.samples != first
