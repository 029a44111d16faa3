"""`Host`, the protocol for where a model runs, and `LazyModel`, which runs it in this process."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, runtime_checkable

from spatialtests.core.errors import ModelError, SpatialTestsError, describe
from spatialtests.core.printable import scrubbed
from spatialtests.core.records import Request
from spatialtests.models.backend import Backend
from spatialtests.models.model import Model
from spatialtests.running.watchdog import Watchdog

MAX_ATTEMPTS = 3

WORKERS_DIED = f"{MAX_ATTEMPTS} workers in turn died on the unit of work that holds this sample."

Calls = Mapping[str, Callable[[], object]]
"""Calls by name. No name is run twice."""


class CallThreads:
    """The threads that call a host which takes several calls at once."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="spatialtests-call")
        self._begun: dict[str, Future[object]] = {}

    def finish(self, wanted: Calls, *, then: Calls) -> None:
        """Return once the `wanted` are done, which go before any that waits. The others go on afterwards."""
        self._begun = {name: future for name, future in self._begun.items() if not future.cancel()}
        for name, call in {**wanted, **then}.items():
            if name not in self._begun:
                self._begun[name] = self._threads.submit(call)
        for name in wanted:
            self._begun[name].result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class Host(Protocol):
    """Where a model runs: in this process, or on a cluster."""

    backend: Backend

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model: ...

    def call_threads(self, arguments: Mapping[str, Any]) -> CallThreads | None:
        """Its threads, if it takes several calls at once."""

    def unload(self) -> None: ...


@runtime_checkable
class _HoldsAServer(Protocol):
    """A loaded model that keeps a server up."""

    def release_server(self) -> None: ...


class _Watched:
    """The same model, with a time limit on each call."""

    def __init__(self, model: Model, watchdog: Watchdog, spec: str) -> None:
        self._model, self._watchdog, self._spec = model, watchdog, spec

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def generate(self, requests: list[Request]) -> Any:
        with self._watchdog.watching(f"a batch of {self._spec}"):
            replies = self._model.generate(requests)
            return list(replies) if isinstance(replies, Iterator) else replies


class LazyModel:
    """Holds at most one loaded model, and none until a reply is needed."""

    def __init__(self, backend: Backend, watchdog: Watchdog | None = None) -> None:
        self.backend, self._watchdog = backend, watchdog
        self._loaded: tuple[Mapping[str, Any], Model] | None = None

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        if self._loaded is None or self._loaded[0] != arguments:
            # A server may suit the new arguments too, and makes way by itself if it does not.
            former = self._loaded[1] if self._loaded and isinstance(self._loaded[1], _HoldsAServer) else None
            self._forget()  # Two variants of a large model may not fit at once.
            try:
                self._loaded = arguments, self._load(arguments)
            except (Exception, SystemExit) as cause:
                raise ModelError(f"cannot load {self.backend.spec}: {explain(cause, arguments)}") from cause
            finally:
                if former:
                    former.release_server()
        return self._loaded[1]

    def _load(self, arguments: Mapping[str, Any]) -> Model:
        if self._watchdog is None:
            return self.backend.load(arguments)
        with self._watchdog.watching("loading it"):
            return _Watched(self.backend.load(arguments), self._watchdog, self.backend.spec)

    def call_threads(self, arguments: Mapping[str, Any]) -> None:
        return None

    def unload(self) -> None:
        if self._loaded and isinstance(self._loaded[1], _HoldsAServer):
            self._loaded[1].release_server()
        self._forget()

    def _forget(self) -> None:
        if self._loaded:
            self._loaded = None
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()


def explain(error: BaseException, arguments: Mapping[str, Any]) -> str:
    """What a model raised and where, without any secret among its arguments."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, SpatialTestsError) else f" (at {frame.filename}:{frame.lineno})"
    return scrubbed(describe(error), arguments)[:2000] + place
