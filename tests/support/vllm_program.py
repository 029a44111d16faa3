"""A stand-in for the `vllm` program. It acts as script.json beside it says, and notes what happens in events.jsonl."""

import argparse
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(sys.argv[0]).parent
SCRIPT = json.loads((HERE / "script.json").read_text())
VERSION = SCRIPT.get("version", "0.36.0")
NOTED = ("VLLM", "PYTHON", "VIRTUAL_ENV", "OPENAI", "LOCAL_RANK", "CUDA_VISIBLE", "DO_NOT_TRACK", "HF_HUB_OFFLINE")


def note(kind, **facts):
    with (HERE / "events.jsonl").open("ab", buffering=0) as file:
        file.write(json.dumps({"kind": kind, "pid": os.getpid(), **facts}).encode() + b"\n")


def earlier_starts():
    events = HERE / "events.jsonl"
    lines = events.read_text().splitlines() if events.exists() else []
    return [event for event in map(json.loads, lines) if event["kind"] == "start"]


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    in_flight = asked = 0
    counting = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        gauges = {"running": self.server.in_flight, "waiting": 0}
        routes = {
            "/health": "",
            "/v1/models": {"data": [{"id": name} for name in self.server.models]},
            "/metrics": "".join(f'vllm:num_requests_{name}{{engine="0"}} {n}.0\n' for name, n in gauges.items()),
        }
        self.send(200, routes[self.path])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("logprobs"):
            return self.send(200, self.logprobs(body["model"]))
        if problem := self.problem_with_media(body):
            return self.send(400, {"error": {"message": problem}})
        with self.server.counting:
            is_full = self.server.in_flight >= SCRIPT.get("takes_at_once", 1000)
            self.server.in_flight += not is_full
            self.server.asked += not is_full
            number, in_flight = self.server.asked, self.server.in_flight
        note("refusal" if is_full else "request", body=body, in_flight=in_flight)
        if is_full:
            return self.send(503, {"error": {"message": "The queue is full."}})
        if number > SCRIPT.get("dies_after", number):
            print("(EngineCore pid=7) RuntimeError: CUDA error: an illegal memory access was encountered")
            os._exit(1)
        time.sleep(SCRIPT.get("seconds", 0))
        while (
            SCRIPT.get("waits_for_servers", 0) > len(earlier_starts())
            or not Path(SCRIPT.get("waits_for_file", "/")).exists()
        ):
            time.sleep(0.02)
        with self.server.counting:
            self.server.in_flight -= 1
        is_judging = "Reference answer" in str(body["messages"])
        text = "{'pred': 'yes', 'score': 5}" if is_judging else SCRIPT.get("says", "A")
        choice = {"message": {"content": text}, "finish_reason": SCRIPT.get("finish", "stop")}
        ids = SCRIPT.get("prompt_ids") if body.get("return_token_ids") else None
        return self.send(200, {"model": body["model"], "choices": [choice], "prompt_token_ids": ids})

    def problem_with_media(self, body):
        """The refusals are those of vLLM 0.36.0."""
        settings = body.keys() & {"media_io_kwargs", "mm_processor_kwargs"}
        if settings and VERSION >= "0.31" and "--trust-request-mm-kwargs" not in sys.argv:
            return f"Per-request {settings.pop()} are disabled by default"
        videos = [part["video_url"]["url"] for part in body["messages"][-1]["content"] if "video_url" in part]
        if videos and not SCRIPT.get("takes_video", True):
            return "At most 0 video(s) may be provided in one prompt."
        if videos and SCRIPT.get("heeds_times", True):
            wanted = body["media_io_kwargs"]["video"]
            frames = videos[0].split(",")[1:]
            kept = frames if wanted.get("num_frames") == -1 and not SCRIPT.get("cuts_video") else frames[:32]
            if len(kept) != len(wanted["frames_indices"]):
                return f"frames_indices length must match number of frames sent ({len(kept)})"
        return None

    def logprobs(self, model):
        """An adapter changes them if it has weights above zero, and for a layer that is not passed over."""
        weights = (Path(self.server.models[model]) / "adapter_model.safetensors").read_bytes()
        end = 8 + int.from_bytes(weights[:8], "little")
        layers = [name for name in json.loads(weights[8:end]) if SCRIPT.get("passes_over", "?") not in name]
        is_applied = bool(layers) and any(byte & 0x7F for byte in weights[end:])
        return {"choices": [{"logprobs": {"content": [{"top_logprobs": [{"logprob": -1.0 - is_applied}]}]}}]}

    def send(self, status, body):
        if self.headers["Authorization"] != f"Bearer {os.environ['VLLM_API_KEY']}":
            status, body = 401, ""
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def serve():
    parser = argparse.ArgumentParser()
    for name in ("command", "folder", "--host", "--port", "--served-model-name", "--middleware", "--chat-template"):
        parser.add_argument(name)
    parser.add_argument("--lora-modules", nargs="+", default=[])
    given, _ = parser.parse_known_args()
    module, _, name = given.middleware.rpartition(".")
    getattr(importlib.import_module(module), name)

    # Like an engine that is stuck on a GPU, it takes no notice of SIGTERM.
    engine = subprocess.Popen(["sleep", "120"], preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN))
    earlier = earlier_starts()
    note(
        "start",
        arguments=sys.argv[1:],
        environment={name: value for name, value in os.environ.items() if name.startswith(NOTED)},
        engine=engine.pid,
        beside=[start["pid"] for start in earlier if is_alive(start["engine"])],
        template=Path(given.chat_template).read_text() if given.chat_template else None,
        files={path.name: str(path.resolve().parent) for path in Path(given.folder).iterdir()},
    )
    if SCRIPT.get("writes_to"):
        Path(SCRIPT["writes_to"]).write_text("newer weights")
    if SCRIPT.get("fails_with") and len(earlier) < SCRIPT.get("failures", 1000):
        sys.exit(SCRIPT["fails_with"].replace("KEY", os.environ["VLLM_API_KEY"]))
    time.sleep(SCRIPT.get("loads_for", 0))
    with Server((given.host, int(given.port)), Handler) as server:
        server.models = {given.served_model_name: None} | dict(one.split("=") for one in given.lora_modules)
        server.serve_forever()


if sys.argv[1:] == ["--version"]:
    note("version")
    print(f"INFO 12-01 10:00:00 [__init__.py:216] Detected platform 1.0.\n{VERSION}")
else:
    serve()
