"""Asks a `vllm serve` that the run has started."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from spatialtests.core.geometry import Size
from spatialtests.core.records import NoReply, Receipt, Reply, Request
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.client import ChatClient, Halt
from spatialtests.models.server.messages import as_messages
from spatialtests.models.server.responses import Meaning, TryAgain, completion
from spatialtests.models.server.uploads import Upload, Uploads
from spatialtests.models.vllm import video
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
    most_as_png_frames = 150_000_000
    """No network lies between, so all but the largest clips keep every pixel."""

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
        self.server, self._launch, self._chat, self._crash_of = server, launch, chat, crash_of
        self._takes_video: bool | None = None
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
        if self._takes_video is None and any(request.clips for request in requests):
            self._takes_video = self._launch.may_take_video and video.takes_video(
                self.server, self._name, timeout=self._arguments.timeout
            )
        done = threading.Event()
        threading.Thread(target=self._follow_metrics, args=(done,), name="spatialtests-metrics", daemon=True).start()
        try:
            return super().generate(requests)
        finally:
            done.set()

    def _ask(self, request: Request, uploads: Uploads, halt: Halt) -> Reply | NoReply:
        if self._goes_as_video(request) and len(request.clips) > 1:
            return NoReply(f"vLLM takes the times of only one video in a request. For several, {video.AS_IMAGES}.")
        return super()._ask(request, uploads, halt)

    def _follow_metrics(self, done: threading.Event) -> None:
        while not done.wait(_METRICS_SECONDS):
            with suppress(OSError):
                self._limit.note_metrics(self.server.fetch("/metrics"))

    def _content(self, request: Request, uploads: Sequence[Upload]) -> Any:
        if request.images:
            clean = self._chat.without_placeholder
            parts = [clean(part) if isinstance(part, str) else part for part in request.interleaved]
            request = replace(request, prompt=clean(request.prompt), interleaved=parts)
        return as_messages(request, uploads, self._arguments.system_prompt, as_video=self._goes_as_video(request))

    def _fields(self, request: Request, refused: frozenset[str]) -> dict[str, Any]:
        fields = super()._fields(request, refused)
        if self._goes_as_video(request):
            return fields | video.fields_for(request.clips[0])
        untiled = self._launch.without_tiling if request.clips else {}
        return fields | ({"mm_processor_kwargs": untiled} if untiled else {})

    def _goes_as_video(self, request: Request) -> bool:
        return bool(request.clips and self._takes_video)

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
        receipt = replace(reply.receipt or Receipt(), as_video=self._takes_video if request.clips else None)
        return replace(reply, text=self._chat.reply_text(reply.text), input_size=size, receipt=receipt)

    def _size_seen(self, request: Request, uploads: Sequence[Upload], reply: Reply) -> tuple[int, int] | None:
        return reply.input_size
