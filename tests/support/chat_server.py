"""A chat server on loopback that answers as a test's script says."""

import json
import threading
import time
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

KEY = "sk-test/0123456789abcdef"


class Response(NamedTuple):
    status: int
    body: object
    """JSON, or text as it is. None drops the connection."""
    headers: dict | None = None
    delay: float = 0


def completion(content="A", finish="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
    return Response(200, {"choices": [choice], "usage": usage, "system_fingerprint": "fp_1"})


def error(status, message="It failed.", headers=None, **details):
    return Response(status, {"error": {"message": message, **details}}, headers)


class Call(NamedTuple):
    path: str
    body: dict
    authorization: str
    time: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"][-1]["text"]


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = []
        self.script = lambda call: completion()
        self.models = [error(404)]
        """Its answers at /models: these in turn, and then the last one for ever."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answers(self, *responses):
        """These in turn, and then the last one for ever."""
        waiting = iter(responses)
        self.script = lambda call: next(waiting, responses[-1])


def _form_in(sent, kind):
    """Each field's values, as bytes."""
    fields = {}
    for part in message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + sent).get_payload():
        fields.setdefault(part.get_param("name", header="content-disposition"), []).append(
            part.get_payload(decode=True)
        )
    return fields


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent, kind = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Content-Type"]
        body = _form_in(sent, kind) if kind.startswith("multipart/") else json.loads(sent)
        call = Call(self.path, body, self.headers["Authorization"], time.time())
        self.server.calls.append(call)
        self._send(self.server.script(call))

    def do_GET(self):
        self._send(self.server.models.pop(0) if len(self.server.models) > 1 else self.server.models[0])

    def _send(self, response):
        time.sleep(response.delay)
        if response.body is None:
            return
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        with suppress(OSError):  # The client may have given up.
            self.send_response(response.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(content), **(response.headers or {})}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
