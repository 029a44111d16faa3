"""Holds at most one loaded model, and none until a reply is needed."""

import gc
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from spatialtests.errors import ModelError, SpatialTestsError, describe
from spatialtests.models import Loadable, Model
from spatialtests.printable import scrubbed
from spatialtests.records import Request
from spatialtests.running.lanes import Lanes
from spatialtests.watchdog import Watchdog

MAX_ATTEMPTS = 3
WORKERS_DIED = f"{MAX_ATTEMPTS} workers in turn died on the unit of work that holds this sample."


class Host(Protocol):
    """Where a model runs: in this process, or on a cluster."""

    source: Loadable

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model: ...

    def lanes(self, arguments: Mapping[str, Any]) -> Lanes | None:
        """For one that takes several calls at once."""

    def unload(self) -> None: ...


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
    def __init__(self, source: Loadable, watchdog: Watchdog | None = None) -> None:
        self.source, self._watchdog = source, watchdog
        self._loaded: tuple[Mapping[str, Any], Model] | None = None

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        if self._loaded is None or self._loaded[0] != arguments:
            self.unload()  # Two variants of a large model may not fit at once.
            try:
                self._loaded = arguments, self._load(arguments)
            except (Exception, SystemExit) as cause:
                raise ModelError(f"cannot load {self.source.spec}: {explain(cause, arguments)}") from cause
        return self._loaded[1]

    def _load(self, arguments: Mapping[str, Any]) -> Model:
        if self._watchdog is None:
            return self.source.load(arguments)
        with self._watchdog.watching("loading it"):
            return _Watched(self.source.load(arguments), self._watchdog, self.source.spec)

    def lanes(self, arguments: Mapping[str, Any]) -> None:
        return None

    def unload(self) -> None:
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
