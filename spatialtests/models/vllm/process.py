"""One `vllm serve` process, as any worker of the run sees it."""

import fcntl
import json
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError

from pydantic import BaseModel

from spatialtests.core.errors import describe
from spatialtests.core.printable import HIDDEN, shortened
from spatialtests.core.records import Request
from spatialtests.models.server.arguments import ServerArguments
from spatialtests.models.server.messages import as_messages
from spatialtests.models.server.uploads import Uploads
from spatialtests.models.vllm import key_check, supervisor
from spatialtests.models.vllm.supervisor import EXIT_STATUS, POLL_SECONDS, STOP, USERS, try_lock

_HOST = "127.0.0.1"

_RUNNING, _LOG = "running", "log"
"""Files in the server's folder. The supervisor holds a lock on the first for as long as it lives."""

_MIDDLEWARE = "spatialtests_key_check"

_END_SECONDS = 60

_EXCEPTION = re.compile(r"^(?:ERROR +)?[\w.]*(?:Error|Exception): \S|^[\w :]*\berror[:,] ")
"""A line that states a failure. vLLM's warnings quote exceptions that it has got over."""

_PREFIX = re.compile(r"\x1b\[[0-9;]*m|\(\w+ pid=\d+\) ?|(?<=ERROR) [\d-]+ [\d:]+ \[[\w./]+:\d+\]")

_FIRST_ERRORS, _LAST_LINES, _LINE_LENGTH = 2, 6, 130


class ServerProcess(BaseModel):
    """Where a server listens, and the folder through which it is watched and stopped."""

    folder: Path
    port: int
    key: str

    @classmethod
    def reserve(cls, parent: Path) -> "ServerProcess":
        """A server that is yet to start, with a private folder, a free port and a new key."""
        with socket.create_server((_HOST, 0)) as probe:
            port = probe.getsockname()[1]
        folder = Path(tempfile.mkdtemp(prefix="vllm-", dir=parent))
        return cls(folder=folder, port=port, key=secrets.token_hex(24))

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Start it under a supervisor. The caller must have joined it, or it ends at once."""
        modules = self.folder / "modules"
        modules.mkdir()
        shutil.copyfile(key_check.__file__, modules / f"{_MIDDLEWARE}.py")
        access = ["--host", _HOST, "--port", str(self.port), "--middleware", f"{_MIDDLEWARE}.RequireKey"]
        with (self.folder / _RUNNING).open("a") as running, (self.folder / _LOG).open("ab") as log:
            fcntl.flock(running, fcntl.LOCK_EX)
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__, self.folder, *command, *access],
                # Unlike a command line, the environment is hidden from other users.
                env={**environment, "VLLM_API_KEY": self.key, "PYTHONPATH": str(modules)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[running.fileno()],
                start_new_session=True,  # It has to outlive a kill of pytest's process group.
            )
        threading.Thread(target=process.wait, name="spatialtests-vllm", daemon=True).start()

    # Its users

    def join(self) -> IO[str] | None:
        """A file that keeps the server up until it is closed. None if the server is ending."""
        users = (self.folder / USERS).open("a+")
        if try_lock(users, fcntl.LOCK_SH):
            return users
        users.close()
        return None

    def leave(self, joined: IO[str]) -> None:
        """Stop using it. The last user waits for its end, since another model may need the memory."""
        joined.close()
        with suppress(FileNotFoundError), (self.folder / USERS).open() as users:
            is_last = try_lock(users, fcntl.LOCK_EX) or not try_lock(users, fcntl.LOCK_SH)
            if is_last:
                self.stop()

    def stop(self) -> None:
        """End it, whoever uses it, and wait for that."""
        with suppress(OSError):
            (self.folder / STOP).touch()
        limit = time.monotonic() + _END_SECONDS
        while self._has_a_supervisor and time.monotonic() < limit:
            time.sleep(POLL_SECONDS)

    # Its state

    @property
    def _has_a_supervisor(self) -> bool:
        with suppress(FileNotFoundError), (self.folder / _RUNNING).open() as running:
            return not try_lock(running, fcntl.LOCK_SH)
        return False

    @property
    def is_running(self) -> bool:
        return self._has_a_supervisor and not any((self.folder / name).exists() for name in (STOP, EXIT_STATUS))

    @property
    def has_crashed(self) -> bool:
        return (self.folder / EXIT_STATUS).exists()

    @property
    def how_it_ended(self) -> str:
        with suppress(OSError, ValueError):
            status = int((self.folder / EXIT_STATUS).read_text())
            return f"was killed by signal {-status}" if status < 0 else f"exited with code {status}"
        return "was stopped"

    @property
    def log(self) -> str:
        with suppress(OSError):
            return (self.folder / _LOG).read_text(errors="replace").replace(self.key, HIDDEN)
        return ""

    def with_log(self, problem: str) -> str:
        """The problem, the telling lines of the log, and the name of a copy that outlasts the run."""
        log = self.log
        lines = [line for line in (_PREFIX.sub("", line).strip() for line in log.splitlines()) if line]
        if not lines:
            return f"{problem} Its log is empty."
        # The cause is in the engine's traceback, far above that of the front end, which ends the log.
        errors = list(dict.fromkeys(filter(_EXCEPTION.search, lines[:-_LAST_LINES])))[:_FIRST_ERRORS]
        shown = [shortened(line, 250) for line in errors] + ["..."] * (len(lines) > _LAST_LINES)
        shown += (shortened(line, 250 if _EXCEPTION.search(line) else _LINE_LENGTH) for line in lines[-_LAST_LINES:])
        whole = ""
        with suppress(OSError), tempfile.NamedTemporaryFile("w", prefix="vllm-", suffix=".log", delete=False) as copy:
            copy.write(log)
            whole = f", which is kept in {copy.name}"
        return "\n  ".join([f"{problem} From its log{whole}:", *shown])

    # Its routes

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.port}"

    def fetch(self, route: str, body: Mapping[str, Any] | None = None, *, timeout: float = 5) -> str:
        """The text at a route. Raises OSError unless the server answers with success."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + route, json.dumps(body).encode() if body else None, headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout) as answer:
                return str(answer.read().decode(errors="replace"))
        except HTTPException as cause:
            raise OSError(repr(cause)) from cause

    def ask(self, request: Request, fields: Mapping[str, Any], *, timeout: float) -> str:
        """The response to a question that tests the server. It is not tried again."""
        messages = as_messages(
            request, Uploads(ServerArguments.checked({"base_url": self.url})).of(request), as_video=True
        )
        body = {"messages": messages, "max_tokens": request.max_new_tokens, "temperature": 0, **fields}
        return self.fetch("/v1/chat/completions", body, timeout=timeout)


def said_in(failure: Exception) -> str:
    """What a server said of a request that failed, or else what went wrong."""
    return failure.read(400).decode(errors="replace") if isinstance(failure, HTTPError) else describe(failure)
