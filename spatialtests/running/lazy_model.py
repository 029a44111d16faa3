"""Holds at most one loaded model, and none until a reply is needed."""

import gc
import sys
import traceback
from collections.abc import Mapping
from typing import Any, Protocol

from spatialtests.errors import ModelError, SpatialTestsError, describe
from spatialtests.models import Loadable, Model
from spatialtests.printable import scrubbed
from spatialtests.running.lanes import Lanes

MAX_ATTEMPTS = 3
WORKERS_DIED = f"{MAX_ATTEMPTS} workers in turn died on the unit of work that holds this sample."


class Host(Protocol):
    """Where a model runs: in this process, or on a cluster."""

    source: Loadable

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model: ...

    def lanes(self, arguments: Mapping[str, Any]) -> Lanes | None:
        """For one that takes several calls at once."""

    def unload(self) -> None: ...


class LazyModel:
    def __init__(self, source: Loadable) -> None:
        self.source = source
        self._loaded: tuple[Mapping[str, Any], Model] | None = None

    def with_arguments(self, arguments: Mapping[str, Any]) -> Model:
        if self._loaded is None or self._loaded[0] != arguments:
            self.unload()  # Two variants of a large model may not fit at once.
            try:
                self._loaded = arguments, self.source.load(arguments)
            except (Exception, SystemExit) as cause:
                raise ModelError(f"cannot load {self.source.spec}: {explain(cause, arguments)}") from cause
        return self._loaded[1]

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
