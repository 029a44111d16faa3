"""Live progress, read from the run's temporary folder, so that it covers every worker."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta

from spatialtests.core.printable import shortened
from spatialtests.core.run_dir import RunDir
from spatialtests.reporting.result_store import ResultStore
from spatialtests.running.judging.judge import JUDGE

_POLL_SECONDS = 0.5

_FIRST_LINE_SECONDS = 2

_LONGEST_SILENCE_SECONDS = 30

# Drawn beside the cursor without wrapping; the cursor then returns, so that pytest's output goes on in place.
_DRAW = "\x1b7\x1b[?7l  \x1b[2m{}\x1b[0m\x1b[K\x1b[?7h\x1b8"

_ERASE = "\x1b[K"


def _status(done: int, total: int, *, seconds: float) -> str:
    text = f"{done} of {total} requests ({done * 100 // total}%)"
    if not done:
        return f"{text}, time left not yet known"
    left = timedelta(seconds=round((total - done) * seconds / done))
    return f"{text}, about {left} left"


def _retrying(run_dir: RunDir) -> str:
    trouble = run_dir.retrying.get()
    return f"; retrying, since {shortened(trouble, 120)}" if trouble else ""


class Progress:
    """Shows progress: on a terminal as one line that is redrawn, and in a log as lines that come ever less often."""

    def __init__(self, store: ResultStore) -> None:
        self._store, self._run_dir = store, store.run_dir
        self._stream = sys.stdout
        self._redraws = False
        self._ended = threading.Event()
        self._cleanup = ExitStack()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Call while output is not captured. Later calls do nothing."""
        if self._thread:
            return
        # A copy of the descriptor stays visible while pytest captures a test's output.
        with suppress(OSError, ValueError):
            self._stream = self._cleanup.enter_context(os.fdopen(os.dup(sys.stdout.fileno()), "w", errors="replace"))
        self._redraws = self._stream.isatty()
        self._thread = threading.Thread(target=self._watch, name="spatialtests-progress", daemon=True)
        self._thread.start()

    def erase(self) -> None:
        """Call before anything else is written to the terminal."""
        if self._redraws:
            self._write(_ERASE)

    def stop(self) -> None:
        self._ended.set()
        if self._thread:
            self._thread.join()
        self.erase()
        self._redraws = False
        with suppress(OSError):
            self._cleanup.close()

    def _watch(self) -> None:
        shown, quiet_since, pause = "", time.monotonic(), _FIRST_LINE_SECONDS
        for text in self._statuses():
            quiet = time.monotonic() - quiet_since
            if self._redraws:
                self._write(_DRAW.format(f"spatialtests: {text}"))
            elif quiet >= (_LONGEST_SILENCE_SECONDS if text == shown else pause):
                self._write(f"\nspatialtests: {text} ")
                shown, quiet_since, pause = text, time.monotonic(), min(2 * pause, _LONGEST_SILENCE_SECONDS)

    def _statuses(self) -> Iterator[str]:
        """A status per tick until the run ends, while there is something to wait for."""
        judging = self._run_dir.section(JUDGE)
        for status in self._on_the_model():
            if judging.planned.additions():
                break
            yield status
        while not self._ended.wait(_POLL_SECONDS):
            if judging.asked.additions():
                settled, planned = judging.settled.additions(), len(judging.planned.members())
                yield f"judging: {settled} verdicts so far, on {planned} answers{_retrying(judging)}"

    def _on_the_model(self) -> Iterator[str]:
        while (workload := self._store.workload.get()) is None:
            if self._ended.wait(_POLL_SECONDS):
                return
            maps = self._run_dir.estimated.additions()
            yield f"estimating depth: {maps} maps so far" if maps else "loading the data"
        if not workload.to_ask:
            return
        # The other gates may take hours, so this is not left until its own gate's turn.
        for task, reason in workload.unloadable.items():
            self._write(f"\nspatialtests: {task} cannot run: {reason}\n")
        # The clock starts at the first request, so that loading the model does not count as slowness.
        while not self._run_dir.asked.additions():
            if self._ended.wait(_POLL_SECONDS):
                return
            yield f"loading the model for {workload.to_ask} requests"
        began = time.monotonic() - _POLL_SECONDS / 2
        done, seconds = 0, 0.0
        while not self._ended.wait(_POLL_SECONDS):
            # Timed to the last reply, or the estimate would climb all through a slow batch.
            settled = min(self._run_dir.settled.additions(), workload.to_ask)
            if settled > done:
                done, seconds = settled, time.monotonic() - began
            yield _status(done, workload.to_ask, seconds=seconds) + _retrying(self._run_dir)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # The reader of a pipe may have gone.
            self._stream.write(text)
            self._stream.flush()
