"""Asks a `vllm serve` that the run has started."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from spatialtests.core.geometry import Size
from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.client import ChatClient
from spatialtests.models.server.responses import Meaning, TryAgain, completion
from spatialtests.models.vllm.chat_format import ChatFormat
from spatialtests.models.vllm.concurrency import ConcurrencyLimit
from spatialtests.models.vllm.image_size import Resizing
from spatialtests.models.vllm.launch import CheckpointLaunch
from spatialtests.models.vllm.process import ServerProcess

_METRICS_SECONDS = 0.5

_SHARED_SETTINGS = {"system_prompt", "chat_template_kwargs", "concurrency", "timeout", "deadline"}


class VllmClient(ChatClient):
    """A chat client that adapts its concurrency, and gives up as soon as its server has gone."""

    is_direct = True

    def __init__(
        self,
        server: ServerProcess,
        launch: CheckpointLaunch,
        chat: ChatFormat,
        *,
        shared_folder: Path,
        crash_of: Callable[[ServerProcess], str],
        cache_salt: str | None = None,
    ) -> None:
        self.server, self._chat, self._crash_of = server, chat, crash_of
        self._resizing = Resizing.of(launch.files, launch.arguments.for_processor)
        self._limit, self._reporting = ConcurrencyLimit(launch.arguments.concurrency), threading.Lock()
        fields: dict[str, Any] = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
        if chat.end_of_turn is not None:
            fields["stop_token_ids"] = [chat.end_of_turn]
        if self._resizing:
            fields["return_token_ids"] = True
        if cache_salt:
            fields["cache_salt"] = cache_salt
        arguments = ServerArguments(
            base_url=f"{server.url}/v1",
            api_key=SecretStr(server.key),
            extra_body=fields,
            **launch.arguments.model_dump(include=_SHARED_SETTINGS),
        )
        super().__init__(launch.served_name, arguments, shared_folder)

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        done = threading.Event()
        threading.Thread(target=self._follow_metrics, args=(done,), name="spatialtests-metrics", daemon=True).start()
        try:
            return super().generate(requests)
        finally:
            done.set()

    def _follow_metrics(self, done: threading.Event) -> None:
        while not done.wait(_METRICS_SECONDS):
            with suppress(OSError):
                self._limit.note_metrics(self.server.fetch("/metrics"))

    def _content(self, request: Request) -> tuple[Any, Size | None]:
        if request.images:
            clean = self._chat.without_placeholder
            parts = [clean(part) if isinstance(part, str) else part for part in request.interleaved]
            request = replace(request, prompt=clean(request.prompt), interleaved=parts)
        return super()._content(request)

    def _send(self, request: Request, content: Any, fields: dict[str, Any]) -> Meaning:
        with self._limit.slot():
            meaning = super()._send(request, content, fields)
            if isinstance(meaning, Reply):
                self._limit.note_reply()
                return meaning
            if isinstance(meaning, TryAgain) and meaning.overloaded:
                self._limit.note_overload()
        if self.server.is_running:
            return meaning
        with self._reporting:
            return NoReply(self._crash_of(self.server), fatal=True)

    def _reply_in(self, request: Request, body: Any) -> Reply | NoReply | None:
        may_think = self._chat.prompt_end is None and bool(request.thinking_budget)
        reply = completion(body, cap=request.max_new_tokens, may_think=may_think)
        if not isinstance(reply, Reply):
            return reply
        sizes = [Size(*image.size) for image in request.images]
        size = self._resizing.size_seen(sizes, body.get("prompt_token_ids")) if self._resizing else None
        return replace(reply, text=self._chat.reply_text(reply.text), input_size=size)

    def _size_seen(self, request: Request, size: Size | None, reply: Reply) -> tuple[int, int] | None:
        return reply.input_size
