"""A checkpoint that is loaded in vLLM."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from spatialtests.core.records import NoReply, Reply, Request
from spatialtests.models.backend import InferencePath
from spatialtests.models.model import ask
from spatialtests.models.vllm.chat_format import ChatFormat
from spatialtests.models.vllm.client import VllmClient
from spatialtests.models.vllm.launch import CheckpointLaunch
from spatialtests.models.vllm.process import ServerProcess
from spatialtests.models.vllm.sharing import SharedServer


class VllmModel:
    """Keeps a server up until `release_server`, and asks it."""

    shares_images = True

    def __init__(self, launch: CheckpointLaunch, run_folder: Path) -> None:
        self._launch, self._run_folder = launch, run_folder
        self._chat = ChatFormat.of(launch.files, launch.arguments)
        self._shared = SharedServer(launch, run_folder)
        with self._shared.in_use() as server:
            self._client = self._client_for(server, launch)

    def generate(self, requests: Sequence[Request]) -> list[Reply | NoReply]:
        with self._shared.in_use() as server:
            if server != self._client.server:  # Another worker needed the GPUs for other settings meanwhile.
                self._client = self._client_for(server, self._launch)
            return self._client.generate(requests)

    def release_server(self) -> None:
        self._shared.release()

    def inference_paths(self) -> dict[str, InferencePath]:
        most = self._launch.arguments.concurrency
        return {
            "plain": partial(self._ask_afresh, concurrency=1),
            "batched": partial(self._ask_afresh, concurrency=most),
        }

    def _ask_afresh(self, requests: Sequence[Request], *, concurrency: int) -> list[Reply]:
        """Ask under a new salt, so that vLLM reuses no prefix that it computed for an earlier call."""
        arguments = self._launch.arguments.model_copy(update={"concurrency": concurrency})
        with self._shared.in_use() as server:
            client = self._client_for(server, replace(self._launch, arguments=arguments), salt=secrets.token_hex(16))
            return ask(client, requests)

    def _client_for(self, server: ServerProcess, launch: CheckpointLaunch, salt: str | None = None) -> VllmClient:
        return VllmClient(
            server, launch, self._chat, shared_folder=self._run_folder, crash_of=self._shared.crash_of, cache_salt=salt
        )
