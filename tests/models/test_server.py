"""`openai:` against a scripted server on loopback."""

import base64
import io
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from itertools import accumulate
from types import SimpleNamespace

import pytest
from PIL import Image

from spatialtests import Request
from spatialtests.core.errors import UsageError
from spatialtests.models.server import retry
from spatialtests.models.server.backend import Server
from spatialtests.models.server.responses import TryAgain, meaning_of
from spatialtests.reporting.remarks import on_run
from tests.support.chat_server import KEY, Response, completion, error
from tests.support.engine import accuracy, run
from tests.support.layouts import blink_row, refspatial_row, write_blink, write_split
from tests.support.models import wait_for


@pytest.fixture
def gate(server, tmp_path):
    """Runs a gate of `rows` samples whose answer is A."""

    def gate(rows=1, version="1", **arguments):
        write_blink(tmp_path, "counting", [blink_row(str(number)) for number in range(rows)])
        options = {"model_arg": {"base_url": server.url, "deadline": 5, **arguments}}
        options |= {"model_version": version} if version else {}
        return run(tmp_path, "[blink.counting]\naccuracy = 1", "openai:org/vlm", **options)["blink/counting"]

    return gate


def cached(folder):
    return list(folder.glob("cache/replies/*/*"))


def images_in(call):
    urls = (part["image_url"]["url"] for part in call.body["messages"][-1]["content"][:-1])
    return [Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))) for url in urls]


def test_a_request_has_the_fields_that_were_set_and_no_others(server, gate):
    result = gate(base_url=server.url.replace("/v1", "/v1beta/openai/"))
    (call,) = server.calls
    assert call.path == "/v1beta/openai/chat/completions"
    assert call.authorization == f"Bearer {KEY}"
    assert call.body == {"model": "org/vlm", "messages": call.body["messages"], "max_tokens": 1024, "temperature": 0}
    assert [(image.mode, image.size, image.info) for image in images_in(call)] == [("RGB", (24, 16), {})]
    provenance = result.provenance[result.name]
    assert result.verdict == "pass"
    assert provenance.fingerprints == ["fp_1"]
    assert provenance.tokens.prompt == 100

    gate(system_prompt="Be brief.", chat_template_kwargs={"enable_thinking": False}, extra_body={"top_k": 1})
    body = server.calls[1].body
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert body["top_k"] == 1


def test_replies_are_reused_only_under_a_version_and_the_same_server_and_settings(server, gate):
    def asks(**settings):
        before = len(server.calls)
        assert gate(**settings).provenance["blink/counting"].tokens.completion == 5
        return len(server.calls) > before

    assert [asks(version=None), asks(version=None), asks(), asks()] == [True, True, True, False]
    assert not asks(api_key="another-key", concurrency=2, timeout=9)
    assert all([asks(version="2"), asks(seed=1), asks(base_url=server.url + "x"), asks(max_pixels=9000)])


def test_requests_overlap_up_to_the_concurrency_and_keep_their_order(server, gate):
    together, inside, most = threading.Barrier(6, timeout=60), [], []

    def script(call):
        inside.append(call)
        most.append(len(inside))
        together.wait()
        inside.remove(call)
        return completion("B" if " 7?" in call.prompt else "A")

    server.script = script
    result = gate(rows=12, concurrency=6)
    assert max(most) == 6
    assert [miss.id for miss in result.checks[0].examples] == ["7"]


PASSING = [
    error(429),
    error(500),
    error(503, "Loading model"),
    error(408),
    error(400, headers={"x-should-retry": "true"}),
    Response(502, "<html>Bad gateway</html>"),
    Response(200, "<html>Sign in</html>"),
    Response(200, ""),
    Response(200, {"choices": []}),
    Response(200, {"choices": [{"finish_reason": "stop"}]}),
    Response(200, {"error": "overloaded"}),
    Response(200, None),
    completion("A", "abort"),
    completion("A", "server_error"),
    completion(None, None),
    completion()._replace(delay=1.5),
]


@pytest.mark.parametrize("fault", PASSING, ids=str)
def test_a_fault_is_retried_and_past_the_deadline_is_an_error_that_is_never_cached(server, gate, tmp_path, fault):
    server.answers(fault)
    result = gate(rows=40, deadline=0.1, timeout=0.5, concurrency=1)
    assert result.verdict == "error"
    assert result.metrics == {}
    assert cached(tmp_path) == []
    assert "deadline of 0.1 s" in result.error
    assert len({call.prompt for call in server.calls}) <= 2  # The others were not even tried.

    server.answers(fault, completion())
    assert gate(timeout=1).verdict == "pass"


def test_a_server_that_is_down(server, gate):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "the connection to" in gate(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}", deadline=0.05).error


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (error(401), "Check the API key"),
        (error(400, "API key not valid. Please pass a valid API key."), "Check the API key"),
        (error(403), "may use"),
        (Response(404, {"detail": "Not Found"}), "Check base_url"),
        (error(429, type="insufficient_quota"), "quota is spent"),
        (Response(429, [{"error": {"details": [{"quotaId": "RequestsPerDayPerModel"}]}}]), "quota is spent"),
        (error(429, headers={"Retry-After": "3600"}), "asks for a wait of 3600 s"),
        (error(400, "Unknown field reasoning_effort"), "Leave reasoning_effort out"),
    ],
)
def test_a_final_fault_stops_the_run_at_once_and_keeps_what_was_paid_for(server, gate, tmp_path, fault, advice):
    server.answers(completion(), fault)
    assert advice in gate(rows=40, concurrency=1, reasoning_effort="low").error
    assert len(server.calls) == 2
    assert len(cached(tmp_path)) == 1


@pytest.mark.parametrize("concurrency", [1, 8])
def test_one_request_that_always_fails_is_no_outage(server, gate, tmp_path, concurrency):
    server.script = lambda call: error(500) if " 31?" in call.prompt else completion()
    assert "1 of 70 samples got no reply" in gate(rows=70, deadline=0.3, concurrency=concurrency).error
    assert len(cached(tmp_path)) == 69


def test_a_rate_limit_is_waited_out_while_another_worker_gets_replies(tmp_path, monkeypatch):
    clock, halted = [1000.0], threading.Event()
    halted.set()  # Nothing sleeps.
    monkeypatch.setattr(retry, "time", SimpleNamespace(time=lambda: clock[0]))
    mine, other = (retry.ServerState(tmp_path, "server") for _ in range(2))
    request, limited = retry.Retries(mine, 60, halted), TryAgain("429", rate_limited=True)
    for _ in range(5):
        assert request.wait_out(limited) is None
        other.last_reply.advance(clock[0])
        clock[0] += 50
    clock[0] += 50
    assert request.wait_out(limited).fatal


def test_a_request_that_the_server_cannot_take_is_that_samples_error_alone(server, gate, tmp_path):
    overflow = error(400, "'max_tokens' is too large for this context, at this temperature.")
    server.script = lambda call: overflow if " 1?" in call.prompt else completion()
    assert "1 of 3 samples got no reply" in gate(rows=3).error
    assert len(server.calls) == 3
    assert len(cached(tmp_path)) == 2


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, "", 0.25),
        ({"retry-after": "soon"}, "", None),
        ({}, json.dumps([{"error": {"details": [{"retryDelay": "45.8s"}]}}]), 45.8),
    ],
)
def test_the_servers_wait_in_each_form(headers, body, seconds):
    assert meaning_of(429, headers, body, fields=()).wait == seconds


def test_the_servers_wait_as_a_date():
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert meaning_of(503, headers, "", fields=()).wait == pytest.approx(3600, abs=60)


def test_the_servers_wait_is_honoured_by_other_workers_too(server, tmp_path):
    server.answers(error(429, headers={"Retry-After": "1"}), completion())
    service = Server("vlm", None).with_run_dir(tmp_path)
    first, second = (service.load({"base_url": server.url}) for _ in range(2))
    thread = threading.Thread(target=first.generate, args=([Request("First", [], 1)],))
    thread.start()
    wait_for(lambda: any(tmp_path.glob("paused-until-*")))
    assert second.generate([Request("Second", [], 1)])[0].text == "A"
    thread.join()
    refused, *later = server.calls
    assert [call.time - refused.time >= 1 for call in later] == [True, True]


@pytest.mark.parametrize(
    "refuse",
    [
        lambda field: error(400, "No.", param=field, code="unsupported_value"),
        lambda field: Response(400, [{"error": {"message": f'Invalid JSON payload. Unknown name "{field}"'}}]),
        lambda field: Response(422, {"detail": f"Unexpected fields in the request: {{'{field}'}}"}),
    ],
    ids=["OpenAI", "Gemini", "transformers serve"],
)
def test_a_refused_field_is_adapted_once_and_recorded_even_in_the_cache(server, gate, refuse):
    def script(call):
        return next((refuse(one) for one in ("max_tokens", "temperature", "seed") if one in call.body), completion())

    server.script = script
    for _ in ("asked", "from the cache"):
        result = gate(rows=3, concurrency=1, seed=1)
        (note,) = result.provenance[result.name].notes
        assert "left out seed; left out temperature; sent max_completion_tokens for max_tokens" in note
    assert result.verdict == "pass"
    assert len(server.calls) == 6
    assert server.calls[-1].body["max_completion_tokens"] == 1024


def test_a_request_never_goes_without_a_cap(server, gate):
    server.script = lambda call: error(400, param=next(name for name in call.body if name.startswith("max_")))
    assert gate().verdict == "error"
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (completion(None, "length", reasoning_content="Surely (A)"), "truncated"),
        (completion("<think>Surely (A)", "length"), "truncated"),
        (completion("It could be that (A) fits, and", "repetition"), "truncated"),
        (completion(None, refusal="I cannot help."), "refused"),
        (completion("A", "content_filter"), "refused"),
        (error(400, code="content_policy_violation"), "refused"),
        (completion(None), "unparsed"),
        (completion("A", reasoning="Surely (B)"), None),
        (completion("Surely (B)</think>A", None), None),
        (completion([{"type": "thinking", "text": "B"}, {"type": "text", "text": "A"}]), None),
    ],
)
def test_outcomes(server, gate, response, outcome):
    server.answers(response)
    result = gate()
    assert [name for name, share in result.shares.items() if share.value] == ([outcome] if outcome else [])
    assert accuracy(result) == (outcome is None)
    lacked_room = outcome == "truncated" and "Surely" in str(response.body)
    assert [call.body["max_tokens"] for call in server.calls] == ([1024, 5120] if lacked_room else [1024])
    assert (f"100.0% of the replies were {outcome}" in "".join(on_run([result]))) == (
        outcome in ("truncated", "refused")
    )


def test_resized_pixels_need_the_resize_to_be_done_here(server, tmp_path):
    write_split(tmp_path, "location", [refspatial_row(0, box=(508, 380, 516, 388), size=(640, 480))])
    server.answers(completion('[{"point_2d": [202, 134]}]'))

    def gate(**arguments):
        options = {"profile": "qwen2_5_vl", "model_arg": {"base_url": server.url, **arguments}}
        return run(tmp_path, "[refspatial.location]", "openai:vlm", **options)["refspatial/location"]

    with pytest.raises(UsageError, match="max_pixels=N"):
        gate()
    assert accuracy(gate(max_pixels=50_176)) == 1
    assert [image.size for call in server.calls for image in images_in(call)] == [(252, 168)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"base_url": None}, "needs its server"),
        ({"base_url": "localhost:8000"}, "expected an address"),
        ({"base_url": f"http://127.0.0.1/v1?key={KEY}"}, "api_key_env"),
        ({"concurency": 2}, "Did you mean 'concurrency'"),
        ({"max_tokens": 9}, "--max-new-tokens"),
        ({"timeout": 0}, "timeout"),
        ({"extra_body": {"max_tokens": 9}}, "--max-new-tokens"),
        ({"api_key_env": KEY}, "is not set"),
        ({"api_key": f"{KEY}\n{KEY}"}, "no header can hold"),
    ],
)
def test_mistakes_are_refused_without_quoting_a_key(server, gate, arguments, message):
    with pytest.raises(UsageError, match=message) as refusal:
        gate(**arguments)
    assert KEY not in str(refusal.value)
    assert server.calls == []


@pytest.mark.parametrize("given_as", ["OPENAI_API_KEY", "api_key"])
def test_no_key_reaches_any_file_even_if_the_server_quotes_it(server, project, monkeypatch, given_as):
    def script(call):
        quoted = f"A, and you sent {call.authorization}"
        escaped = json.dumps({"error": {"message": quoted}}).replace("/", "\\/")
        return Response(401, escaped) if "jigsaw" in call.prompt else completion(quoted)

    server.script = script
    project.blink("counting", "AB")
    project.blink("jigsaw", "A")
    project.thresholds("[blink.counting]\naccuracy = 1\n[blink.jigsaw]\naccuracy = 1")
    model, arguments = ("--model=openai:vlm", "--model-version=1"), {"base_url": server.url}
    if given_as == "api_key":
        monkeypatch.delenv("OPENAI_API_KEY")
        arguments |= {"api_key": KEY, "extra_body": json.dumps({"routes": [{"api_key": KEY}]})}
    result = project.run(*model, "-l", "--log-level=DEBUG", "-o", "junit_logging=all", "-vv", **arguments)
    assert result.ret == 3
    assert project.verdicts == {"blink/counting": "fail", "blink/jigsaw": "error"}
    assert {call.authorization for call in server.calls} == {f"Bearer {KEY}"}
    assert project.report["tokens"] == {"prompt": 200, "completion": 10}
    result.stdout.fnmatch_lines(["*answered 401: A, and you sent Bearer <hidden>", "*(200 tokens in, 10 out)"])
    files = [path for path in project.path.rglob("*") if path.is_file()]
    assert {"stdout", "junit.xml", "report.json", "samples.jsonl", cached(project.path)[0].name} < {
        one.name for one in files
    }
    assert [path for path in files if b"0123456789abcdef" in path.read_bytes()] == []


def test_a_401_says_when_no_key_is_set(server, gate, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.answers(error(401))
    assert "None is set: export OPENAI_API_KEY" in gate().error


def test_retries_show_their_cause_and_ctrl_c_does_not_wait_for_the_server(server, project):
    released = threading.Event()
    server.script = lambda call: (
        error(503, "Loading") if " counting_0?" in call.prompt else released.wait(120) and completion()
    )
    project.blink("counting", "AA")
    project.thresholds("[blink.counting]\naccuracy = 1")
    command = [sys.executable, "-m", "pytest", *project.arguments("--model=openai:vlm", base_url=server.url)]
    options = {"stdout": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            shown = accumulate(iter(lambda: process.stdout.read(1), ""))
            assert any(text.endswith("retrying, since the server answered 503: Loading") for text in shown)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 2
        finally:
            released.set()
