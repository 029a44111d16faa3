"""Finds a worker that is frozen, and so would keep its test and its locks for ever. The controller ends it."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spatialtests.core.run_dir import RunDir
from spatialtests.running.watchdog import GRACE_SECONDS

Stop = Callable[[], None]

_SECTION = "heartbeat"

_SECONDS = 1


def beat(run_dir: RunDir) -> Stop:
    """Worker: keeps a file alive. The file is named after the process, and is locked for as long as that lives."""
    beats = run_dir.section(_SECTION)
    path, ended = beats.folder / str(os.getpid()), threading.Event()

    def keep_beating() -> None:
        with suppress(Exception), beats.locks.lock(path.name):  # Without a heartbeat, the worker is only not watched.
            path.touch()
            while not ended.wait(_SECONDS):
                os.utime(path)

    threading.Thread(target=keep_beating, name="spatialtests-heartbeat", daemon=True).start()
    return ended.set


def watch(run_dir: RunDir, *, timeout: int, tell: Callable[[str], None]) -> Stop:
    """Controller. It counts its own ticks, so that a machine which slept has no frozen workers."""
    beats, ended = run_dir.section(_SECTION), threading.Event()
    limit = timeout + GRACE_SECONDS + 3 * _SECONDS  # A worker's own watchdog goes first.

    def keep_watching() -> None:
        ticks: Counter[tuple[Path, int]] = Counter()
        while not ended.wait(_SECONDS):
            with suppress(Exception):  # The run's folder goes when the run ends.
                seen = ((path, path.stat().st_mtime_ns) for path in beats.folder.glob("[0-9]*"))
                ticks = Counter({stamp: ticks[stamp] + _SECONDS for stamp in seen})
                for path in (path for (path, _), seconds in ticks.items() if seconds > limit):
                    end(path)

    def end(path: Path) -> None:
        with beats.locks.lock(path.name, wait=False) as is_dead:  # Then its number may be another process's by now.
            if not is_dead:
                tell(f"a worker gave no sign of life for {limit} s (see --model-timeout), and was ended.")
                os.kill(int(path.name), signal.SIGKILL)
        path.unlink()

    threading.Thread(target=keep_watching, name="spatialtests-heartbeat", daemon=True).start()
    return ended.set
