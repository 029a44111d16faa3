"""Lets the runs on one cache tell each other which requests they are asking, so that no reply is paid for twice.

All use one file. A request is a lock on the byte that its key points to, which ends with its process. The holder also
keeps changing a stamp in the file, which tells it from one that is frozen. The locks only save work: wherever they
cannot be had, a run goes on without.
"""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

FILE_NAME = "requests.lock"

FROZEN_SECONDS = 15

_BEAT_SECONDS = 1

_STAMPS, _STAMP_BYTES = 8192, 4


class _Wait(NamedTuple):
    """Since when another process has had a request, and when its stamp last changed."""

    began: float
    changed: float
    stamp: bytes


class RequestLocks:
    """Locks on requests, by their cache keys. Another run's lock is respected for up to `timeout` seconds."""

    def __init__(self, cache: Path, *, timeout: float) -> None:
        self._path, self._timeout = cache / FILE_NAME, timeout
        self._waits: dict[str, _Wait] = {}
        self._opening = threading.Lock()
        self._file, self._users = -1, 0

    def are_free(self, keys: Sequence[str]) -> bool:
        with self._locked(keys) as is_free:
            return is_free

    @contextmanager
    def holding(self, keys: Sequence[str]) -> Iterator[bool]:
        """Take all of the keys or none, and yield whether to go ahead. It never waits, so there is no deadlock."""
        with self._locked(keys) as is_free, ExitStack() as stack:
            if is_free:
                ended = threading.Event()
                beating = threading.Thread(target=self._beat, args=(keys, ended), name="spatialtests-lock", daemon=True)
                beating.start()
                stack.callback(beating.join)
                stack.callback(ended.set)
            yield is_free

    @contextmanager
    def _locked(self, keys: Sequence[str]) -> Iterator[bool]:
        with ExitStack() as stack:
            is_free = True
            with suppress(OSError):  # The cache is read-only, or its file system has no locks.
                stack.enter_context(self._opened())
                for key in sorted(keys):  # In one order, so that of two runs that try at once, one succeeds.
                    if not self._lock(key):
                        is_free = self._is_overdue(key)
                        break
                    stack.callback(self._unlock, key)
            yield is_free

    @contextmanager
    def _opened(self) -> Iterator[None]:
        """Threads share one descriptor, since closing any would drop all of the process's locks."""
        with self._opening:
            if not self._users:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            self._users += 1
        try:
            yield
        finally:
            with self._opening:
                self._users -= 1
                if not self._users:
                    file, self._file = self._file, -1
                    with suppress(OSError):
                        os.close(file)

    def _lock(self, key: str) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte_of(key))
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            return False
        self._waits.pop(key, None)
        return True

    def _unlock(self, key: str) -> None:
        with suppress(OSError):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _byte_of(key))

    def _beat(self, keys: Sequence[str], ended: threading.Event) -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(OSError):
                for key in keys:
                    os.pwrite(self._file, os.urandom(_STAMP_BYTES), _stamp_of(key))

    def _is_overdue(self, key: str) -> bool:
        """Whether the key's holder is frozen or takes too long. No other machine's clock is relied on."""
        now, stamp = time.monotonic(), os.pread(self._file, _STAMP_BYTES, _stamp_of(key))
        wait = self._waits.setdefault(key, _Wait(now, now, stamp))
        if stamp != wait.stamp:
            wait = self._waits[key] = _Wait(wait.began, now, stamp)
        return now - wait.changed > FROZEN_SECONDS or now - wait.began > self._timeout


def _byte_of(key: str) -> int:
    """A lock may lie beyond the end of the file, and takes no room."""
    return int(key[:15], 16)


def _stamp_of(key: str) -> int:
    return _byte_of(key) % _STAMPS * _STAMP_BYTES
