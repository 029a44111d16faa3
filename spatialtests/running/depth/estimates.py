"""Estimated depth maps: made once, kept beside the replies, and shared out among the workers."""

import io
import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from spatialtests.core.depth_maps import DepthMap, Depths, DepthUnit
from spatialtests.core.errors import ModelError, describe
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.core.run_dir import RunDir
from spatialtests.core.store import Store
from spatialtests.running.depth.checkpoint import DepthCheckpoint
from spatialtests.running.device_faults import DeviceFaults
from spatialtests.running.watchdog import Watchdog

if TYPE_CHECKING:
    from spatialtests.running.depth.estimator import Estimator

FORMAT = 1

ESTIMATOR_VERSION = 1
"""Part of each map's identity. Raise it when the same weights would give other values."""


class Estimates:
    """One depth model's maps. The model is loaded only for a map that the cache lacks."""

    def __init__(
        self,
        checkpoint: DepthCheckpoint,
        *,
        device: str,
        cache: Path,
        run_dir: RunDir,
        timeout: int = DEFAULT_MODEL_TIMEOUT,
    ) -> None:
        self.checkpoint, self._device, self._run_dir = checkpoint, device, run_dir
        self._store = Store(cache, "depth", ".npz")
        self._photos: dict[str, LazyImage] = {}
        self._estimator: Estimator | None = None
        self._watchdog, self._faults = Watchdog(timeout, run_dir), DeviceFaults(run_dir, {})
        self._repair_lock = threading.Lock()

    def map_of(self, photo: LazyImage) -> DepthMap:
        """A photo's map. Its identity is known before it is estimated, so a cached reply needs no depth model."""
        key = digest_of("estimated depth", ESTIMATOR_VERSION, self.checkpoint.saved.digest, photo.digest)
        self._photos[key] = photo
        unit: DepthUnit = "metres" if self.checkpoint.in_metres else "relative"
        return DepthMap(f"depth of {photo.name}", key, unit, partial(self._load, key))

    def prepare(self, maps: Iterable[DepthMap], between: Callable[[], None]) -> None:
        """Estimate what is missing: first what no other process has taken, then the rest."""
        keys = dict.fromkeys(depth.digest for depth in maps)
        for wait in (False, True):
            for key in (key for key in keys if not self._store.path(key).exists()):
                between()
                with self._run_dir.locks.lock(key, wait=wait) as held:
                    if held and not self._store.path(key).exists():
                        self._estimate(key)

    def unload(self) -> None:
        """Leave the memory to the model under test."""
        if self._estimator is not None:
            from spatialtests.models.weights import free_memory

            self._estimator = None
            with suppress(RuntimeError):  # From a GPU whose context is spoilt.
                free_memory()

    def _load(self, key: str) -> Depths:
        # A damaged entry is estimated again.
        unreadable = suppress(OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile, zlib.error)
        with unreadable, np.load(io.BytesIO(self._store.get(key) or b""), allow_pickle=False) as entry:
            if entry["format"] == FORMAT and entry["key"] == key:
                depths: Depths = entry["depth"]
                return depths
        with self._repair_lock:
            try:
                return self._estimate(key)
            finally:
                self.unload()

    def _estimate(self, key: str) -> Depths:
        photo = self._photos[key].decode()
        try:
            from spatialtests.running.depth.estimator import Estimator

            with self._faults.guarding(key), self._watchdog.watching("one image"):
                self._estimator = self._estimator or Estimator(self.checkpoint, self._device)
                depths = self._estimator.estimate(photo)
        except Exception as cause:  # Loading and running a model raise many types.
            raise ModelError(f"the depth model {self.checkpoint.saved.spec} failed: {describe(cause)}") from cause
        file = io.BytesIO()
        np.savez_compressed(file, format=FORMAT, key=key, depth=depths)
        self._store.put(key, file.getvalue(), durable=True)
        self._run_dir.estimated.add([key])
        return depths
