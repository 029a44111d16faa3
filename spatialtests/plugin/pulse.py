"""Finds a worker that is frozen, and so would keep its test and its locks for ever. The controller ends it."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spatialtests.board import Board
from spatialtests.watchdog import GRACE_SECONDS

Stop = Callable[[], None]
_SECTION = "pulses"
_SECONDS = 1


def beat(board: Board) -> Stop:
    """Worker: keeps a file alive. The file is named after the process, and is locked for as long as that lives."""
    pulses = board.section(_SECTION)
    path, ended = pulses.folder / str(os.getpid()), threading.Event()

    def keep_beating() -> None:
        with suppress(Exception), pulses.lock(path.name):  # Without a pulse, the worker is only not watched.
            path.touch()
            while not ended.wait(_SECONDS):
                os.utime(path)

    threading.Thread(target=keep_beating, name="spatialtests-pulse", daemon=True).start()
    return ended.set


def watch(board: Board, *, timeout: int, tell: Callable[[str], None]) -> Stop:
    """Controller. It counts its own ticks, so that a machine which slept has no frozen workers."""
    pulses, ended = board.section(_SECTION), threading.Event()
    patience = timeout + GRACE_SECONDS + 3 * _SECONDS  # A worker's own watchdog goes first.

    def keep_watching() -> None:
        ticks: Counter[tuple[Path, int]] = Counter()
        while not ended.wait(_SECONDS):
            with suppress(Exception):  # The board goes when the run ends.
                seen = ((path, path.stat().st_mtime_ns) for path in pulses.folder.glob("[0-9]*"))
                ticks = Counter({pulse: ticks[pulse] + _SECONDS for pulse in seen})
                for path in (path for (path, _), seconds in ticks.items() if seconds > patience):
                    end(path)

    def end(path: Path) -> None:
        with pulses.lock(path.name, wait=False) as is_dead:  # Then its number may be another process's by now.
            if not is_dead:
                tell(f"a worker gave no sign of life for {patience} s (see --model-timeout), and was ended.")
                os.kill(int(path.name), signal.SIGKILL)
        path.unlink()

    threading.Thread(target=keep_watching, name="spatialtests-pulses", daemon=True).start()
    return ended.set
