"""Prepares the next items in the background while the caller works on this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

Ready = TypeVar("Ready")


@contextmanager
def prefetched(ready: Callable[[Item], Ready], items: Iterable[Item], *, threads: int = 1) -> Iterator[Iterator[Ready]]:
    """`map(ready, items)`, with up to an item per thread done beyond the one that the caller has.

    `items` is advanced in the caller's thread.
    """

    def results() -> Iterator[Ready]:
        started: deque[Future[Ready]] = deque()
        for item in items:
            started.append(pool.submit(ready, item))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()

    pool = ThreadPoolExecutor(threads, thread_name_prefix="spatialtests-loader")
    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
