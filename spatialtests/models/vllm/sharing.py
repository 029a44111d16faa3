"""Keeps one server on each group of GPUs. vLLM takes most of their memory, so workers on the same GPUs share it."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from spatialtests.core.errors import ModelError
from spatialtests.core.run_dir import RunDir, SharedFlags, SharedValues
from spatialtests.models.vllm.launch import CheckpointLaunch
from spatialtests.models.vllm.process import ServerProcess
from spatialtests.models.vllm.supervisor import POLL_SECONDS

_IDLE_SECONDS = 2
"""How long another worker's server must be idle before it is replaced. Replacing it for each unit would take hours."""

_PORT_ATTEMPTS = 3


class _Current(BaseModel):
    """The latest server on some GPUs."""

    launch: str
    server: ServerProcess


class SharedServer:
    """This process's hold on the server of its GPUs, which it starts if no other worker has."""

    def __init__(self, launch: CheckpointLaunch, folder: Path) -> None:
        self._launch, self._run_dir = launch, RunDir(folder)
        self._current = SharedValues(folder, "vllm", _Current)
        self._last_use = SharedValues(folder, "vllm-last-use", tuple[int, float])
        self._failures = SharedValues(folder, "vllm-failure", str)
        self._checked = SharedFlags(folder, "vllm-checked")
        self._held: tuple[ServerProcess, IO[str]] | None = None

    @contextmanager
    def in_use(self) -> Iterator[ServerProcess]:
        """The server, once it is ready. No other worker replaces it while the context lasts."""
        locks, gpus = self._run_dir.locks, self._launch.gpus
        with ExitStack() as using:
            while True:
                with locks.lock(f"choosing the server on {gpus}"):
                    if server := self._joined() or (self._started() if self._has_made_room() else None):
                        using.enter_context(locks.lock(f"using the server on {gpus}", shared=True))
                        break
                self._pause()
            try:
                yield server
            finally:
                self._last_use.put((os.getpid(), time.time()), gpus)

    def release(self) -> None:
        if self._held:
            (server, joined), self._held = self._held, None
            server.leave(joined)

    def crash_of(self, server: ServerProcess) -> str:
        """What to say of a server that has ended while it was in use."""
        problem = f"vLLM {server.how_it_ended} during the run."
        return self._failures.once(lambda: server.with_log(problem), self._failure_key)

    @property
    def _failure_key(self) -> str:
        return f"{self._launch.name} on {self._launch.gpus}"

    def _joined(self) -> ServerProcess | None:
        """The server that is up, if it is the right one."""
        if failure := self._failures.get(self._failure_key):
            raise ModelError(failure)
        current = self._current.get(self._launch.gpus)
        if not (current and current.launch == self._launch.name and self._checked.is_set(str(current.server.folder))):
            return None
        server = current.server
        if server.has_crashed:
            raise ModelError(self.crash_of(server))
        if not (self._held and self._held[0] == server):
            self._hold(server)
        return server if self._held and server.is_running else None

    def _hold(self, server: ServerProcess) -> None:
        self.release()
        joined = server.join()
        self._held = (server, joined) if joined else None

    def _has_made_room(self) -> bool:
        """Stop the server that is on the GPUs, unless another worker is still at work with it."""
        current = self._current.get(self._launch.gpus)
        if current is None:
            return True
        user, since = self._last_use.get(self._launch.gpus) or (0, 0)
        if current.server.is_running and user != os.getpid() and time.time() - since < _IDLE_SECONDS:
            return False
        with self._run_dir.locks.lock(f"using the server on {self._launch.gpus}", wait=False) as is_free:
            if is_free:
                current.server.stop()
            return is_free

    def _started(self, attempt: int = 1) -> ServerProcess:
        server = ServerProcess.reserve(self._run_dir.folder)
        self._hold(server)
        self._current.put(_Current(launch=self._launch.name, server=server), self._launch.gpus)
        try:
            self._launch.start(server)
            self._wait_until_up(server)
            self._launch.check(server)
        except BaseException as error:
            self.release()
            # Any process can take a port between our choice and vLLM's use of it.
            if server.has_crashed and "address already in use" in server.log.lower() and attempt < _PORT_ATTEMPTS:
                return self._started(attempt + 1)
            if isinstance(error, ModelError):
                self._failures.put(str(error), self._failure_key)
            raise
        self._checked.set(str(server.folder))
        return server

    def _wait_until_up(self, server: ServerProcess) -> None:
        seconds = self._launch.arguments.startup_timeout
        limit = time.monotonic() + seconds
        while server.is_running:
            with suppress(OSError):
                server.fetch("/health")
                return
            if time.monotonic() > limit:
                problem = (
                    f"vLLM was not up within {seconds:g} s. If it needs longer, raise --model-arg startup_timeout."
                )
                raise ModelError(server.with_log(problem))
            self._pause()
        raise ModelError(server.with_log(f"vLLM {server.how_it_ended} before it was up."))

    def _pause(self) -> None:
        if self._run_dir.stopped:
            raise ModelError("the run was stopped before vLLM was up.")
        time.sleep(POLL_SECONDS)
