"""When to ask a server again, and when to give up."""

import random
import threading
import time
from contextlib import suppress
from pathlib import Path

from spatialtests.core.records import NoReply
from spatialtests.core.run_dir import RunDir, SharedValues
from spatialtests.models.server.responses import TryAgain

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0


class _SharedTime:
    """A time that only moves forward. With `shared`, the run's other workers see it too."""

    def __init__(self, shared: SharedValues[float] | None = None, server: str = "") -> None:
        self._shared, self._server, self._time = shared, server, 0.0

    def get(self) -> float:
        with suppress(OSError, ValueError):
            if self._shared:
                return max(self._time, self._shared.get(self._server) or 0)
        return self._time

    def advance(self, to: float) -> None:
        self._time = max(self.get(), to)
        if self._shared:
            with suppress(OSError):
                self._shared.put(self._time, self._server)


class ServerState:
    """What all requests know of the server: when it last replied, and until when it wants to be left alone."""

    def __init__(self, shared_folder: Path | None, server: str) -> None:
        self._run_dir = run_dir = RunDir(shared_folder) if shared_folder else None
        self.paused_until = _SharedTime(run_dir.paused_until if run_dir else None, server)
        self.last_reply = _SharedTime(run_dir.last_reply if run_dir else None, server)
        self.last_given_up = _SharedTime()

    def note_reply(self) -> None:
        self.last_reply.advance(time.time())
        if self._run_dir:
            self._run_dir.retrying.clear()

    def note_failure(self, reason: str) -> None:
        """Show the reason on the progress line, until a request gets its reply."""
        if self._run_dir:
            with suppress(OSError):
                self._run_dir.retrying.put(reason)

    def wait(self, halted: threading.Event) -> None:
        while (left := self.paused_until.get() - time.time()) > 0 and not halted.wait(left):
            pass


class Retries:
    """One request's retries. None starts after the deadline, which runs from its first failure."""

    def __init__(self, state: ServerState, deadline: float, halted: threading.Event) -> None:
        self._state, self._deadline, self._halted = state, deadline, halted
        self._began, self._backoff = time.time(), _FIRST_WAIT
        self._failing_since: float | None = None

    def wait_out(self, failure: TryAgain) -> NoReply | None:
        """Sleep until the next try is due, or say why there is none."""
        now = time.time()
        since = self._failing_since = self._failing_since or now
        if failure.rate_limited:
            since = max(since, self._state.last_reply.get())  # While others get through, this is a queue.
        left = since + self._deadline - now
        if (failure.wait or 0) >= left:
            return self._give_up(failure)
        wait = max(failure.wait or 0, min(self._backoff * random.uniform(0.75, 1), left))
        self._backoff = min(2 * self._backoff, _LONGEST_WAIT)
        if failure.rate_limited or failure.wait:
            self._state.paused_until.advance(now + (failure.wait or wait))
        self._halted.wait(wait)
        return None

    def _give_up(self, failure: TryAgain) -> NoReply:
        # One request may be all that a server chokes on. Two in a row, with no reply to any other, are an outage.
        outage = self._state.last_reply.get() < min(self._began, self._state.last_given_up.get())
        self._state.last_given_up.advance(time.time())
        why = f"It asks for a wait of {failure.wait:.0f} s, which would pass" if failure.wait else "Gave up at"
        reason = f"{failure.reason}\n{why} the deadline of {self._deadline:g} s (--model-arg deadline)."
        return NoReply(reason, fatal=outage or failure.rate_limited or bool(failure.wait))
