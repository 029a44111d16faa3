"""How `vllm:` starts its server, and what its replies are cached under."""

import asyncio
import json
import re
import shutil

import pytest

from spatialtests.core.errors import UsageError
from spatialtests.models.registry import from_json, resolve, to_json
from spatialtests.models.vllm.key_check import RequireKey
from spatialtests.running.hosting import with_gpus
from tests.support.engine import accuracy, run


@pytest.fixture
def found(vllm, checkpoint, tmp_path):
    return lambda model=checkpoint: resolve(f"vllm:{model}", version=None, cache=tmp_path / "cache")


def test_a_server_is_started_only_for_replies_that_are_not_cached(gate, vllm, checkpoint, tmp_path):
    assert accuracy(gate(2)) == 1
    assert accuracy(gate(2, model=shutil.copytree(checkpoint, tmp_path / "copy"))) == 1
    assert (len(vllm.starts), len(vllm.bodies), vllm.events("version")) == (1, 2, [])
    assert accuracy(gate(3)) == 1
    assert (len(vllm.starts), len(vllm.bodies)) == (2, 3)


def test_the_key_has_all_that_changes_a_reply(found, vllm, checkpoint, monkeypatch):
    model = found()
    changes = [{}, {"dtype": "bfloat16"}, {"do_resize": False}, {"system_prompt": "Be brief."}]
    changes += [{"frames_as_images": True}, {"serve_args": {"limit_mm_per_prompt": {"video": 0}}}]
    keys = [model.identity(arguments) for arguments in (*changes, {"serve_args": {"kv_cache_dtype": "fp8"}})]
    keys.append(with_gpus(model, 2).identity({}))
    for change in (
        lambda: (checkpoint / "model.safetensors").write_text("others"),
        lambda: vllm.acts(version="0.37.0"),
        lambda: monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1"),
        lambda: monkeypatch.setattr("spatialtests.models.vllm.backend.device_kind", lambda: "cuda 9.0"),
    ):
        change()
        keys.append(found().identity({}))
    assert len(set(keys)) == len(keys)


def test_the_key_has_nothing_else(found, vllm, monkeypatch):
    key = found().identity({})
    monkeypatch.setenv("VLLM_LOGGING_LEVEL", "DEBUG")
    arguments = {"executable": str(vllm.executable), "concurrency": 3, "serve_args": {"max_num_seqs": 4}}
    assert from_json(to_json(found())).identity(arguments) == key


def test_a_program_that_pip_did_not_install_is_asked_for_its_version(found, vllm):
    vllm.acts(version="0.35.1+cpu")
    (vllm.info / "RECORD").write_text("")
    assert found().runtime.versions == {"vllm": "0.35.1+cpu"}
    vllm.executable.write_text("#!/bin/sh\necho No module named vllm >&2; exit 1")
    with pytest.raises(UsageError, match="gave no version, but: No module named vllm"):
        found()


def test_the_server_is_private_offline_and_apart_from_our_environment(gate, vllm, checkpoint, monkeypatch):
    ours = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "OPENAI_API_KEY", "LOCAL_RANK", "VLLM_MODEL_REDIRECT_PATH")
    for name in (*ours, "VLLM_NO_USAGE_STATS"):
        monkeypatch.setenv(name, "/of/the/caller")
    with monkeypatch.context() as proxied:
        proxied.setenv("http_proxy", "unusable://")
        proxied.setenv("no_proxy", "")
        proxied.delenv("NO_PROXY", raising=False)
        assert accuracy(gate(do_resize=False, serve_args={"enforce_eager": True, "enable-prefix-caching": False})) == 1
    (start,) = vllm.starts
    environment, arguments = start["environment"], start["arguments"]
    assert "/of/the/caller" not in environment.values()
    switches = ("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "VLLM_RAISE_ON_LOGIT_NANS")
    assert {environment[name] for name in switches} == {"1"}
    assert vllm.option("--host") == environment["VLLM_HOST_IP"] == "127.0.0.1"
    assert environment["VLLM_API_KEY"] not in " ".join(arguments)
    assert arguments[:2] == ["serve", str(checkpoint)]
    assert [vllm.option(name) for name in ("--generation-config", "--dtype")] == ["vllm", "float32"]
    assert json.loads(vllm.option("--mm-processor-kwargs")) == {"do_resize": False}
    assert {"--enforce-eager", "--no-enable-prefix-caching"} <= set(arguments)
    assert "--trust-remote-code" not in arguments
    gate(trust_remote_code=True)
    assert "--trust-remote-code" in vllm.starts[1]["arguments"]


@pytest.mark.parametrize(("header", "status"), [(b"Bearer ours", 200), (b"Bearer other", 401), (None, 401)])
def test_every_route_needs_the_key(monkeypatch, header, status):
    async def application(scope, receive, send):
        await send({"status": 200})

    async def send(message):
        sent.append(message)

    monkeypatch.setenv("VLLM_API_KEY", "ours")
    sent, scope = (
        [],
        {"type": "http", "path": "/invocations", "headers": [(b"authorization", header)] if header else []},
    )
    asyncio.run(RequireKey(application)(scope, None, send))
    assert sent[0]["status"] == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"executable": "no/such/vllm"}, "there is no program no/such/vllm"),
        ({"do_resise": False}, "Did you mean 'do_resize'"),
        ({"device": "cpu"}, "unknown setting 'device'"),
        ({"chat_template_kwargs": {"thinking": False}}, "the chat template has no 'thinking'"),
        ({"serve_args": {"tensor_parallel_size": 2}}, "Use --gpus-per-worker"),
        ({"serve_args": {"trust-remote-code": True}}, "Use --model-arg trust_remote_code=true"),
        ({"serve_args": {"seed": "--host=0.0.0.0"}}, "seed takes true, false, a number"),
        *(
            ({"serve_args": {name: "x"}}, f"unknown option '{name}'")
            for name in ("host", "hos", "config", "load-format", "tokenizer", "lora-modules", "reasoning-parser")
        ),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(gate, vllm, arguments, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        gate(**arguments)
    assert vllm.starts == []


def test_it_is_not_put_on_ray(gate):
    with pytest.raises(UsageError, match="Leave out --ray"):
        gate(options={"ray": "127.0.0.1:6379"})


def test_weights_that_change_while_they_load_give_no_reply(gate, vllm, checkpoint):
    vllm.acts(writes_to=str(checkpoint / "model.safetensors"))
    assert "changed during the run" in gate().error
    assert vllm.bodies == []


@pytest.mark.parametrize(("setting", "servers"), [('system_prompt = "Be brief."', 1), ("do_resize = false", 2)])
def test_a_variant_gets_a_new_server_only_if_it_must_and_never_beside_the_old(
    vllm, checkpoint, tmp_path, setting, servers
):
    tables = f'[tabletop.size_easy]\n[tabletop."size_easy@other"]\nsettings = {{ model_arg = {{ {setting} }} }}'
    results = run(tmp_path, tables, f"vllm:{checkpoint}", limit=1)
    assert [result.error for result in results.values()] == [None, None]
    assert [start["beside"] for start in vllm.starts] == [[]] * servers


def test_the_doctor_compares_batches_with_single_requests(command, vllm, checkpoint):
    vllm.acts(seconds=0.05)
    code, output = command(
        "doctor", f"--model=vllm:{checkpoint}", "tabletop/size_easy", "--requests=3", "--answers=cache"
    )
    assert (code, len(vllm.starts)) == (0, 1), output
    assert re.search(r"(?m)^batched .* 0 of 3 +0 of 3", output)
    assert [event["in_flight"] for event in vllm.events("request")][:4] == [1, 1, 1, 1]
    assert len({body["cache_salt"] for body in vllm.bodies}) == 3
