"""Estimated depth maps: made once, kept beside the replies, and shared out among the workers."""

import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from spatialtests.board import Board
from spatialtests.depth.checkpoint import DepthCheckpoint
from spatialtests.depth_maps import DepthMap, Depths, Unit
from spatialtests.errors import ModelError, RunError, describe
from spatialtests.files import replacing
from spatialtests.hashing import digest_of
from spatialtests.images import LazyImage
from spatialtests.options import DEFAULT_MODEL_TIMEOUT
from spatialtests.watchdog import Watchdog

if TYPE_CHECKING:
    from spatialtests.depth.estimator import Estimator

FORMAT = 1
ESTIMATOR_VERSION = 1
"""Part of each map's identity. Raise it when the same weights would give other values."""


class Estimates:
    def __init__(
        self,
        checkpoint: DepthCheckpoint,
        *,
        device: str,
        cache: Path,
        board: Board,
        timeout: int = DEFAULT_MODEL_TIMEOUT,
    ) -> None:
        self.checkpoint, self._device, self._cache, self._board = checkpoint, device, cache, board
        self._photos: dict[str, LazyImage] = {}
        self._estimator: Estimator | None = None
        self._watchdog = Watchdog(timeout, board)
        self._mending = threading.Lock()

    def map_of(self, photo: LazyImage) -> DepthMap:
        """Its identity is known before it is estimated, so a cached reply needs no depth model."""
        key = digest_of("estimated depth", ESTIMATOR_VERSION, self.checkpoint.saved.digest, photo.digest)
        self._photos[key] = photo
        unit: Unit = "metres" if self.checkpoint.in_metres else "relative"
        return DepthMap(f"depth of {photo.name}", key, unit, partial(self._load, key))

    def prepare(self, maps: Iterable[DepthMap], between: Callable[[], None]) -> None:
        """Estimate what is missing: first what no other process has taken, then the rest."""
        keys = dict.fromkeys(depth.digest for depth in maps)
        for wait in (False, True):
            for key in (key for key in keys if not self._path(key).exists()):
                between()
                with self._board.lock(key, wait=wait) as held:
                    if held and not self._path(key).exists():
                        self._estimate(key)

    def unload(self) -> None:
        """Leave the memory to the model under test."""
        if self._estimator is not None:
            from spatialtests.models.weights import free_memory

            self._estimator = None
            free_memory()

    def _load(self, key: str) -> Depths:
        # A damaged entry is estimated again.
        unreadable = suppress(OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile, zlib.error)
        with unreadable, self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as entry:
            if entry["format"] == FORMAT and entry["key"] == key:
                depths: Depths = entry["depth"]
                return depths
        with self._mending:
            try:
                return self._estimate(key)
            finally:
                self.unload()

    def _estimate(self, key: str) -> Depths:
        photo = self._photos[key].decode()
        try:
            from spatialtests.depth.estimator import Estimator

            with self._watchdog.watching("one image"):
                self._estimator = self._estimator or Estimator(self.checkpoint, self._device)
                depths = self._estimator.estimate(photo)
        except Exception as cause:  # Loading and running a model raise many types.
            raise ModelError(f"the depth model {self.checkpoint.saved.spec} failed: {describe(cause)}") from cause
        try:
            with replacing(self._path(key)) as draft, draft.open("wb") as file:
                np.savez_compressed(file, format=FORMAT, key=key, depth=depths)
        except OSError as cause:
            raise RunError(
                f"cannot write a depth map to {self._cache}: {cause.strerror}. "
                "Make room there, or pass another folder with --answers=DIR."
            ) from cause
        self._board.log("estimated", [key])
        return depths

    def _path(self, key: str) -> Path:
        return self._cache / "depth" / key[:2] / f"{key}.npz"
