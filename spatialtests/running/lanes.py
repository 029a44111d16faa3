"""Threads that keep a cluster's actors supplied, also while this process scores a gate."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

Errands = Mapping[str, Callable[[], object]]
"""By name. None is run twice."""


class Lanes:
    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="spatialtests-lane")
        self._begun: dict[str, Future[object]] = {}

    def finish(self, wanted: Errands, *, then: Errands) -> None:
        """Return once the `wanted` are done, which go before any that waits. The others go on afterwards."""
        self._begun = {name: future for name, future in self._begun.items() if not future.cancel()}
        for name, errand in {**wanted, **then}.items():
            if name not in self._begun:
                self._begun[name] = self._threads.submit(errand)
        for name in wanted:
            self._begun[name].result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
