"""Ends a call to a model that does not return."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import ClassVar

from spatialtests.core.errors import ExitCode, HungError
from spatialtests.core.run_dir import RunDir, RunDirError

GRACE_SECONDS = 10

_SIGNAL = signal.SIGVTALRM
"""Not SIGALRM, which pytest-timeout and many models use themselves."""


class _Interrupt(BaseException):
    """Interrupts a model. It is not an Exception, which a model's own retry loop would swallow."""


def overdue(what: str, seconds: int) -> str:
    return f"{what} took more than {seconds} s, and is taken to hang. If it needs longer, raise --model-timeout."


@dataclass(frozen=True)
class Watchdog:
    """A time limit on the calls to a model."""

    seconds: int
    run_dir: RunDir
    stderr: ClassVar[int] = 2
    """The descriptor for its last message. pytest points 2 at a file of its own while a test runs."""

    @contextmanager
    def watching(self, what: str) -> Iterator[None]:
        """Raises HungError when the time is up. If native code does not let it, the process ends."""
        if threading.current_thread() is not threading.main_thread():  # No other can be interrupted.
            yield
            return
        reason, ended, fired = overdue(what, self.seconds), threading.Event(), threading.Event()

        def interrupt(*_: object) -> None:
            if not ended.is_set():
                raise _Interrupt

        former = signal.signal(_SIGNAL, interrupt)
        guard = threading.Thread(target=self._guard, args=(ended, fired, reason), daemon=True)
        guard.start()
        try:
            try:
                yield
            finally:
                ended.set()
        except (_Interrupt, Exception):
            if not fired.is_set():
                raise
        finally:
            guard.join()
            signal.signal(_SIGNAL, former or signal.SIG_DFL)
        if fired.is_set():  # Even if the model caught the interrupt: what it then returned is no reply.
            _bound_the_shutdown()
            raise HungError(reason)

    def _guard(self, ended: threading.Event, fired: threading.Event, reason: str) -> None:
        if ended.wait(min(self.seconds, threading.TIMEOUT_MAX)):
            return
        fired.set()
        signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
        if ended.wait(GRACE_SECONDS):
            return
        with suppress(RunDirError):
            self.run_dir.hung.put(reason)
        with suppress(OSError):
            os.write(self.stderr, f"\nERROR: {reason} Replies that were cached are kept.\n".encode(errors="replace"))
        os._exit(ExitCode.BROKEN)


def _bound_the_shutdown() -> None:
    """Limit how long exiting takes. Python waits for the model's threads, before any ordinary atexit function."""
    exiting = threading.Event()

    def end_in_time() -> None:
        exiting.wait()
        time.sleep(GRACE_SECONDS)
        os._exit(ExitCode.BROKEN)

    threading.Thread(target=end_in_time, daemon=True).start()
    threading._register_atexit(exiting.set)  # type: ignore[attr-defined]
