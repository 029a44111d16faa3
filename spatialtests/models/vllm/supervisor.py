"""A program that runs a server until no process uses it, and then ends its whole process group.

Usage: `supervisor.py FOLDER COMMAND...`. Each user holds a shared lock on a file in the folder. The kernel drops that
lock however the user dies, so the server is stopped after a SIGKILL too. It imports only the standard library.
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

USERS, STOP, EXIT_STATUS = "users", "stop", "exit-status"
"""Files in the folder. STOP ends the server although it has users. EXIT_STATUS is written if it ended unasked."""

POLL_SECONDS = 0.05

_GRACE_SECONDS = 5

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def try_lock(file: IO[Any], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def supervise(folder: Path, command: list[str]) -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda number, _: signals.append(number))
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # So that the server's orphans can be waited for.
    with (folder / USERS).open() as users:
        server = subprocess.Popen(
            command, process_group=0, preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        )
        try:
            # Once it has the lock it keeps it, so that nobody joins a server that is ending.
            while not (signals or (folder / STOP).exists() or try_lock(users, fcntl.LOCK_EX)):
                if server.poll() is not None:
                    (folder / EXIT_STATUS).write_text(str(server.returncode))
                    break
                time.sleep(POLL_SECONDS)
        finally:
            _end_group(server)


def _end_group(server: "subprocess.Popen[bytes]") -> None:
    """Return once every process of the server has gone, and with it its GPU memory."""
    with suppress(ProcessLookupError, PermissionError):  # The second is macOS's answer for zombies.
        os.killpg(server.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE_SECONDS)
        os.killpg(server.pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-server.pid, 0)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


if __name__ == "__main__":
    supervise(Path(sys.argv[1]), sys.argv[2:])
