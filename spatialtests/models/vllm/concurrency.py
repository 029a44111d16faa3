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
        self._most = self._doubles_until = most
        self._limit = float(min(_AT_FIRST, most))
        self._in_flight, self._has_a_queue = 0, False
        self._changed = threading.Condition()

    @property
    def limit(self) -> int:
        return int(self._limit)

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
        """As in TCP, the limit doubles with each round of replies, or grows by one once the server was overloaded."""
        with self._changed:
            if not self._has_a_queue:
                self._set(self._limit + (1 if self._limit < self._doubles_until else 1 / self._limit))

    def note_overload(self) -> None:
        """Call within the slot of the request that was turned away, or that timed out."""
        with self._changed:
            self._doubles_until = max(self._in_flight // 2, 1)
            self._set(min(self._limit, self._doubles_until))

    def note_metrics(self, metrics: str) -> None:
        """Follow the gauges at /metrics. Long replies come too seldom to go by."""
        gauges = _GAUGE.findall(metrics)
        running, waiting = (sum(int(float(n)) for name, n in gauges if name == kind) for kind in ("running", "waiting"))
        with self._changed:
            self._has_a_queue = waiting > max(running, _SHORT_QUEUE)
            if self._has_a_queue:
                self._set(min(self._limit, running + max(running, _SHORT_QUEUE)))
            elif not waiting:
                self._set(max(self._limit, min(2 * running, self._doubles_until)))

    def _set(self, limit: float) -> None:
        self._limit = min(limit, self._most)
        self._changed.notify_all()
