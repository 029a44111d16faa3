"""Live progress, read from the run's ledger, so that it covers every worker."""

import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import TextIO

from spatialtests.reporting.ledger import Ledger

_POLL_SECONDS = 0.5
_FIRST_LINE_SECONDS = 2
_LONGEST_SILENCE_SECONDS = 30
# Drawn beside the cursor without wrapping; the cursor then returns, so that pytest's output goes on in place.
_DRAW = "\x1b7\x1b[?7l  \x1b[2m{}\x1b[0m\x1b[K\x1b[?7h\x1b8"
_ERASE = "\x1b[K"


def status(done: int, total: int, *, seconds: float) -> str:
    text = f"spatialtests: {done} of {total} requests ({done * 100 // total}%)"
    if not done or seconds <= 0:
        return f"{text}, time left not yet known"
    left = timedelta(seconds=round((total - done) * seconds / done))
    return f"{text}, {done / seconds:.1f} a second, about {left} left"


class Progress:
    """On a terminal, one line that is redrawn. In a log, lines that come ever less often."""

    def __init__(self, ledger: Ledger, stream: TextIO) -> None:
        self._ledger, self._stream, self._redraws = ledger, stream, stream.isatty()
        self._ended = threading.Event()
        self._writing = threading.Lock()
        self._thread = threading.Thread(target=self._watch, name="spatialtests-progress", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def erase(self) -> None:
        """Call before anything else is written to the terminal."""
        if self._redraws:
            self._write(_ERASE)

    def stop(self) -> None:
        self._ended.set()
        self._thread.join()
        self.erase()

    def _watch(self) -> None:
        while (plan := self._ledger.plan) is None:
            if self._ended.wait(_POLL_SECONDS / 5):
                return
        if not plan.to_ask:
            return
        # The other gates may take hours, so this is not left until its own gate's turn.
        for task, reason in plan.unloadable.items():
            self._write(f"\nspatialtests: {task} cannot run: {reason}\n")

        began: float | None = None
        quiet_since, pause = time.monotonic(), _FIRST_LINE_SECONDS
        while not self._ended.wait(_POLL_SECONDS):
            now, done = time.monotonic(), min(self._ledger.settled, plan.to_ask)
            # The clock starts at the first request, so that loading the model does not count as slowness.
            began = began or (now - _POLL_SECONDS / 2 if self._ledger.asked else None)
            text = status(done, plan.to_ask, seconds=now - (began or now))
            if self._redraws:
                self._write(_DRAW.format(text))
            elif now - quiet_since >= pause:
                self._write(f"\n{text} ")
                quiet_since, pause = now, min(2 * pause, _LONGEST_SILENCE_SECONDS)

    def _write(self, text: str) -> None:
        with self._writing, suppress(OSError):  # The reader of a pipe may have gone.
            self._stream.write(text)
            self._stream.flush()
