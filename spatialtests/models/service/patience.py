"""When to ask a server again, and when to give up."""

import random
import threading
import time
from contextlib import suppress
from pathlib import Path

from spatialtests.files import write_atomically
from spatialtests.models.service.responses import TryAgain
from spatialtests.records import NoReply

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0


class Pace:
    """What all requests know of the server. Through a file, a pause holds for the run's other workers too."""

    def __init__(self, shared: Path | None) -> None:
        self.last_reply = 0.0
        self._shared, self._paused_until = shared, 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._resumes_at(), time.time() + seconds)
        if self._shared:
            with suppress(OSError):
                write_atomically(self._shared, [repr(self._paused_until)])

    def wait(self, halted: threading.Event) -> None:
        while (left := self._resumes_at() - time.time()) > 0 and not halted.wait(left):
            pass

    def _resumes_at(self) -> float:
        with suppress(OSError, ValueError):
            if self._shared:
                return max(self._paused_until, float(self._shared.read_text()))
        return self._paused_until


class Patience:
    """One request's retries. The deadline runs from its first failure."""

    def __init__(self, pace: Pace, deadline: float, halted: threading.Event) -> None:
        self._pace, self._deadline, self._halted = pace, deadline, halted
        self._failing_since: float | None = None
        self._backoff = _FIRST_WAIT

    def wait_out(self, failure: TryAgain) -> NoReply | None:
        """Sleep until the next try is due, or say why there is none."""
        now = time.monotonic()
        since = self._failing_since = self._failing_since or now
        if failure.rate_limited:
            since = max(since, self._pace.last_reply)  # While others get through, this is a queue and no outage.
        left = since + self._deadline - now
        if (failure.wait or 0) >= left:
            asked = f" It asks for a wait of {failure.wait:.0f} s." if failure.wait else ""
            reason = f"{failure.reason}\nGave up at the deadline of {self._deadline:g} s (--model-arg deadline).{asked}"
            return NoReply(reason, fatal=self._pace.last_reply < now - self._deadline / 2 or bool(failure.wait))
        wait = max(failure.wait or 0, min(self._backoff * random.uniform(0.75, 1), left))
        self._backoff = min(2 * self._backoff, _LONGEST_WAIT)
        if failure.rate_limited or failure.wait:
            self._pace.pause(failure.wait or wait)
        self._halted.wait(wait)
        return None
