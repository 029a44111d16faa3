"""Adapts the number of requests in flight to what a vLLM server takes on."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_AT_FIRST = 32

_SHORT_QUEUE = 8

_GAUGE = re.compile(r"^vllm:num_requests_(running|waiting)(?:\{.*\})? ([0-9.]+)$", re.MULTILINE)


class ConcurrencyLimit:
    """A limit on the requests in flight. It keeps the server busy and its queue short, so that none times out there."""

    def __init__(self, most: int) -> None:
        self._most, self.limit = most, min(_AT_FIRST, most)
        self._in_flight, self._has_a_queue = 0, False
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < self.limit)
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def note_reply(self) -> None:
        if not self._has_a_queue:
            self._set(self.limit + 1)

    def note_overload(self) -> None:
        """Call with the slot of the request that was turned away, or that timed out."""
        self._set(min(self.limit, self._in_flight) // 2)

    def note_metrics(self, metrics: str) -> None:
        """Follow the gauges at /metrics. Long replies come too seldom to go by."""
        gauges = _GAUGE.findall(metrics)
        running, waiting = (sum(int(float(n)) for name, n in gauges if name == kind) for kind in ("running", "waiting"))
        self._has_a_queue = waiting > max(running, _SHORT_QUEUE)
        if self._has_a_queue:
            self._set(min(self.limit, running + max(running, _SHORT_QUEUE)))
        elif not waiting:
            self._set(max(self.limit, 2 * running))

    def _set(self, limit: int) -> None:
        with self._changed:
            self.limit = max(1, min(limit, self._most))
            self._changed.notify_all()
