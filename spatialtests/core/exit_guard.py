"""Keeps a model's code from ending the process with an exit code of its own.

Where pytest is the program, a parent process waits for it and exits with the verdict. Inside another program, which
must not be forked, `os._exit` is replaced while the gates run.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from spatialtests.core.errors import ExitCode

_ENDED_EARLY = (
    "\nERROR: the process was ended before the run had a verdict, with the exit code {}. If the model's code calls "
    "os._exit, have it raise instead. Replies that were cached are kept.\n"
)

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)

_SAME_KEYSTROKE_SECONDS = 0.5

_to_parent: tuple[int, int] | None = None
"""In the supervised process: its own id, and the pipe on which it tells the parent."""


def supervise() -> None:
    """Fork, and return only in the child. Call before anything has started threads or touched a GPU."""
    global _to_parent
    if _to_parent:
        return
    sys.stdout.flush()
    sys.stderr.flush()
    (listening, telling), (watching, alive) = os.pipe(), os.pipe()
    if child := os.fork():
        os.close(telling)
        try:
            _wait_for(child, listening)
        finally:
            os._exit(ExitCode.BROKEN)  # Whatever goes wrong, the parent must not go on to run pytest too.
    os.close(listening)
    os.close(alive)
    _to_parent = os.getpid(), telling
    threading.Thread(target=_die_with_the_parent, args=(watching,), name="spatialtests-parent", daemon=True).start()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _Interrupts())


def tell_parent(**facts: object) -> None:
    """Report `running`, the `exit_code`, the `temporary` folder or the `updated` folders. Later facts win."""
    if _to_parent and _to_parent[0] == os.getpid():
        with suppress(OSError):
            os.write(_to_parent[1], f"{json.dumps(facts, default=str)}\n".encode())


@contextmanager
def guarding_exit() -> Iterator[None]:
    """While it lasts, `os._exit` in this process gives the exit code of a broken run."""
    real, guarded = os._exit, os.getpid()

    def as_broken(status: int) -> NoReturn:
        if os.getpid() != guarded or status == ExitCode.BROKEN:  # The first is how multiprocessing ends its children.
            real(status)
        with suppress(OSError):
            os.write(2, _ENDED_EARLY.format(status).encode())
        real(ExitCode.BROKEN)

    if not _to_parent:
        os._exit = as_broken
    try:
        yield
    finally:
        os._exit = real


class _Interrupts:
    """A SIGINT handler that counts Ctrl-C once, though both the terminal and the parent send it."""

    def __init__(self) -> None:
        self._last = -_SAME_KEYSTROKE_SECONDS

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if time.monotonic() - self._last >= _SAME_KEYSTROKE_SECONDS:
            self._last = time.monotonic()
            raise KeyboardInterrupt


def _die_with_the_parent(watching: int) -> None:
    """The pipe closes when the parent is killed. Whoever killed it meant the run."""
    with suppress(OSError):
        os.read(watching, 1)
        os.kill(os.getpid(), signal.SIGKILL)


def _wait_for(child: int, listening: int) -> NoReturn:
    for number in _PASSED_ON:
        signal.signal(number, lambda number, _: _pass_on(number, child))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number in _PASSED_ON:
        signal.signal(number, signal.SIG_DFL)
    told = _told(listening)
    if told.get("running"):
        _clean_up(told)
        if code >= 0 and code != ExitCode.BROKEN:
            os.write(2, _ENDED_EARLY.format(code).encode())
            code = ExitCode.BROKEN
    code = told.get("exit_code", code)
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _pass_on(number: int, child: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(child, number)


def _told(listening: int) -> dict[str, Any]:
    os.set_blocking(listening, False)  # A process that the model started may still hold the other end.
    with open(listening, "rb") as pipe:
        return {name: fact for line in (pipe.read() or b"").splitlines() for name, fact in json.loads(line).items()}


def _clean_up(told: dict[str, Any]) -> None:
    """Clean up as the run would have done, had it not been cut off."""
    import shutil

    from spatialtests.core.transaction import recover

    for folder in told.get("updated", ()):
        with suppress(OSError):
            recover(Path(folder))
    if temporary := told.get("temporary"):
        shutil.rmtree(temporary, ignore_errors=True)
